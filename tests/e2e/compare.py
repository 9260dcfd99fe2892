"""Compares evtrace's rows with the reference tracer's. The benchmark uses this too."""

import collections
import gzip
import re
import statistics
from pathlib import Path

# The driver runs some copy and memset nodes as kernels of its own.
DRIVER_KERNEL = r"mem(cpy|set)\d+"


def parse_row(line):
    kind, correlation, stream, start, duration, size, name = line.rstrip("\n").split(",", 6)
    return {
        "kind": kind,
        "name": name,
        "correlation": int(correlation),
        "stream": int(stream),
        "start_ns": int(start),
        "duration_ns": int(duration),
        "bytes": int(size) or None,
    }


def read_processes(prefix):
    for path in sorted(Path(prefix).parent.glob(Path(prefix).name + ".*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
            yield sorted(map(parse_row, file), key=lambda row: row["correlation"])


def is_own(row):
    return row["name"].startswith("evtrace_")


def own_streams(rows):
    """evtrace calibrates on one stream. It reads the GPU's clock on another, where its first stamp
    runs, and creates the stream that fetches stamps right after that one."""
    kernels = [row for row in rows if row["kind"] == "kernel"]
    calibrating = {row["stream"] for row in kernels if row["name"] == "evtrace_calibrate"}
    after_clock = {row["stream"] + 1 for row in list(filter(is_own, kernels))[:1]}
    return calibrating | after_clock - {row["stream"] for row in kernels}


def read_reference(prefix):
    """The rows of every process, in launch order, less graphs and evtrace's own work."""
    kept = []
    for rows in read_processes(prefix):
        own = own_streams(rows)
        kept += [
            r for r in rows if r["kind"] != "node" and r["stream"] not in own and not is_own(r)
        ]
    return kept


def read_nodes(prefix, own=False):
    """The nodes of every graph launch; with `own`, evtrace's too."""
    rows = [row for rows in read_processes(prefix) for row in rows if row["kind"] == "node"]
    return [row for row in rows if own or not is_own(row)]


def pair_nodes(rows, reference):
    """Pairs the nodes of two runs by name and turn, since branches start in any order."""

    def by_name(nodes):
        groups = collections.defaultdict(list)
        for row in sorted(nodes, key=lambda row: row["start_ns"]):
            is_transfer = row["bytes"] or re.match(DRIVER_KERNEL, row["name"])
            groups["a copy or memset" if is_transfer else row["name"]].append(row)
        return groups

    ours, theirs = by_name(row for row in rows if "graph_node" in row["flags"]), by_name(reference)
    counts = {name: (len(ours[name]), len(theirs[name])) for name in {*ours, *theirs}}
    if odd := {name: pair for name, pair in counts.items() if pair[0] != pair[1]}:
        raise AssertionError(f"the nodes differ (ours, the reference's): {odd}")
    return [pair for name in counts for pair in zip(ours[name], theirs[name])]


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


def assert_spins(case, pairs):
    """Each kernel of the scenario "spins" is close to the reference, and only once corrected."""
    groups = grouped(pairs, lambda row: row["name"])
    del groups["plug"]
    case.assertEqual(len(groups), 8)
    for name, group in groups.items():
        corrected = score(group)
        case.assertLessEqual(corrected.median_ns, 500, (name, corrected))
        case.assertLessEqual(corrected.p95_ns, 2000, (name, corrected))
        case.assertGreater(score(group, "raw_duration_ns").median_ns, 2000, name)


COPIES_IN_A_TURN = 7


def copy_slack(duration_ns):
    return max(3000, duration_ns / 20)


def turn_errors(pairs):
    """Our error and the reference's median in each turn of the scenario "copies", by annotation and
    size. Each of our turns lies between two of the reference's. Where those two disagree, the bus
    changed speed meanwhile, and any time between them is right."""
    turns = [pairs[i : i + COPIES_IN_A_TURN] for i in range(0, len(pairs), COPIES_IN_A_TURN)]

    def median(turn, side):
        return statistics.median(pair[side]["duration_ns"] for pair in turn)

    def copy_of(turn):
        return turn[0][0]["name"], turn[0][0]["bytes"]

    errors = collections.defaultdict(list)
    for turn, following in zip(turns, turns[1:] + turns[-1:]):
        ours, before, after = median(turn, 0), median(turn, 1), median(following, 1)
        changed = copy_of(turn) == copy_of(following) and abs(after - before) > copy_slack(before)
        theirs = statistics.median((before, ours, after)) if changed else before
        errors[turn[0][0]["annotation"], turn[0][0]["bytes"]].append((ours - theirs, theirs))
    return errors


def copy_errors(pairs):
    """Copies within a device and of pinned memory. Turn by turn, since the bus's speed drifts."""
    return turn_errors([p for p in pairs if p[0]["bytes"] and "Pageable" not in p[0]["name"]])


def settles_a_pass(turns):
    """Of nine errors, the second lowest and the second highest enclose the true median with 96%
    confidence. Whether all between them is within the slack."""
    errors, theirs = zip(*sorted(turns))
    return max(-errors[1], errors[-2]) <= copy_slack(statistics.median(theirs))


def assert_copies(case, groups):
    case.assertEqual(len(groups), 3 * 4 * 3)
    for key, turns in groups.items():
        error, theirs = map(statistics.median, zip(*turns))
        case.assertLessEqual(abs(error), copy_slack(theirs), (key, turns))
