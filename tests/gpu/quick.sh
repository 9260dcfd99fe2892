#!/usr/bin/env bash
# `quick.sh DIR` runs the GPU tests of graphs, hangs, faults and long runs in about two minutes on
# 16 cores, after `make test-programs`. The logs and traces are left in DIR.
#
# First everything that measures no time runs side by side. Then the rest has the GPU in turns.
set -uo pipefail
out=$(realpath -m "${1:?name a new folder}")
cd "$(dirname "$0")/../.." || exit
mkdir -p "$out/traces"
export BUILD=${BUILD:-build} KEEP_TRACES=$out/traces GPU_LOCK=$out/lock
export SOAK_SECONDS=${SOAK_SECONDS:-60}
python=${PYTHON:-python3}
limit=$((SOAK_SECONDS + ${PATIENCE:-100}))
jobs=()
status=0

# start LOG COMMAND...
start() {
    (
        timeout -k 2 $((limit > SECONDS ? limit - SECONDS : 1)) "${@:2}" >"$out/$1.log" 2>&1
        code=$?
        echo "$1: status $code after $SECONDS s: $(tail -n 1 "$out/$1.log")"
        exit $code
    ) 9>&- &
    jobs+=($!)
}

check() {
    start "$1" "$python" -u tests/run.py "${@:2}"
}

# Waits for the jobs that were started since there were so many.
finish_from() {
    for job in "${jobs[@]:$1}"; do
        wait "$job" || status=1
    done
    jobs=("${jobs[@]:0:$1}")
}

exec 9>"$GPU_LOCK"
flock 9
check torch 'FrameworkGraphs*torch'
check jax 'FrameworkGraphs*jax'
start conformance flock "$GPU_LOCK" "$BUILD/tests/conformance"
start timed flock "$GPU_LOCK" "$python" -u tests/run.py .Nodes_gpu .Replays_gpu

soaks=${#jobs[@]}
for hook in cupti preload; do
    KEEP_TRACES='' check "soak-$hook" ".Threads_gpu_$hook.test_eight" # too large to keep
done
check memcheck .ComputeSanitizer_gpu
start warm-up "$python" -B tests/gpu/graphs.py torch "$out" # fills the compiler's cache

others=${#jobs[@]}
for hook in cupti preload; do
    check "hangs-$hook" ".Hangs_gpu_$hook"
    check "faults-$hook" .{Faults,Signals,Ranks,Processes}"_gpu_$hook"
    check "threads-$hook" ".Threads_gpu_$hook.test_[!e]" ".Growth_gpu_$hook"
    check "modes-$hook" .{OtherModes,GraphsAndSessions}"_gpu_$hook"
done
finish_from "$others"
for hook in cupti preload; do
    check "ends-$hook" ".Ends_gpu_$hook" # they need a GPU that no kernel hangs on
done
finish_from "$soaks"
exec 9>&-
finish_from 0
exit "$status"
