#!/bin/sh
# `make demo`: traces the pipeline example, and writes its timeline. The argument is the build folder.
set -eu

build=$1
if ! "$build/bin/evtrace" probe >/dev/null 2>&1; then
    echo "No GPU was found, so this runs on the simulated driver: its times measure nothing."
    sim=$(cd "$build/sim" && pwd)
    export LD_LIBRARY_PATH="$sim/13000" EVTRACE_CUPTI="$sim/cupti/libcupti.so.13"
fi
rm -rf "$build/demo"
"$build/bin/evtrace" record -o "$build/demo" -- "$build/examples/pipeline"
"$build/bin/evtrace" export -o "$build/demo/timeline.json" "$build/demo"
printf '\nThe timeline is in %s; open it in https://ui.perfetto.dev\n' "$build/demo/timeline.json"
