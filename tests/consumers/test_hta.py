"""Two ranks' Chrome JSON in Holistic Trace Analysis."""

import collections
import logging
import os
import warnings

from hta.trace_analysis import TraceAnalysis
from recorded import ExportCase, also_on_fixtures, reported, rows_of

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"  # or it cuts every slice to whole microseconds
logging.disable(logging.WARNING)

# It adds durations to starts in floating point, which is exact to about a nanosecond.
SLACK_US = 0.002


def end_of(row):
    return row["start_ns"] + row["duration_ns"]


def covered_us(rows):
    total = reached = 0
    for row in sorted(rows, key=lambda row: row["start_ns"]):
        total += max(end_of(row) - max(row["start_ns"], reached), 0)
        reached = max(reached, end_of(row))
    return total / 1000


def computes(row):
    return row["kind"] == "kernel" and not row["name"].startswith("nccl")


def span_us(rows):
    return (max(map(end_of, rows)) - min(row["start_ns"] for row in rows)) / 1000


@also_on_fixtures
class Hta(ExportCase):
    def setUp(self):
        super().setUp()
        warnings.simplefilter("ignore")
        folder = self.export(self.job, "", "--format", "chrome", "--per-rank", "--gzip")
        self.analysis = TraceAnalysis(trace_dir=str(folder), include_last_profiler_step=True)
        self.rows = {rank: rows_of(self.rank_file(rank)) for rank in (0, 1)}

    def test_steps(self):
        self.assertEqual(self.analysis.get_profiler_steps(), [1, 2, 3, 4, 5])

    def test_kernel_breakdown(self):
        _, table = self.analysis.get_gpu_kernel_breakdown(False, duration_ratio=1, num_kernels=999)
        for rank in self.rows:
            own = table[table["rank"] == rank]
            found, expected = (
                dict(zip(own["name"], own["sum (us)"])),
                reported(self.rank_file(rank)),
            )
            self.assertEqual(found.keys(), expected.keys())
            for name, (count, ns) in expected.items():
                self.assertAlmostEqual(found[name], ns / 1000, delta=count * SLACK_US, msg=name)

    def test_temporal_breakdown(self):
        table = self.analysis.get_temporal_breakdown(False).set_index("rank")
        for rank, rows in self.rows.items():
            for column, us in (
                ("kernel_time(us)", span_us(rows)),
                ("compute_time(us)", covered_us(filter(computes, rows))),
                ("idle_time(us)", span_us(rows) - covered_us(rows)),
            ):
                self.assertAlmostEqual(table[column][rank], us, delta=len(rows) * SLACK_US)

    def test_idle_breakdown(self):
        table, _ = self.analysis.get_idle_time_breakdown(ranks=[0, 1], visualize=False)
        found = table.groupby(["rank", "stream"])["idle_time"].sum()
        streams = collections.defaultdict(list)
        for rank, rows in self.rows.items():
            for row in rows:
                streams[rank, row["stream"]].append(row)
        self.assertEqual(set(found.index), set(streams))
        for key, rows in streams.items():
            idle_us = span_us(rows) - covered_us(rows)
            self.assertAlmostEqual(found[key], idle_us, delta=0.02 + len(rows) * SLACK_US, msg=key)

    def test_launch_statistics(self):
        """It leaves out the copies that block."""
        tables = self.analysis.get_cuda_kernel_launch_stats(ranks=[0, 1], visualize=False)
        for rank, rows in self.rows.items():
            found = tables[rank].set_index("correlation")
            launched = [row for row in rows if "blocking" not in row["flags"]]
            self.assertEqual(sorted(found.index), [row["correlation"] for row in launched])
            for row in launched:
                for column, ns in (
                    ("gpu_duration", row["duration_ns"]),
                    ("cpu_duration", row["call_end_ns"] - row["call_start_ns"]),
                    ("launch_delay", max(row["start_ns"] - row["call_end_ns"], 0)),
                ):
                    us = found[column][row["correlation"]]
                    self.assertAlmostEqual(us, ns / 1000, delta=SLACK_US, msg=column)
