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

# start LOG COMMAND...
start() {
    (
        timeout -k 2 $((limit > SECONDS ? limit - SECONDS : 1)) "${@:2}" >"$out/$1.log" 2>&1
        status=$?
        echo "$1: status $status after $SECONDS s: $(tail -n 1 "$out/$1.log")"
        exit $status
    ) 9>&- &
    jobs+=($!)
}

check() {
    start "$1" "$python" -u tests/run.py "${@:2}"
}

exec 9>"$GPU_LOCK"
flock 9
check torch 'FrameworkGraphs*torch'
check jax 'FrameworkGraphs*jax'
start conformance flock "$GPU_LOCK" "$BUILD/tests/conformance"
start timed flock "$GPU_LOCK" "$python" -u tests/run.py .Nodes_gpu .Replays_gpu
first_untimed=${#jobs[@]}

for hook in cupti preload; do
    soak=".Threads_gpu_$hook.test_eight"
    KEEP_TRACES='' check "soak-$hook" "$soak" # its trace is too large to keep
    check "hangs-$hook" .{Hangs,Faults,Signals}_gpu_$hook
    check "ends-$hook" .{Ends,Ranks,Processes}_gpu_$hook
    check "threads-$hook" ".Threads_gpu_$hook.test_[!e]" ".Growth_gpu_$hook"
    check "modes-$hook" .{OtherModes,GraphsAndSessions}_gpu_$hook
done
check memcheck .ComputeSanitizer_gpu
start warm-up "$python" -B tests/gpu/graphs.py torch "$out" # fills the compiler's cache

status=0
for job in "${jobs[@]:first_untimed}"; do
    wait "$job" || status=1
done
exec 9>&-
for job in "${jobs[@]:0:first_untimed}"; do
    wait "$job" || status=1
done
((status == 0))
