#!/bin/sh
# `make dist`: packs the source as it is in the working tree. The argument is the .tar.gz to write.
set -eu

list_files() {
    if [ -e .git ]; then
        git ls-files -z
    else
        find . \( -name .deps -o -name .portable -o -name build -o -name '*cache*' \) ! -type f -prune -o \
            -type f ! -name '*.tar.gz' -printf '%P\0'
    fi
}

list=$(mktemp)
trap 'rm -f "$list"' EXIT
list_files >"$list"
mkdir -p "$(dirname "$1")"
tar -czf "$1" --owner=0 --group=0 --mode=go-w --transform "s,^,$(basename "$1" .tar.gz)/,S" \
    --null -T "$list"
echo "$1"
