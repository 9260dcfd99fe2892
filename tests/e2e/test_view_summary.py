"""What the summary leads with, and what it advises."""

import json

import schedule as s
from harness import evtrace
from schedule import US, Schedule
from view_case import ScheduleCase, loop, pick


def replays(plan, count, period, length, start):
    """Of a graph of 100 kernels."""
    plan.describe(15, (7, 100, 0, 0, 0), "")
    for t in range(start, start + count * period, period):
        plan.add("graph", "cuGraphLaunch", (t - 9, t - 4), (t, t + length), stream=1, graph=7)
    return plan


def sampled(launches, period, length, rest, wake=5):
    """200 times: so many launches, a wait for them that ends `wake` late, and `rest` of host code.
    One launch in 15 is timed."""
    plan, t, count = Schedule(sample=15), 1000, 0
    for _ in range(200):
        end = 0
        for _ in range(launches):
            start = max(t + 6, end)
            end = start + length
            gpu, flags = ((), s.SKIPPED) if count % 15 else ((start, end), s.SAMPLED)
            plan.kernel("k", t, *gpu, flags=flags, stratum=1)
            t, count = t + period, count + 1
        plan.sync(t, max(t, end) + wake)
        t = max(t, end) + wake + rest
    return plan


class Summaries(ScheduleCase):
    def text(self, plan):
        return evtrace("report", self.write(plan))

    def test_one_long_kernel_beside_many_short_ones(self):
        for count in (100, 3000):
            plan = Schedule()
            plan.kernel("long", 890, 900, 300000, stream=2, flags=s.FIRST)
            found = self.view(loop(count, 20, 2, plan=plan), "summary")
            self.assertEqual(
                pick([found], "bound", "bound_share", "busy_ns", "idle_ns"), [("gpu", 1, 299100, 0)]
            )
            self.assertNotIn("one comes every", str(found["text"]))

    def test_a_host_function_beside_kernels(self):
        plan = Schedule()
        plan.add("hostfunc", "cuLaunchHostFunc", (890, 895), (900, 21000), stream=2)
        found = self.view(loop(100, 100, 10, plan=plan), "summary")
        self.assertEqual(pick([found], "bound", "bound_share", "busy_ns"), [("host", 0.95, 1000)])

    def test_start_up_kernels_do_not_top_the_list(self):
        plan = Schedule()
        plan.kernel("initialize", 10, 20, 50020, flags=s.FIRST)
        plan.kernel("work", 900000, 900010, 900070, flags=s.FIRST)
        loop(300, 100, 60, plan=plan, name="work", start=901000)
        found = self.view(plan, "summary")
        self.assertEqual(
            pick(found["rows"], "name", "total_ns", "steady_total_ns", "steady_count"),
            [("initialize", 50000, 0, 0), ("work", 18060, 18000, 300)],
        )
        self.assertEqual(
            pick([found], "busy_ns", "steady_busy_ns", "steady_idle_ns"), [(68060, 18000, 299 * 40)]
        )
        self.assertRegex(
            self.text(plan), r"(?s)Past start-up: GPU busy 18\.0 ms.* work\n.* initialize"
        )

    def test_an_eager_pass_before_the_replays_does_not_decide(self):
        plan = loop(3000, 100, 4)
        found = self.view(replays(plan, 100, 1000, 990, start=400000), "summary")
        self.assertEqual(pick([found], "bound", "bound_share"), [("gpu", round(98010 / 98990, 6))])

    def test_graphs_are_advised_only_to_a_program_without_them(self):
        advice = "CUDA graphs, fused kernels or larger batches help"
        self.assertIn(advice, self.text(loop(300, 20, 4)))
        text = self.text(replays(Schedule(), 300, 40, 10, start=1000))
        self.assertRegex(text, "(?s)Launch-bound.*already replayed")
        self.assertNotIn(advice, text)

    def test_pinned_memory_is_advised_only_for_pageable_copies(self):
        for source in (s.PINNED, s.PAGEABLE):
            plan = Schedule()
            for t in range(1000, 101000, 1000):
                plan.copy(10**7, t - 20, t, t + 890, route=(source, s.DEVICE))
                plan.kernel("k", t - 10, t + 891, t + 991)
            self.assertEqual("from pinned memory" in self.text(plan), source == s.PAGEABLE)

    def test_evtraces_overhead_is_called_a_lower_bound(self):
        plan = Schedule()
        for t in range(1000, 11000, 100):
            plan.kernel("k", t - 2, t, t + 27, call_us=1, entry=70)
        found = self.view(plan, "summary")
        self.assertEqual(
            pick([found], "steady_tracer_ns", "tracer_is_lower_bound"), [(99 * 70, True)]
        )
        self.assertRegex(self.text(plan), r"overhead of at least 6\.93 ms.*\n.*a lower bound")

    def test_the_cost_of_ranges_is_named_where_it_may_be_large(self):
        for per_launch, is_named in ((1, False), (16, True)):
            plan = Schedule()
            for t in range(1000, 11000, 100):
                for start in range(t - 60, t - 60 + 2 * per_launch, 2):
                    plan.range("operation", start, start + 1)
                plan.kernel("k", t - 2, t, t + 27, call_us=1, entry=10)
            self.assertEqual("--nvtx off leaves out" in self.text(plan), is_named)

    def test_another_process_on_the_gpu_is_said_first(self):
        plan = loop(300, 100, 60)
        self.assertNotIn("another process", self.text(plan))
        for t in range(1000, 40000, 5000):  # anchors whose probes had to wait
            plan.describe(12, (1, t * US, t * US, 0, 1))
        folder = self.write(plan)
        for by in ("summary", "kernel", "step"):
            self.assertRegex(self.view(folder, by)["text"][0], "^Warning: another process used", by)
        self.assertRegex(evtrace("diff", folder, folder), "^old: Warning: another process used")

    def test_the_gaps_of_a_sampled_run_are_not_called_all(self):
        self.assertIn("may hold more gaps", str(self.view(sampled(20, 10, 20, 300), "gap")["text"]))
        self.assertNotIn("may hold more gaps", str(self.view(loop(20, 100, 20), "gap")["text"]))

    def test_a_skipped_kernel_that_hangs_is_not_idle_time(self):
        plan = sampled(20, 10, 100, 0)
        plan.kernel("k", 500000, flags=s.SKIPPED, stratum=1)
        plan.sync(500010, 5500000)
        plan.kernel("k", 5500010, 5500020, 5500120, flags=s.SAMPLED, stratum=1)
        folder = self.write(plan)
        self.assertEqual(self.view(folder, "summary")["bound"], "unknown")
        (row,) = json.loads(evtrace("top", "--json", folder))["rows"]
        self.assertLess(row["idle_share"], 0.03)
        self.assertAlmostEqual(row["untimed_share"], 5 / 5.5, delta=0.01)

    def test_a_sampled_run_has_a_verdict(self):
        for plan, bound, busy in (
            (sampled(20, 10, 100, 0), "gpu", 2000 / 2011),
            (sampled(20, 30, 3, 0), "launches", 60 / 605),
            (sampled(20, 10, 20, 3000), "host", 400 / 3411),
            (sampled(20, 10, 20, 0, wake=1000), "synchronization", 400 / 1406),
        ):
            found = self.view(plan, "summary")
            self.assertEqual(found["bound"], bound, found["text"])
            self.assertAlmostEqual(found["steady_busy_share"], busy, delta=0.02, msg=bound)
            self.assertIn("for an estimated", str(found["text"]))
