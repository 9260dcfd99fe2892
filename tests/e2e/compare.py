"""Compares evtrace's rows with the reference tracer's. The benchmark uses this too."""

import collections
import gzip
import statistics
from pathlib import Path


def parse_reference(lines):
    rows = []
    for line in lines:
        kind, correlation, stream, start, duration, size, name = line.rstrip("\n").split(",", 6)
        if kind != "node" and name != "evtrace_calibrate":
            rows.append(
                {
                    "kind": kind,
                    "name": name,
                    "correlation": int(correlation),
                    "stream": int(stream),
                    "start_ns": int(start),
                    "duration_ns": int(duration),
                    "bytes": int(size) or None,
                }
            )
    return sorted(rows, key=lambda row: row["correlation"])


def read_reference(prefix):
    """The rows of every process, in launch order, less evtrace's own calibration."""
    rows = []
    for path in sorted(Path(prefix).parent.glob(Path(prefix).name + ".*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            lines = list(file)
        own = {line.split(",")[2] for line in lines if line.endswith(",evtrace_calibrate\n")}
        rows += [row for row in parse_reference(lines) if str(row["stream"]) not in own]
    return rows


def identity(row):
    return row["kind"], row["name"] if row["kind"] == "kernel" else "", row["bytes"]


def work(rows):
    return [row for row in rows if row["kind"] in ("kernel", "memcpy", "memset")]


def census(rows):
    return collections.Counter(identity(row) for row in work(rows))


def pair_up(rows, reference):
    """Pairs the rows of two runs of one program. Names must be mangled."""
    if [identity(row) for row in work(rows)] != [identity(row) for row in reference]:
        surplus, lack = census(rows) - census(reference), census(reference) - census(rows)
        raise AssertionError(f"the operations differ: surplus {surplus}, lacking {lack}")
    return list(zip(work(rows), reference))


def marked_parts(rows):
    """What lies between each pair of the marker kernels of tests/gpu/models.py."""
    marks = [i for i, row in enumerate(rows) if "spin_kernel" in row["name"]]
    return [rows[begin + 1 : end] for begin, end in zip(marks[::2], marks[1::2])]


def percentile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


Score = collections.namedtuple("Score", "median_ns p95_ns total_ratio count")


def score(pairs, column="duration_ns"):
    errors = [abs(ours[column] - theirs["duration_ns"]) for ours, theirs in pairs]
    total = sum(ours[column] for ours, _ in pairs) / sum(r["duration_ns"] for _, r in pairs)
    return Score(statistics.median(errors), percentile(errors, 0.95), total, len(pairs))


def score_kernels(rows, reference, column="duration_ns"):
    return score([p for p in pair_up(rows, reference) if p[0]["kind"] == "kernel"], column)


def start_errors(pairs):
    """Of one run under both tracers, after one common shift."""
    shifts = [ours["start_ns"] - theirs["start_ns"] for ours, theirs in pairs]
    common = statistics.median(shifts)
    return [abs(shift - common) for shift in shifts]


def grouped(pairs, key):
    groups = collections.defaultdict(list)
    for pair in pairs:
        groups[key(pair[0])].append(pair)
    return groups
