"""Each view of a made-up trace, against figures that are worked out here from its schedule."""

import csv
import gzip
import io
import json
import os
import pty
import random
import resource
import statistics
import subprocess

import schedule as s
from harness import EVTRACE, Case, clean_environment, evtrace, is_sanitized, read_report, run
from schedule import US, Schedule, training

VIEWS = "summary kernel copy api range op op-type step stream gap comm rank memory graph".split()
CONVS = [200, 210, 220, 230]


def pick(rows, *keys):
    """Times come back in us."""

    def value(row, key):
        return row[key] / US if key.endswith("_ns") and row[key] is not None else row[key]

    return [tuple(value(row, key) for key in keys) for row in rows]


def loop(count, period, length, lead=6, plan=None, name="k", start=1000):
    """A kernel every `period`, launched `lead` before it starts."""
    plan = plan or Schedule()
    for t in range(start, start + count * period, period):
        plan.kernel(name, t - lead, t, t + length)
    return plan


class ScheduleCase(Case):
    def write(self, *plans):
        folder = self.new_path()
        for plan in plans:
            plan.write(folder)
        return folder

    def view(self, plan, by, *options):
        folder = self.write(plan) if isinstance(plan, Schedule) else plan
        return read_report(folder, "--by", by, *options)

    def rows(self, plan, by, *options):
        return self.view(plan, by, *options)["rows"]

    def lines(self, plan, by, *options):
        text = evtrace("report", "--by", by, "--format", "csv", *options, self.write(plan))
        return text.splitlines()


