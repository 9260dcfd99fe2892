"""Runs PyTorch loads in one process, each as a section (see sections.py).

    torch_loads.py early|late LOAD...

It measures when it has read a line. With `early` it builds and warms up the loads before that, and
with `late` it leaves the GPU alone until then. A load that fails is left out.
"""

import math
import sys
import time
import traceback
from collections.abc import Callable

import decoder
import models
import sections
import stream_models
import torch
import torchvision

Round = Callable[[], float]  # returns microseconds, or NaN
PLUG_CYCLES = 80_000_000  # about 40 ms
UPLOAD_BYTES = 512 << 20  # outlasts the kernels beside it


def repeated(step: models.Step, count: int) -> Round:
    def run_round() -> float:
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(count):
            step()
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - began) / count

    return run_round


def replayed(step: models.Step) -> Round:
    for _ in range(models.WARM_UP):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(owner_of_the_weights: models.Step = step) -> None:
        graph.replay()

    return repeated(replay, 6)


def queued(beside_upload: bool) -> Round:
    """About 300 kernels behind a long one, so that the GPU bounds them and not the host."""
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    steps = (
        models.inference(torchvision.models.resnet18(), 16, 3, 224, 224, dtype=torch.half),
        models.inference(torch.nn.TransformerEncoder(layer, 2), 8, 128, 512, dtype=torch.half),
    )
    host = torch.empty(UPLOAD_BYTES if beside_upload else 1, dtype=torch.uint8, pin_memory=True)
    device, main, side = host.cuda(), torch.cuda.Stream(), torch.cuda.Stream()

    def run_round() -> float:
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        with torch.cuda.stream(main):
            torch.cuda._sleep(PLUG_CYCLES)
            began.record()
            if beside_upload:
                side.wait_stream(main)
                with torch.cuda.stream(side):
                    device.copy_(host, non_blocking=True)
            for step in 2 * steps:
                step()
            ended.record()
        is_late = began.query()
        torch.cuda.synchronize()
        return math.nan if is_late else 1000 * float(began.elapsed_time(ended))

    return run_round


# By name: what builds a round, and the rounds. Captures come last: a failed one can spoil the rest.
LOADS: dict[str, tuple[Callable[[], Round], int]] = {
    "encoder": (lambda: repeated(models.encoder(), 8), 4),
    "resnet": (lambda: repeated(models.resnet(), 2), 4),
    "real kernels": (lambda: queued(False), 6),
    "real kernels beside an upload": (lambda: queued(True), 6),
    "training beside a copy stream": (lambda: repeated(stream_models.copy_stream(), 2), 4),
    "training on four streams": (lambda: repeated(stream_models.four_streams(), 2), 4),
    "training on three streams": (lambda: repeated(stream_models.two_towers(), 2), 4),
    "unseen model": (lambda: repeated(stream_models.distillation(), 2), 4),
    "graph of a decoder": (lambda: replayed(decoder.decode()), 4),
    "graph of the encoder": (lambda: replayed(models.encoder()), 4),
}


def report_failure(name: str) -> None:
    print(f"{name} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)


def prepare(names: list[str]) -> dict[str, Round]:
    prepared = {}
    for name in filter(names.__contains__, LOADS):
        try:
            torch.manual_seed(0)
            run_round = LOADS[name][0]()
            run_round()
            prepared[name] = run_round
        except Exception:
            report_failure(name)
    return prepared


def end_section(name: str, times: list[float]) -> None:
    source, destination = torch.empty(2, sections.MARKER_BYTES, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    destination.copy_(source)
    torch.cuda.synchronize()
    sections.print_section(name, times)


def measure(name: str, run_round: Round) -> None:
    try:
        run_round()  # a capture empties the allocator's cache, and an idle GPU lowers its clocks
        end_section("", [])
        end_section(name, [run_round() for _ in range(LOADS[name][1])])
    except Exception:
        report_failure(name)


def main() -> None:
    when, *names = sys.argv[1:]
    torch.backends.cudnn.benchmark = False  # or two runs pick different kernels
    if when == "late":
        models.finish_imports()
        sections.await_turn()
    prepared = prepare(names)
    if when == "early":
        sections.await_turn()
    for name, run_round in prepared.items():
        measure(name, run_round)


if __name__ == "__main__":
    main()
