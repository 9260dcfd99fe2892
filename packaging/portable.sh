#!/bin/sh
# `make portable`: writes a binary tarball that needs only glibc 2.17, and one with its sources.
#
#   portable.sh DIST NAME...    DIST is from `make dist`, and NAME a library of mk/deps.sh
set -eu

dist=$1
shift
folder=$(dirname "$dist")
name=$(basename "$dist" .tar.gz)-linux-$(uname -m)
build=$folder/portable
stage=$build/stage
legal=$stage/$name/share/doc/evtrace/third-party
export DEPS=.portable # not in .deps/, which has to stay small enough to copy around

# The archive meets old linkers, which know neither the newer relocations nor DWARF 5. Without
# those relocations, no linker accepts thread-local access that goes around the PLT.
export PORTABLE_CFLAGS=-O2
[ "$(uname -m)" != x86_64 ] || PORTABLE_CFLAGS="-O2 -Wa,-mrelax-relocations=no"

packaging/portable-deps.sh "$DEPS" "$@"
tools=$PWD/$DEPS/toolchain/bin
tool=$tools/$(uname -m)-conda-linux-gnu
rm -rf "$build"
unset MAKEFLAGS MAKELEVEL
make install BUILD="$build" DESTDIR="$stage" PREFIX="/$name" \
    PYTHONDIR="/$name/lib/python3/dist-packages" CC="$tool-gcc" AR="$tool-ar" \
    OBJCOPY="$tool-objcopy" CFLAGS="$PORTABLE_CFLAGS" CPPFLAGS= LDFLAGS= SHARED_GLIB= SANITIZE= \
    NO_PLT=
# conda's compiler points whatever it links to its own folder.
"$tools/patchelf" --remove-rpath "$stage/$name"/bin/* "$stage/$name"/lib/*.so

mkdir -p "$legal" "$stage/$name-sources"
cp "$dist" "$stage/$name-sources/"
sed "s/@NAME@/$name/" packaging/NOTICE.in >"$legal/NOTICE"
for library in "$@"; do
    if ! grep -q "^${library}_LIBS := $DEPS/" "$build/deps.mk"; then
        echo "evtrace build: $library was not taken from $DEPS, so its notices would be wrong" >&2
        exit 1
    fi
    cp -R "$DEPS/$library/notices" "$legal/$library"
    cp -R "$DEPS/$library/source" "$stage/$name-sources/$library"
    printf '    %-8s %s\n' "$library" "$(cat "$DEPS/$library/version")" >>"$legal/NOTICE"
done
for tree in "$name" "$name-sources"; do
    tar -czf "$folder/$tree.tar.gz" --owner=0 --group=0 -C "$stage" "$tree"
    echo "$folder/$tree.tar.gz"
done