class Views(ScheduleCase):
    def test_kernels_have_the_columns_of_nsys(self):
        header, first, *_ = self.lines(training(), "kernel")
        self.assertRegex(
            header,
            r"^Time \(%\),Total Time \(ns\),Instances,Avg \(ns\),Med \(ns\),Min \(ns\),"
            r"Max \(ns\),StdDev \(ns\),Name,",
        )
        share, spread = 100 * 860 / (860 + 160 + 720), statistics.stdev(CONVS) * US
        self.assertIn(
            f"{share:.1f},860000,4,215000.0,215000.0,200000,230000,{spread:.1f},conv,", first
        )

    def test_shapes_and_occupancy(self):
        plan = training(1)
        plan.kernel("hungry", 3000, 3010, 3015, block=256, shared=100000)
        found = self.view(plan, "kernel")
        # Of 2048 threads: 65536 / 128 registers allow 512; the shared memory holds two blocks.
        self.assertEqual(
            pick(found["rows"], "name", "shape_count", "grid", "block", "occupancy_percent"),
            [
                ("conv", 1, "264,1,1", "128,1,1", 25),
                ("ncclDevKernel_Generic", 1, "1,1,1", "128,1,1", 100),
                ("relu", 2, "66,1,1", "256,1,1", 100),
                ("hungry", 1, "1,1,1", "256,1,1", 25),
            ],
        )
        relus = [row for row in found["shapes"] if row["name"] == "relu"]
        self.assertEqual(pick(relus, "total_ns", "blocks_per_sm"), [(30, 0.5), (10, 0.015)])

    def test_copies(self):
        plan = training()
        plan.copy(5000, 9000, 9010, 9050, route=(s.DEVICE, s.PAGEABLE))
        self.assertEqual(
            pick(self.rows(plan, "copy"), "name", "percent", "gb_per_s", "pageable_bytes"),
            [
                ("[CUDA memcpy Host-to-Device]", 80, 25, 0),
                ("[CUDA memcpy Device-to-Host]", 20, 0.125, 5000),
            ],
        )
        spread = statistics.stdev([0.4, 0.8, 1.2, 1.6])
        self.assertEqual(
            self.lines(plan, "copy", "--table", "sizes")[:2],
            [
                "Total (MB),Count,Avg (MB),Med (MB),Min (MB),Max (MB),StdDev (MB),Operation",
                f"4.000,4,1.000,1.000,0.400,1.600,{spread:.3f},[CUDA memcpy Host-to-Device]",
            ],
        )

    def test_driver_calls_leave_out_evtraces_time(self):
        plan = training()
        plan.add("call", "cuMemAlloc", (9000, 9007), result=2, entry=50)
        self.assertEqual(
            pick(self.rows(plan, "api"), "name", "count", "total_ns", "failed"),
            [
                ("cuStreamSynchronize", 4, 4 * 390, 0),
                ("cuLaunchKernel", 16, 80, 0),
                ("cuMemcpyAsync", 4, 20, 0),
                ("cuMemAlloc", 1, 7, 1),
            ],
        )

    def test_ranges_and_operators(self):
        folder = self.write(training())
        keys = ("name", "calls", "host_ns", "launch_ns", "gpu_ns", "kernels")
        expected = {
            "range": [
                ("forward", 4, 400, 80, 160 + 860 + 160, 12),
                ("ncclAllReduce", 4, 32, 20, 720, 4),
                ("load", 4, 1160, 0, 0, 0),
            ],
            "op": [
                ("conv1", 4, 80, 40, 160 + 860, 4),
                ("act1", 4, 40, 20, 120, 4),
                ("act2", 4, 60, 20, 40, 4),
            ],
            "op-type": [("Conv", 4, 80, 40, 1020, 4), ("Relu", 8, 100, 40, 160, 8)],
        }
        for by, rows in expected.items():
            self.assertEqual(pick(self.rows(folder, by), *keys), rows)

    def test_pytorchs_numbered_ranges_add_up_and_nest_once(self):
        plan = Schedule()
        for n, t in enumerate((1000, 2000, 3000)):
            outer = plan.range(f"aten::mm, seq = {n}, op_id = {n}, sizes = [[2, 2]]", t, t + 50)
            inner = plan.range(f"aten::mm, op_id = {n + 9}", t + 10, t + 30, outer)
            plan.kernel("gemm", t + 15, t + 25, t + 125, label=inner)
        for by in ("range", "op", "op-type"):
            rows = self.rows(plan, by, "--range", "aten::mm")
            self.assertEqual(pick(rows, "name", "host_ns", "gpu_ns"), [("aten::mm", 150, 300)])

    def test_marked_steps(self):
        found = self.view(training(), "step", "--input-range", "load")
        keys = "duration compute communication overlap copy idle preparing input host".split()
        # The first step has no step before it to count from. 150 us of the collective are exposed.
        self.assertEqual(
            pick(found["rows"], *(f"{key}_ns" for key in keys)),
            [
                (length, conv + 40, 180, 30, 40, length - conv - 40 - 150 - 40, 300, 290, 1000)
                for length, conv in zip((490, 1000, 1000, 1000), CONVS)
            ],
        )
        self.assertEqual(pick(found["shapes"], "steps", "p50_ns", "p99_ns"), [(4, 1000, 1000)])
        self.assertFalse(found["inferred"])

    def test_filters_choose_steps_and_leave_them_as_they_are(self):
        for plan, *options in (
            (training(),),
            (loop(4, 1000, 100, start=1300), "--step-kernel", "k"),
        ):
            every = self.rows(plan, "step", *options)
            for chosen in (("--steps", "2-3"), ("--from", "1.4ms", "--to", "3.4ms")):
                self.assertEqual(self.rows(plan, "step", *options, *chosen), every[1:3])
            self.assertEqual(pick(every[1:3], "duration_ns"), [(1000,), (1000,)])

    def between_steps(self):
        """Before each step of 100 us, a loader takes 700 us and launches 30 us of work."""
        plan = Schedule()
        for n in range(1, 4):
            plan.step, t = 0, 1000 * n
            plan.kernel("collate", t + 500, t + 510, t + 540)
            plan.range("loader", t, t + 700)
            plan.step = n
            plan.kernel("k", t + 800, t + 810, t + 910)
            plan.add("step", "", (t + 750, t + 950))
        return plan

    def test_work_between_steps_keeps_their_time(self):
        found = self.view(self.between_steps(), "step")
        self.assertEqual(
            pick(found["rows"], "duration_ns", "compute_ns", "outside_ns", "idle_ns", "operations"),
            [(100, 100, 0, 0, 1), (1000, 100, 30, 870, 1), (1000, 100, 30, 870, 1)],
        )
        self.assertRegex(found["warnings"][-1], "no step launched 3 operations, with 90.0 us")
        self.assertEqual(self.rows(self.between_steps(), "step", "--steps", 3), found["rows"][2:])

    def test_input_between_steps_belongs_to_the_next(self):
        found = self.view(self.between_steps(), "step", "--input-range", "loader")
        self.assertEqual(pick(found["rows"], "input_ns"), [(700,)] * 3)
        self.assertNotIn("loader", str(found["warnings"]))

    def test_calibration_is_not_the_programs_host_time(self):
        plan = Schedule()
        plan.step = 1
        outer = plan.id_of(11, (0, s.KINDS.index("range")), "forward", "")
        plan.add("overhead", "", (1020, 6020), label=outer)
        plan.range("load", 1010, 6030, outer)
        plan.add("overhead", "", (6100, 8100), label=outer)
        plan.kernel("k", 8110, 8120, 8130, label=outer, entry=2020)
        plan.range("conv", 6080, 8120, outer, "Conv", "operator")
        plan.range("forward", 1000, 8200)
        plan.add("step", "", (990, 8210))
        self.assertEqual(
            pick(self.rows(plan, "range"), "name", "host_ns"), [("forward", 200), ("load", 20)]
        )
        self.assertEqual(pick(self.rows(plan, "op", "--to", "6.09ms"), "host_ns"), [(40,)])
        rows = self.rows(plan, "step", "--input-range", "load")
        self.assertEqual(pick(rows, "host_ns", "preparing_ns", "input_ns"), [(220, 100, 20)])

    def test_inferred_steps_tell_prefill_from_decode(self):
        plan, t, lengths = Schedule(), 1000, {1: [], 64: []}
        for n in range(200):
            grid, length = (64, 300) if n % 20 == 0 else (1, 40 if n == 77 else 20)
            start = t
            for name in ("embed", "attend", "mlp", "attend", "mlp", "sample"):
                plan.kernel(name, t, t + 10, t + 10 + length, grid=grid)
                t += 10 + length
            plan.sync(t - 4, t)
            lengths[grid].append(t - start - (10 if n == 0 else 0))
        found = self.view(plan, "step")
        self.assertTrue(found["inferred"])
        self.assertEqual(
            pick(found["rows"], "step", "operations"), [(n + 1, 6) for n in range(200)]
        )
        self.assertEqual(
            pick(found["shapes"], "steps", "total_ns", "p50_ns", "p99_ns"),
            [(190, sum(lengths[1]), 180, 180), (10, sum(lengths[64]), 1860, 1860)],
        )
        self.assertEqual(self.view(plan, "summary", "--steps", "78")["total_ns"], 240 * US)
        self.assertEqual(len(self.rows(plan, "step", "--step-kernel", "^attend$")), 400)

    def test_equal_layers_are_one_step_if_the_host_pauses_between_passes(self):
        for pause, steps in ((0, 240), (30, 20)):
            draw, plan, t = random.Random(pause), Schedule(), 1000
            for layer in range(20 * 12):
                t += pause if layer % 12 == 0 else 0
                for name in ("attend", "mlp"):
                    t += draw.randint(55, 65)
                    plan.kernel(name, t, t + 6, t + 10)
            self.assertEqual(pick(self.rows(plan, "step"), "operations"), [(480 // steps,)] * steps)

    def test_chance_makes_no_layers(self):
        for seed in range(20):
            draw, plan, t = random.Random(seed), Schedule(), 1000
            for _ in range(240):
                t += 20 + round(draw.expovariate(1 / 40))
                plan.kernel("k", t, t + 6, t + 10)
            self.assertEqual(len(self.rows(plan, "step")), 240)

    def test_a_pipelines_late_work_belongs_to_the_step_that_launched_it(self):
        plan = Schedule()
        for n in range(10):
            t = 1000 + 100 * n
            plan.copy(100, t, t + 10, t + 50)
            plan.kernel("k", t + 6, t + 120, t + 130 + n, stream=2)
        self.assertEqual(
            pick(self.rows(plan, "step"), "operations", "compute_ns"),
            [(2, 10 + n) for n in range(10)],
        )

    def test_the_breakdown_of_random_overlapping_streams(self):
        for seed in range(8):
            draw, plan = random.Random(seed), Schedule()
            busy = {"k": set(), "ncclKernel": set(), "copy": set()}
            for stream in range(1, 5):
                t = 1000
                for _ in range(60):
                    start = t + draw.randint(1, 150)
                    t, name = start + draw.randint(1, 90), draw.choice(list(busy))
                    busy[name] |= set(range(start, t))
                    if name == "copy":
                        plan.copy(100, start - 8, start, t, stream=stream)
                    else:
                        plan.kernel(name, start - 8, start, t, stream=stream)
            compute, talk, copies = busy.values()
            every = compute | talk | copies
            span = max(every) + 1 - min(every)
            keys = "elapsed compute communication overlap copy idle".split()
            sizes = map(len, (compute, talk, compute & talk, copies))
            self.assertEqual(
                pick(self.rows(plan, "rank"), *(f"{key}_ns" for key in keys)),
                [(span, *sizes, span - len(every))],
            )

    def test_streams(self):
        span = 4800 - 1310
        self.assertEqual(
            pick(self.rows(training(), "stream"), "stream", "operations", "busy_ns", "utilization"),
            [(1, 16, 1180, round(1180 / span, 6)), (2, 4, 720, round(720 / span, 6))],
        )

    def test_gaps_say_what_the_host_did(self):
        plan = training(2)
        plan.add("call", "cuMemAlloc", (2810, 3700))
        plan.kernel("late", 3790, 3800, 3900)
        keys = ("idle_ns", "start_ns", "cause", "host_call", "host_range", "next")
        rows = self.rows(plan, "gap", "--top", 3)
        self.assertEqual(
            pick(rows, *keys),
            [
                (1000, 2800, "calls", "cuMemAlloc", None, "late"),
                (510, 1800, "host", None, "load", "Memcpy HtoD (Pinned -> Device)"),
                (59, 1551, "dependencies", None, None, "relu"),
            ],
        )
        self.assertEqual(rows[1]["next_annotation"], "forward/conv1")

    def test_collectives(self):
        plan = training()
        plan.kernel("ncclDevKernel_ReduceScatter_Sum_f32_RING_LL", 9000, 9010, 9110)
        plan.kernel("my_all_to_all", 9200, 9210, 9260)
        known = [("AllReduce", False, 4, 720), ("ReduceScatter", True, 1, 100)]
        keys = ("kind", "guess", "count", "total_ns")
        self.assertEqual(pick(self.rows(plan, "comm"), *keys), known)
        found = self.view(plan, "comm", "--comm-kernels", "^my_")
        self.assertEqual(pick(found["rows"], *keys), [*known, ("AllToAll", True, 1, 50)])
        self.assertEqual(pick([found], "communication_ns", "overlap_ns"), [(870, 120)])

    def job(self, computes, communicate=True):
        plans = [Schedule(rank, len(computes)) for rank in range(len(computes))]
        for plan, compute in zip(plans, computes):
            for n in range(10):
                t = 1000 + n * (1000 if communicate else compute + 10)
                plan.kernel("work", t - 6, t, t + compute)
                if communicate:
                    plan.kernel("ncclKernel_AllReduce", t, t + compute + 1, t + 990)
        return self.write(*plans)

    def test_the_straggler_is_the_rank_that_waits_least(self):
        folder = self.job([500, 510, 900, 505])
        found = self.view(folder, "rank")
        self.assertEqual(
            pick(found["rows"], "rank", "compute_ns", "communication_ns", "straggler"),
            [
                (0, 5000, 4890, False),
                (1, 5100, 4790, False),
                (2, 9000, 890, True),
                (3, 5050, 4840, False),
            ],
        )
        self.assertRegex(
            evtrace("report", folder),
            r"Straggler: rank 2 \(pid 1002 on host2\).* 89.0 us, against 484 us.\n"
            r".*computes 3.95 ms",
        )
        self.assertIsNone(self.view(self.job([500, 510, 520]), "rank")["straggler"])
        self.assertEqual(self.view(self.job([500, 700, 510], False), "rank")["straggler"], 1)

    def test_sampled_totals_are_estimates_in_every_view(self):
        plan = Schedule(sample=10)
        label = plan.range("all", 0, 20000)
        for n in range(100):
            t = 1000 + 100 * n
            times, flags = ((t, t + 90), s.SAMPLED) if n % 10 == 5 else ((), s.SKIPPED)
            plan.kernel("k", t - 6, *times, flags=flags, stratum=1, label=label)
        for by, key in (("kernel", "total_ns"), ("range", "gpu_ns"), ("stream", "busy_ns")):
            found = self.view(plan, by)
            self.assertEqual((pick(found["rows"], key), found["estimated"]), ([(9000,)], True))
        found = self.view(plan, "summary")
        self.assertEqual((found["idle_ns"], found["bound"]), (0, "gpu"))


class Verdicts(ScheduleCase):
    def assert_bound(self, plan, bound, share, words):
        found = self.view(plan, "summary")
        self.assertEqual(found["bound"], bound, found["text"])
        self.assertAlmostEqual(found["bound_share"], share, delta=0.01)
        self.assertIn(f"\n{words}: ", evtrace("report", self.write(plan)))
        return found

    def test_launches(self):
        found = self.assert_bound(loop(300, 20, 4), "launches", 0.8, "Launch-bound")
        self.assertEqual(pick([found], "busy_ns", "idle_ns", "tracer_ns"), [(1200, 299 * 16, 0)])

    def test_short_kernels_in_a_full_queue(self):
        self.assert_bound(loop(300, 6, 5, lead=900), "gpu", 5 / 6, "GPU-bound")

    def test_copies(self):
        plan = Schedule()
        for t in range(1000, 101000, 1000):
            plan.copy(10**7, t - 20, t, t + 890)
            plan.kernel("k", t - 10, t + 891, t + 991)
        self.assert_bound(plan, "copies", 0.89, "Copy-bound")

    def test_synchronization(self):
        plan = Schedule()
        for t in range(1000, 11000, 50):
            plan.kernel("k", t - 6, t, t + 10)
            plan.sync(t, t + 15)
        self.assert_bound(plan, "synchronization", 0.8, "Synchronization-bound")

    def test_host_code(self):
        self.assert_bound(loop(100, 2000, 100), "host", 0.947, "Host-bound")

    def test_start_up_does_not_decide(self):
        plan = Schedule()
        plan.kernel("init", 10, 20, 30, flags=s.FIRST)
        plan.kernel("k", 900000, 900010, 900100, flags=s.FIRST)
        self.assert_bound(loop(300, 100, 99, plan=plan, start=901000), "gpu", 0.99, "GPU-bound")

    def test_evtraces_own_time_is_neither_idle_nor_the_programs(self):
        plan = Schedule()
        for t in range(1000, 11000, 100):  # 70 us of each gap pass inside evtrace
            plan.kernel("k", t - 2, t, t + 27, call_us=1, entry=70)
        plan.add("overhead", "", (10930, 15930))
        plan.kernel("k", 15930, 15932, 15959, call_us=1)
        found = self.assert_bound(plan, "gpu", 0.9, "GPU-bound")
        self.assertEqual(pick([found], "idle_ns", "tracer_ns"), [(99 * 3 + 5, 99 * 70 + 5000)])
        self.assertEqual(pick(self.rows(plan, "gap", "--top", 1), "idle_ns"), [(5,)])


class GraphViews(ScheduleCase):
    def replays(self, opened, reason="", rebuild=False):
        """Each takes 100 us as a whole, or 30 + 30 + 20 by node."""
        plan = Schedule()
        plan.describe(15, (7, 3, 0, 0, 0), reason)
        plan.describe(16, (1, 7, plan.kernel_id("tail"), 1))
        plan.describe(16, (2, 7, plan.kernel_id("_Z4gemmv"), 2))
        for n in range(20):
            t, flags = 1000 + 200 * n, s.OPENED if n < opened else 0
            if rebuild:
                plan.add("call", "cuGraphInstantiateWithFlags", (t - 50, t - 10), graph=7)
            plan.add(
                "graph",
                "cuGraphLaunch",
                (t - 9, t - 4),
                (t, t + 100),
                stream=1,
                graph=7,
                flags=flags,
            )
            for node, name in enumerate(("_Z4gemmv", "_Z4gemmv", "tail") if flags else ()):
                start = t + 35 * node
                end = start + (20 if name == "tail" else 30)
                plan.kernel(name, t - 9, start, end, graph=7, node=node + 1, flags=s.NODE)
        return plan

    def test_whole_graphs_say_what_they_hold_and_hide(self):
        text = evtrace("report", self.write(self.replays(0)))
        self.assertIn("graph 7 (20 launches) holds 2 x gemm(), 1 x tail\n", text)
        self.assertRegex(text, "Graphs hide 100.0% .*--graph-nodes all")
        self.assertNotIn("rebuilt", text)
        self.assertIn(
            ": it has a loop", evtrace("report", self.write(self.replays(0, "it has a loop")))
        )

    def test_a_graph_and_its_nodes_never_both_count(self):
        plan = self.replays(5)
        summary, graphs = self.view(plan, "summary"), self.view(plan, "graph")
        self.assertEqual(pick([summary], "total_ns", "busy_ns"), [(15 * 100 + 5 * 80,) * 2])
        self.assertEqual(summary["hidden_in_graphs"], round(1500 / 1900, 6))
        self.assertEqual(
            pick(graphs["rows"], "launches", "opened", "total_ns", "hidden_ns"),
            [(20, 5, 1900, 1500)],
        )
        self.assertEqual(pick(graphs["contents"], "name", "nodes"), [("gemm()", 2), ("tail", 1)])
        self.assertEqual(pick(self.rows(plan, "api"), "name", "count"), [("cuGraphLaunch", 20)])
        self.assertNotIn("hide", evtrace("report", self.write(self.replays(20))))

    def test_every_view_notes_the_kernels_that_graphs_hide(self):
        for opened, words in ((2, "91.8% of the GPU time and 54 kernels"), (19, "and 3 kernels")):
            folder = self.write(self.replays(opened))
            for by in VIEWS:
                self.assertIn(words, self.view(folder, by)["warnings"][0], by)
        self.assertEqual(self.view(self.replays(20), "kernel")["warnings"], [])

    def test_diff_does_not_take_more_opened_launches_for_more_work(self):
        old, new = self.write(self.replays(2)), self.write(self.replays(20))
        found = json.loads(evtrace("diff", "--all", "--fail-over", 5, "--format", "json", old, new))
        kernels = [row for row in found["rows"] if row["kind"] == "kernel"]
        self.assertEqual(pick(kernels, "change", "total_growth"), [("same", None)] * 2)
        self.assertRegex(str(found["warnings"]), "old: Graphs hide.*the same --graph-nodes")
        self.assertNotIn("the same --graph-nodes", evtrace("diff", old, old))

    def test_rebuilt_graphs(self):
        plan = self.replays(0, rebuild=True)
        self.assertIn(
            "instantiated 20 times for 20 launches, in 800 us", evtrace("report", self.write(plan))
        )
        self.assertEqual(
            pick(self.view(plan, "graph")["builds"], "action", "count", "repeated"),
            [("instantiate", 20, True)],
        )


class MemoryViews(ScheduleCase):
    def plan(self):
        plan = Schedule()
        plan.memory("alloc", 10, 0xA, 100000, flags=s.BASELINE)
        forward, cache = plan.range("forward", 1000, 1500), plan.range("cache", 2000, 2500)
        plan.memory("alloc", 1100, 0xB, 200000, label=forward)
        plan.memory("alloc", 1200, 0xC, 300000, label=forward)
        plan.memory("free", 1700, 0xB, 200000)
        plan.memory("free", 1800, 0xC, 300000)
        plan.memory("alloc", 2100, 0xB, 50000, label=cache)
        plan.memory("alloc", 2200, 0xD, 60000, label=cache)
        plan.memory("alloc", 2300, 0xE, 7000, s.PINNED, label=cache)
        plan.memory("free", 2400, 0xE, 7000, s.PINNED)
        plan.memory("free", 3000, 0xD, 60000, flags=s.IMPLICIT)
        return plan

    def test_the_peak_and_who_holds_it(self):
        found = self.view(self.plan(), "memory")
        keys = ("use", "baseline_bytes", "peak_bytes", "peak_ns", "peak_share", "never_freed_bytes")
        self.assertEqual(
            pick(found["rows"], *keys),
            [("reserved", 100000, 600000, 1200, 0.6, 110000), ("host", 0, 7000, 2300, None, 0)],
        )
        self.assertEqual(
            pick(found["peak"], "bytes", "annotation", "lifetime_ns", "baseline"),
            [
                (300000, "forward", 600, False),
                (200000, "forward", 600, False),
                (100000, "", None, True),
                (7000, "cache", 100, False),
            ],
        )
        self.assertEqual(
            pick(found["annotations"][:1], "annotation", "allocations", "at_peak_bytes"),
            [("forward", 2, 500000)],
        )
        self.assertEqual(
            pick(found["leaks"], "annotation", "allocations", "bytes", "first_ns", "last_ns"),
            [("cache", 2, 110000, 2100, 2200)],
        )
        self.assertEqual(
            [row["address"] for row in found["allocations"]], ["0xb", "0xc", "0xb", "0xd", "0xe"]
        )
        self.assertEqual(
            [row["bytes"] // 1000 for row in found["curve"] if row["use"] == "reserved"],
            [100, 300, 600, 400, 100, 150, 210, 150],
        )

    def test_what_came_before_a_filter_is_its_baseline(self):
        rows = self.rows(self.plan(), "memory", "--from", "1750us", "--device", 0)
        self.assertEqual(pick(rows, "baseline_bytes", "peak_bytes"), [(400000, 400000)])

    def requests(self, marked):
        """Step N begins at N ms. It keeps N KB, but the third allocates nothing."""
        plan = Schedule()
        for n in range(1, 21):
            plan.step, t = n if marked else 0, 1000 * n
            label = plan.range(f"request{n}", t, t + 500)
            if n != 3:
                plan.memory("alloc", t + 10, n, 1000 * n, label=label)
            plan.kernel("k", t + 100, t + 110, t + 400, label=label)
            plan.sync(t + 110, t + 400)
        plan.step = 0
        plan.memory("alloc", 30000, 0xE0, 7000, s.PINNED)
        plan.memory("free", 30100, 1, 1000)
        return plan

    def test_a_window_without_allocations_has_what_was_live_in_it(self):
        for marked, *options in (
            (True, "--from", "3ms", "--to", "3.9ms"),
            (True, "--from", "3.6ms", "--to", "3.7ms"),
            (True, "--range", "request3"),
            (True, "--steps", 3),
            (False, "--steps", 3),
        ):
            with self.subTest(marked=marked, options=options):
                found = self.view(self.requests(marked), "memory", *options)
                (row,) = found["rows"]
                self.assertEqual(
                    pick([row], "baseline_bytes", "peak_bytes", "allocations"), [(3000, 3000, 0)]
                )
                self.assertTrue((3000 if marked else 2100) <= row["peak_ns"] / US < 3700, row)
                self.assertEqual(pick(found["peak"], "bytes"), [(2000,), (1000,)])

    def test_what_follows_the_recording_window_is_no_baseline(self):
        plan = Schedule()
        plan.memory("alloc", 10, 0xA, 5000, flags=s.BASELINE)
        plan.kernel("k", 100, 110, 120)
        plan.memory("free", 900, 0xA, 5000, flags=s.BASELINE)
        self.assertEqual(pick(self.rows(plan, "memory"), "peak_bytes"), [(5000,)])

    def test_inferred_steps_have_their_allocations(self):
        for marked in (True, False):
            rows = self.rows(self.requests(marked), "memory", "--steps", "4-5")
            self.assertEqual(
                pick(rows, "baseline_bytes", "peak_bytes", "peak_ns", "allocations"),
                [(3000, 12000, 5010, 2)],
            )

    def test_filters_that_choose_nothing_give_no_figures(self):
        folder = self.write(self.requests(True))
        for options in (("--steps", 99), ("--range", "nosuch"), ("--from", "1s"), ("--device", 1)):
            result = run(EVTRACE, "report", "--by", "memory", *options, folder)
            self.assertEqual(result.stdout, "", options)
            self.assertIn("passes the filters", result.stderr)

    def test_a_runtimes_tensors_are_apart_from_what_it_reserved(self):
        plan = Schedule()
        plan.memory("alloc", 10, 0xA, 900000)
        plan.add("graph_memory", "", (20, 20), (), (4096, 0, s.DEVICE), graph=3)
        label = plan.range("conv1", 100, 400, detail="Conv", kind="operator")
        tensor = {"flags": s.TENSOR, "graph": 3, "label": label}
        plan.memory("alloc", 100, 0xA, 1000, role=2, **tensor)
        plan.memory("alloc", 200, 0xB, 500, role=3, **tensor)
        plan.memory("alloc", 250, 0xB, 300, role=3, **tensor)
        plan.memory("free", 400, 0xB, 300, **tensor)
        found = self.view(plan, "memory")
        self.assertEqual(
            pick(found["rows"], "use", "peak_bytes"), [("reserved", 900000), ("allocated", 1500)]
        )
        self.assertEqual(
            pick(found["annotations"][1:], "annotation", "role", "bytes", "mean_lifetime_ns"),
            [("conv1", "output", 1000, None), ("conv1", "workspace", 800, 100)],
        )
        self.assertEqual(
            pick(found["graphs"], "graph", "static_bytes", "tensors", "peak_bytes"),
            [(3, 4096, 3, 1500)],
        )

    def test_a_long_curve_keeps_its_peak(self):
        plan = Schedule()
        for n in range(5000):
            size = 777777 if n == 3210 else 1000
            plan.memory("alloc", 10 * n, 0xA, size)
            plan.memory("free", 10 * n + 2, 0xA, size)
        curve = self.rows(plan, "memory", "--table", "curve")
        self.assertLessEqual(len(curve), 512)
        (peak,) = pick([row for row in curve if row["peak_bytes"] == 777777], "time_ns")
        self.assertAlmostEqual(peak[0], 32100, delta=50000 / 250)


class Choices(ScheduleCase):
    def test_filters(self):
        plan = training()
        plan.step = 0
        plan.kernel("other", 9000, 9010, 9017, stream=101)
        for options, total in (
            (("--steps", "2"), 40 + 210 + 40 + 180),
            (("--steps", "3-"), 2 * 260 + 450),
            (("--from", "2.6ms", "--to", "0.00335"), 40 + 180 + 40),
            (("--device", "1"), 7),
            (("--range", "forward"), 1180),
            (("--range", "act2", "--steps", "1-3"), 30),
            (("--range", "forward/act2"), 40),
            (("--range", "ward/act2"), 0),
            (("--range", "load/act2"), 0),
        ):
            with self.subTest(options=options):
                self.assertEqual(self.view(plan, "summary", *options)["total_ns"], total * US)
                self.assertEqual(
                    sum(r["busy_ns"] for r in self.rows(plan, "stream", *options)), total * US
                )

    def test_top_and_sort_over_more_rows_than_are_kept(self):
        draw, plan, t = random.Random(1), Schedule(), 1000
        gaps = draw.sample(range(10, 5000), 2000)
        for gap in (0, *gaps):
            plan.kernel("k", t + gap - 6, t + gap, t + gap + 1)
            t += gap + 1
        for options, expected in (
            ((), sorted(gaps, reverse=True)),
            (("--reverse",), sorted(gaps)),
            (("--sort", "start"), gaps),
            (("--sort", "start_ns", "--reverse"), gaps[::-1]),
        ):
            found = self.view(plan, "gap", "--top", 7, *options)
            self.assertEqual([row["idle_ns"] // US for row in found["rows"]], expected[:7])
            self.assertEqual(found["omitted"], {"rows": 1993})

    def test_csv_and_json_agree_and_stay_valid_without_data(self):
        for plan in (training(), Schedule()):
            folder = self.write(plan)
            for by in VIEWS:
                with self.subTest(by=by, empty=not plan.ops):
                    result = run(EVTRACE, "report", "--by", by, "--format", "csv", folder)
                    header, *lines = csv.reader(io.StringIO(result.stdout))
                    rows = self.rows(folder, by)
                    self.assertEqual((result.returncode, len(lines)), (0, len(rows)))
                    for line, row in zip(lines, rows):
                        self.assertEqual(len(header), len(row))
                        for text, value in zip(line, row.values()):
                            same = text if isinstance(value, str) else json.loads(text or "null")
                            self.assertEqual(same, value)
                    if not rows:
                        self.assertRegex(result.stderr, r"^evtrace: no.*(record|evtrace_|info)")

    def test_tables_fit_the_width_and_names_stay_text(self):
        plan = training()
        name = "=\x1b[2J\x9b\udcff" + "宽" * 90
        label = plan.range(name, 9000, 9100)
        plan.memory("alloc", 9001, 0xA, 10, label=label)
        plan.kernel(name, 9002, 9010, 9900, label=label)
        folder = self.write(plan)
        for by in VIEWS:
            for width in (60, 80, 120):
                text = run(EVTRACE, "report", "--by", by, folder, env={"COLUMNS": width}).stdout
                self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f]")
                for line in text.partition("\n\n")[2].splitlines():
                    self.assertLessEqual(len(line) + line.count("宽"), width, text)
        text = evtrace("report", "--format", "json", folder)
        self.assertIn(r'"=\u001b[2J\u009b', text)
        self.assertIn("宽" * 90, evtrace("report", "--by", "range", "--full-names", folder))
        self.assertIn("\n\"'=", evtrace("report", "--by", "range", "--format", "csv", folder))

    def test_the_default_fits_one_screen(self):
        plan = training()
        for n in range(100):
            plan.kernel(f"kernel{n}", 9000 + 20 * n, 9010 + 20 * n, 9015 + 20 * n)
        text = evtrace("report", self.write(plan))
        self.assertLessEqual(len(text.splitlines()), 24)
        self.assertIn("and 95 more", text)

    def test_blocking_launches_are_noted(self):
        plan = training()
        plan.kernel("k", 9000, 9002, 9004, flags=s.SYNCHRONOUS)
        self.assertIn(
            "1 operation under CUDA_LAUNCH_BLOCKING=1", evtrace("report", self.write(plan))
        )

    def test_the_locale_changes_nothing(self):
        folder = self.write(training())
        for name in ("table", "csv", "json", "html"):
            outputs = {
                run(EVTRACE, "report", "--format", name, folder, env={"LC_ALL": locale}).stdout
                for locale in ("C", "C.UTF-8", "de_DE.UTF-8")
            }
            self.assertEqual(len(outputs), 1)

    def test_bad_options(self):
        folder = self.write(training())
        for options, words in (
            (("--by", "kernels"), "op-type"),
            (("--by", "gap", "--sort", "size", "-o", "out.csv"), "idle_ns"),
            (("--by", "memory", "--table", "leak"), "leaks"),
            (("--top", "-1"), "rows"),
            (("--from", "soon"), "200ms"),
            (("--from", "2", "--to", "1"), "later"),
            (("--steps", "0"), "from 1"),
            (("--steps", "5-2"), "N-M"),
            (("--device", "gpu0"), "number"),
            (("--comm-kernels", "("), "regular expression"),
        ):
            result = run(EVTRACE, "report", *options, folder, cwd=folder)
            self.assertEqual((result.returncode, result.stdout), (2, ""), options)
            self.assertRegex(result.stderr, rf"\Aevtrace: .*{words}.*\n\Z")
        self.assertEqual(len(list(folder.iterdir())), 1)


class OutputFiles(ScheduleCase):
    def test_the_extension_chooses_the_format_in_any_case_and_under_gzip(self):
        folder = self.write(training())
        for name, format, read in (("r.CSV", "csv", open), ("r.json.gz", "json", gzip.open)):
            evtrace("report", "-o", self.scratch / name, folder)
            with read(self.scratch / name, "rt") as file:
                self.assertEqual(file.read(), evtrace("report", "--format", format, folder))
        evtrace("export", "-o", f"{self.scratch}/q.xspace/", folder)
        self.assertEqual(len(list(self.scratch.glob("q.xspace/**/*.xplane.pb"))), 1)

    def test_a_file_that_is_replaced_keeps_its_mode(self):
        folder, file = self.write(training()), self.scratch / "r.csv"
        ranks = self.scratch / "ranks"
        for path, *command in (
            (file, "report", "-o", file),
            (file, "export", "-o", file),
            (ranks / "pid1000.csv", "export", "--per-rank", "--format", "csv", "-o", ranks),
        ):
            evtrace(*command, folder)
            for mode in (0o600, 0o666):
                path.chmod(mode)
                evtrace(*command, folder)
                self.assertEqual(path.stat().st_mode & 0o777, mode, command)

    def test_a_limit_on_file_size_is_an_error_that_leaves_nothing(self):
        folder = self.write(training())
        for name in ("r.html", "r.html.gz"):
            result = run(
                *(EVTRACE, "report", "-o", folder / name, folder),
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)),
            )
            self.assertEqual(result.returncode, 1)
            self.assertIn("File too large", result.stderr)
        self.assertEqual(len(list(folder.iterdir())), 1)


class LongTraces(ScheduleCase):
    def million(self):
        return loop(10000, 20, 4).write(self.new_path(), repeats=100, period=200000)

    def test_a_row_for_each_operation_takes_bounded_memory(self):
        if is_sanitized():
            self.skipTest("measures memory")
        command = (
            EVTRACE,
            "report",
            "--by",
            "step",
            "--top",
            "0",
            "--format",
            "csv",
            self.million(),
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            rows, errors = sum(1 for _ in process.stdout) - 1, process.stderr.read()
            usage = os.wait4(process.pid, 0)[2]
        self.assertEqual(rows, 200000)
        self.assertRegex(errors, rb"\A[^\r]*only 200000 of its 1000000 rows[^\r]*\Z")
        self.assertLess(usage.ru_maxrss, 256 << 10)

    def test_a_terminal_sees_progress(self):
        ours, theirs = pty.openpty()
        with open(ours, "rb", 0) as terminal, open(theirs, "wb") as errors:
            command = (EVTRACE, "report", self.million())
            out = subprocess.check_output(command, stderr=errors, env=clean_environment())
            self.assertIn(b"\revtrace: read 0.3 million", terminal.read(4096))
        self.assertIn(b"1000000 GPU operations in 1 process, 4.00 s of", out)


class Diff(ScheduleCase):
    def noisy(self, seed, counts=None, **lengths):
        draw, plan, t = random.Random(seed), Schedule(), 1000
        for name, length in lengths.items():
            for _ in range((counts or {}).get(name, 200)):
                end = t + length * draw.gauss(1, 0.2 if name == "wild" else 0.01)
                plan.kernel(name, t - 500, t, end, label=plan.range(f"in {name}", t - 500, t - 490))
                t = end + 1
        return self.write(plan)

    def diff(self, *arguments):
        result = run(EVTRACE, "diff", "--format", "json", *arguments)
        return result.returncode, json.loads(result.stdout)

    def test_each_kind_of_change(self):
        old = self.noisy(1, same=500, slower=100, faster=100, more=50, less=50, gone=10)
        counts = {"more": 300, "less": 100}
        new = self.noisy(2, counts, same=500, slower=110, faster=80, more=50, less=50, new=10)
        status, found = self.diff("--all", old, new)
        self.assertEqual((status, found["over_limit"]), (0, None))
        for kind, prefix in (("kernel", ""), ("range", "in ")):
            rows = {row["change"]: row for row in found["rows"] if row["kind"] == kind}
            self.assertEqual(len(rows), 7)
            for change, row in rows.items():
                self.assertEqual(row["name"], prefix + change)
            self.assertAlmostEqual(rows["slower"]["per_call_growth"], 0.1, delta=0.004)
            self.assertAlmostEqual(rows["faster"]["total_change_ns"], -4000 * US, delta=60 * US)
            self.assertEqual(pick([rows["more"]], "old_calls", "new_calls"), [(200, 300)])
            self.assertAlmostEqual(rows["more"]["total_growth"], 0.5, delta=0.005)
        self.assertNotIn("same", [row["change"] for row in self.diff(old, new)[1]["rows"]])

    def test_noise_passes_and_a_slowdown_fails(self):
        few = {"wild": 10}
        old = self.noisy(0, few, wild=1000, steady=100, large=1000)
        for seed in range(1, 11):
            again = self.noisy(seed, few, wild=1000, steady=100, large=1000)
            self.assertEqual(self.diff("--fail-over", 1, old, again)[0], 0)
        slower = self.noisy(1, few, wild=1000, steady=110, large=1000)
        result = run(EVTRACE, "diff", "--fail-over", "5%", old, slower)
        self.assertEqual(result.returncode, 3)
        self.assertRegex(
            result.stdout, r"Over the limit: kernel steady, by (9\.9|10\.\d)% per call"
        )
        self.assertEqual(self.diff("--fail-over", 15, old, slower)[0], 0)
        self.assertEqual(self.diff("--fail-over", 5, slower, old)[0], 0)

    def test_a_renamed_kernel_is_judged_by_the_total(self):
        old = self.noisy(1, before=100)
        self.assertEqual(self.diff("--fail-over", 5, old, self.noisy(2, after=100))[0], 0)
        self.assertEqual(self.diff("--fail-over", 5, old, self.noisy(2, after=110))[0], 3)

    def test_a_run_that_is_empty_or_cut_does_not_pass(self):
        old, cut = self.noisy(1, k=100), self.noisy(1, k=100)
        (path,) = cut.iterdir()
        path.write_bytes(path.read_bytes()[:-1])
        for new in (self.write(Schedule()), cut):
            self.assertEqual(self.diff("--fail-over", 5, old, new)[0], 1)
            self.assertEqual(self.diff(old, new)[0], 0)

    def assert_not_judged(self, whole, flawed, cause):
        for side, runs in (("new", (whole, flawed)), ("old", (flawed, whole))):
            result = run(EVTRACE, "diff", "--fail-over", 5, "--format", "json", *runs)
            self.assertEqual(result.returncode, 1)
            self.assertEqual(
                result.stderr, f"evtrace: --fail-over cannot judge: the {side} run {cause}\n"
            )
            self.assertIsNone(json.loads(result.stdout)["over_limit"])
            self.assertNotRegex(result.stdout, "Over the limit|Nothing grew")

    def test_a_run_that_lacks_operations_or_a_rank_is_not_judged(self):
        dropped = training(2)
        dropped.describe(13, (10, 0, 0))
        self.assert_not_judged(
            self.write(training()), self.write(dropped), "has dropped operations"
        )
        ranks = [training(rank=rank, world_size=2) for rank in (0, 1)]
        first = self.write(ranks[0])
        self.assert_not_judged(self.write(*ranks), first, "lacks rank 1")
        self.assertEqual(self.diff("--fail-over", 5, first, first)[0], 0)

    def test_a_run_that_was_cut_off_or_faulted_is_not_judged(self):
        whole = self.record("work").folder
        for when_full in ("stop", "wrap"):
            options = ("--max-size", "1M", "--when-full", when_full)
            cut = self.record("work", 50000, options=options).folder
            self.assert_not_judged(whole, cut, "was cut off by --max-size")
        self.assert_not_judged(
            whole, self.record("late_fault", status=None).folder, "had a GPU fault"
        )

    def test_bad_usage(self):
        folder = self.write(training())
        for arguments in (
            (folder,),
            ("--fail-over", "x", folder, folder),
            ("--sort", "x", folder, folder),
        ):
            self.assertEqual(run(EVTRACE, "diff", *arguments).returncode, 2)
