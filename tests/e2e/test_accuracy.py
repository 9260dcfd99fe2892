"""Durations and starts beside the reference: the activity API on a GPU, the model's own times on
the simulator."""

import compare
from harness import SCENARIO, Case, everywhere, is_sanitized, read_rows, run

from marks import timed


def stalled_in_call(row):
    is_flagged = row["flags"] & {"estimated", "upper_bound"}
    return is_flagged and row["call_end_ns"] - row["call_start_ns"] > 15000


@everywhere
@timed
class Accuracy(Case):
    def setUp(self):
        super().setUp()
        if is_sanitized():
            self.skipTest("a sanitizer adds microseconds of jitter to each call")

    def pairs_of_two_runs(self, *scenario, options=()):
        """The activity API slows kernels that it traces, so it gets a run of its own."""
        path, env = self.reference_settings()
        self.assertEqual(run(SCENARIO, *scenario, env=self.environment(env)).returncode, 0)
        trace = self.record(*scenario, options=options)
        self.assert_whole(trace)
        return compare.pair_up(trace.rows, compare.read_reference(path))

    def check_spins(self, boundaries):
        pairs = self.pairs_of_two_runs("spins", options=("--boundaries", boundaries))
        compare.assert_spins(self, pairs)
        shared = sum("shared_start" in ours["flags"] for ours, _ in pairs)
        self.assertEqual(shared > len(pairs) / 2, boundaries == "shared")

    def test_spins_with_shared_boundaries(self):
        self.check_spins("shared")

    def test_spins_with_pairs(self):
        self.check_spins("pairs")

    def copy_errors(self, *scenario):
        path, env = self.reference_settings()
        trace = self.record(*scenario, env=env, options=("--capture-range", "cudaProfilerApi"))
        self.assert_whole(trace)
        return compare.copy_errors(compare.pair_up(trace.rows, compare.read_reference(path)))

    def test_copies(self):
        groups = self.copy_errors("copies")
        unsettled = [key for key, turns in groups.items() if not compare.settles_a_pass(turns)]
        if unsettled:
            listed = "".join(f"{annotation} {size};" for annotation, size in unsettled)
            more = self.copy_errors("listed_copies", listed)
            self.assertCountEqual(more, unsettled)
            for key in unsettled:
                groups[key] += more[key]
        compare.assert_copies(self, groups)

    def test_pageable_copies_get_an_upper_bound(self):
        path, env = self.reference_settings()
        trace = self.record("pageable_copies", env=env)
        self.assert_whole(trace)
        pairs = compare.pair_up(trace.rows, compare.read_reference(path))
        copies = [pair for pair in pairs if pair[0]["bytes"]]
        self.assertEqual(len(copies), 2 * 4 * 3 * compare.COPIES_IN_A_TURN)
        for ours, theirs in copies:
            self.assertIn("upper_bound", ours["flags"])
            self.assertGreaterEqual(ours["duration_ns"], theirs["duration_ns"], ours)

    def test_lazy_loading_does_not_inflate_a_first_launch(self):
        pairs = self.pairs_of_two_runs("first_launches")
        readings = [(ours["duration_ns"], ours["flags"]) for ours, _ in pairs]
        self.assertLessEqual(compare.score(pairs).median_ns, 2000, readings)

    def test_starts(self):
        path, env = self.reference_settings()
        trace = self.record("spins", env=env)
        pairs = compare.pair_up(read_rows(trace.folder), compare.read_reference(path))
        if not self.on_gpu:  # the simulator shares its cores, and its calls stall for long
            count = len(pairs)
            pairs = [pair for pair in pairs if not stalled_in_call(pair[0])]
            self.assertGreater(len(pairs), 0.95 * count)
        self.assertLessEqual(compare.percentile(compare.start_errors(pairs), 0.99), 10000)
