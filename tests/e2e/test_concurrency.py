"""Many streams, kernels that wait, deep queues, a busy bus and full memory: tracing blocks nothing,
and each operation is timed well or says why it is not."""

import functools
import statistics

import compare
from harness import SCENARIO, SIM, Case, everywhere, evtrace, is_sanitized, run, simulator, variants

from marks import hogs_gpu, timed

EVENTS = ("--timer", "events")
STAMPS = ("--timer", "stamps")
PROBES = 50
PROBE_NS = 20600  # with the time before a kernel's first instruction and after its last
BEFORE_HOPPER = {"SIM_COMPUTE_CAPABILITY": 80}


def connections(count):
    return {"CUDA_DEVICE_MAX_CONNECTIONS": count}


def kernels(trace):
    return [row for row in trace.rows if row["kind"] == "kernel"]


def timers(rows):
    return {row["timer"] for row in rows}


def untimed(rows):
    return [row for row in rows if row["duration_ns"] is None]


class ConcurrencyCase(Case):
    def need_stamps(self):
        if self.untraced("has_dependent_launch").stdout != "1\n":
            self.skipTest("needs compute capability 9.0")

    def record_passing(self, *scenario, **settings):
        trace = self.record(*scenario, **settings)
        self.assertEqual(trace.stdout, "passed\n", trace.stderr)
        self.assert_whole(trace)
        return trace

    def assert_timed(self, rows, count):
        self.assertEqual(len(rows), count)
        self.assertEqual(untimed(rows)[:1], [])

    def assert_explained(self, rows, flag):
        """Some have no time, and each of those says why."""
        self.assertTrue(untimed(rows))
        for row in untimed(rows):
            self.assertLessEqual({"untimed", flag}, row["flags"])
            self.assertEqual((row["timer"], row["error_ns"]), ("", ""))


@everywhere
@hogs_gpu
class Channels(ConcurrencyCase):
    @timed
    def test_kernels_on_forty_streams_meet_and_are_timed(self):
        self.need_stamps()
        self.assert_timed(kernels(self.record_passing("meet", 40)), sum(range(2, 41)))

    @timed
    def test_they_meet_with_events_alone_and_the_summary_says_what_to_do(self):
        trace = self.record_passing("meet", 40, options=EVENTS)
        self.assertEqual(len(kernels(trace)), sum(range(2, 41)))
        self.assertEqual(timers(kernels(trace)), {"events", ""})
        self.assert_explained(kernels(trace), "no_channel")
        self.assertIn("CUDA_DEVICE_MAX_CONNECTIONS", trace.stderr)

    def test_resident_kernels_hold_up_no_other_stream(self):
        self.need_stamps()
        self.assert_timed(kernels(self.record_passing("residents", 20)), 20 + PROBES)

    def test_with_events_alone_at_most_half_of_the_channels_are_held(self):
        for count, budget in ((1, 0), (4, 0), (8, 4), (32, 16)):
            with self.subTest(connections=count):
                trace = self.record_passing("residents", 20, options=EVENTS, env=connections(count))
                residents = trace.named("wait_for_host")
                self.assertEqual((len(residents), len(untimed(residents))), (20, 20 - budget))
                self.assert_explained(trace.rows, "no_channel")

    def test_few_connections_get_stamps(self):
        self.need_stamps()
        for count in (1, 4):
            with self.subTest(connections=count):
                trace = self.record_passing("residents", 20, env=connections(count))
                self.assert_timed(trace.rows, 20 + PROBES)
                self.assertEqual(timers(trace.rows), {"stamps"})

    def test_a_stream_that_stays_alone_gets_events_with_one_connection(self):
        rows = self.record("work", 30, options=EVENTS, env=connections(1)).rows
        self.assert_explained(rows[:8], "no_channel")
        self.assert_timed(rows[8:], 22)

    def test_three_busy_streams_keep_events(self):
        for options in ((), EVENTS):
            with self.subTest(options=options):
                trace = self.record_passing("busy_streams", 3, options=options)
                self.assert_timed(trace.named("probe"), 3 * PROBES)
                self.assertEqual(timers(trace.rows), {"events"})

    def test_more_busy_streams_get_stamps(self):
        self.need_stamps()
        probes = self.record_passing("busy_streams", 5).named("probe")
        self.assert_timed(probes, 5 * PROBES)
        self.assertEqual(timers(probes), {"stamps"})

    def test_many_streams_that_take_turns_keep_events(self):
        for options in ((), EVENTS):
            with self.subTest(options=options):
                trace = self.record("one_stream_at_a_time", options=options)
                self.assert_timed(trace.rows, 2 * 41 * 3)
                self.assertEqual(timers(trace.rows), {"events"})


@everywhere
@hogs_gpu
class BesideResident(ConcurrencyCase):
    def check(self, trace):
        self.assertEqual(trace.stdout, "passed\n", trace.stderr)
        self.assertEqual(trace.names, ["probe"] * PROBES)
        self.assert_timed(trace.rows, PROBES)
        self.assert_whole(trace)

    def test_a_capture_range_opens(self):
        for timer in ((), EVENTS):
            with self.subTest(timer=timer):
                options = ("--capture-range", "cudaProfilerApi", *timer)
                self.check(self.record("profiler_beside_resident", options=options))

    def test_a_paused_recording_starts(self):
        go_on = self.scratch / "go-on"
        running = self.start_command(SCENARIO, "pause_beside_resident", go_on, options=["--paused"])
        running.wait_for("waiting")
        evtrace("start", running.folder)
        go_on.touch()
        self.check(running.finish())

    def test_a_session_starts(self):
        self.check(self.run_session("session_beside_resident", "again"))

    def test_so_does_the_first_unless_cupti_waits_and_then_it_says_so(self):
        trace = self.run_session("session_beside_resident")
        if self.hook == "preload":
            self.check(trace)
        else:
            self.assertEqual(trace.stdout, "blocked\n")
            self.assertIn("CUPTI waits for the running kernels", trace.stderr)


@everywhere
@hogs_gpu
class DeepQueues(ConcurrencyCase):
    def check_batch(self, options):
        trace = self.record_passing("batch", 600, options=options)
        probes = trace.named("probe")
        self.assertEqual(len(probes), 600)
        self.assert_timed(probes[:350], 350)
        self.assert_explained(probes, "deep_queue")
        self.assert_timed(trace.named("later"), PROBES)

    def test_six_hundred_launches_fit_behind_a_waiting_kernel(self):
        self.check_batch(())

    def test_they_fit_with_stamps_too(self):
        self.need_stamps()
        self.check_batch(STAMPS)

    @timed
    def test_they_stay_timed_behind_a_kernel_that_has_ended_by_itself_before(self):
        trace = self.record("growing_batches")
        self.assertEqual(trace.stdout, "passed\npassed\n")
        probes = trace.named("probe")
        self.assert_timed(probes[: 2 * PROBES + 600], 2 * PROBES + 600)
        self.assert_explained(probes[2 * PROBES + 600 :], "deep_queue")

    def test_where_they_do_not_fit_the_hang_report_names_evtrace(self):
        trace = self.record("batch", 900, options=("--hang-timeout", "0.3"))
        self.assertEqual(trace.stdout, "blocked\n")
        self.assertRegex(trace.stderr, "stuck: wait_for_host")
        self.assertIn("evtrace is a possible cause", trace.stderr)

    @timed
    def test_one_that_moves_stays_timed(self):
        self.assert_timed(self.record("moving_queue").rows, 2000)


@everywhere
class Stamps(ConcurrencyCase):
    def check_hidden(self, options):
        trace = self.record("queued_idle_and_captured", options=("--api", "all", *options))
        self.assertEqual(trace.stdout, f"{PROBES} nodes, {PROBES - 1} edges\n")
        self.assertEqual(set(trace.names), {"probe"})
        self.assert_timed(trace.rows, 11 * PROBES)
        spans = [event["name"] for event in trace.events if event["ph"] == "X"]
        calls = [name for name in spans if "Launch" in name or "Memcpy" in name]
        self.assertEqual(calls, ["cudaLaunchKernel"] * 11 * PROBES)
        return trace

    def test_they_are_not_the_programs_work_and_enter_no_capture(self):
        self.need_stamps()
        self.assertEqual(timers(self.check_hidden(STAMPS).rows), {"stamps"})

    def test_a_session_leaves_a_capture_whole_that_began_before_it(self):
        self.assertEqual(self.run_session("session_inside_capture").stdout, "1\n")

    def test_nor_are_the_gates_that_calibrate_events(self):
        rows = self.check_hidden(()).rows
        self.assertEqual(timers(rows), {"events"})
        self.assertTrue(any("gated" in row["flags"] for row in rows))

    def test_dependent_launches_get_them_and_keep_their_order(self):
        self.need_stamps()
        in_order = functools.reduce(lambda cell, value: (31 * cell + value) % 2**64, range(200))
        trace = self.record("dependent_chain")
        self.assertEqual(trace.stdout, f"{in_order}\n")
        self.assert_timed(trace.rows, 200)
        self.assertEqual(timers(trace.rows[20:]), {"stamps"})


@everywhere
@timed
class Loads(ConcurrencyCase):
    def test_kernels_beside_an_upload_are_right_within_their_error_bars(self):
        self.need_stamps()
        if is_sanitized():
            self.skipTest("a sanitizer adds microseconds of jitter to each call")

        def run_reference():
            path, env = self.reference_settings()
            self.assertEqual(
                run(SCENARIO, "beside_upload", env=self.environment(env)).returncode, 0
            )
            return compare.read_reference(path)

        reference = self.once_for_hooks("beside_upload", run_reference)
        pairs = compare.pair_up(self.record("beside_upload").rows, reference)
        pairs = [pair for pair in pairs if pair[0]["name"] == "probe"]
        errors = [abs(ours["duration_ns"] - theirs["duration_ns"]) for ours, theirs in pairs]
        bars = [int(ours["error_ns"]) for ours, _ in pairs]
        self.assertEqual(timers(ours for ours, _ in pairs), {"stamps"})
        self.assertLessEqual(statistics.median(errors), 500)
        self.assertLessEqual(statistics.median(bars), 2000)
        self.assertGreaterEqual(sum(e <= bar for e, bar in zip(errors, bars)), 0.9 * len(pairs))

    def test_its_own_downloads_do_not_pass_for_another_process(self):
        if is_sanitized():
            self.skipTest("a sanitizer's jitter can fail calibration, as another process does")
        trace = self.record("downloads", env={"SIM_DOWNLOADS_STARVE": 1})
        self.assertGreater(len(trace.rows), 10)
        self.assertFalse(any("shared_gpu" in row["flags"] for row in trace.rows))

    def test_launches_are_timed_with_the_memory_full(self):
        trace = self.record("full_memory", env={"SIM_MEMORY_MIB": 64})
        self.assert_timed(trace.rows, 3000)
        self.assert_whole(trace)


@variants("sim")
class OtherGpus(ConcurrencyCase):
    def test_before_hopper_kernels_meet_and_a_few_streams_are_timed(self):
        trace = self.record_passing("meet", 40, env=BEFORE_HOPPER)
        self.assertEqual(timers(kernels(trace)), {"events", ""})
        self.assert_explained(kernels(trace), "no_channel")
        self.assert_timed(kernels(trace)[: 2 + 3 + 4], 9)
        self.assertIn("CUDA_DEVICE_MAX_CONNECTIONS", trace.stderr)

    def test_kernels_meet_while_another_process_takes_turns_on_the_gpu(self):
        for options in ((), EVENTS):
            with self.subTest(options=options):
                self.record_passing("meet", 12, options=options, env={"SIM_TIME_SLICE_US": 2000})

    def test_the_other_process_is_noticed_beside_many_streams_of_ones_own(self):
        env = {"SIM_TIME_SLICE_US": 2000, **connections(1)}
        trace = self.record("one_stream_at_a_time", env=env)
        self.assertIn("shared_gpu", trace.rows[-1]["flags"])

    def test_the_other_process_is_noticed_beside_light_downloads(self):
        trace = self.record("downloads", 1024, env={"SIM_TIME_SLICE_US": 2000})
        self.assertIn("shared_gpu", trace.rows[-1]["flags"])

    def test_loading_the_stamps_waits_for_no_other_threads_kernel(self):
        trace = self.run_session("resident_during_sync", env={"SIM_STALL": "cuModuleLoadData:3:90"})
        self.assertEqual(trace.stdout, "passed\n")

    def test_a_timer_too_coarse_to_calibrate_with_is_in_the_bars(self):
        for row in self.record("work", options=STAMPS, env={"SIM_TIMER_STEP_NS": 8192}).rows:
            self.assertIn("coarse_timer", row["flags"])
            self.assertGreater(int(row["error_ns"]), 8192)

    def test_before_hopper_asking_for_stamps_warns_and_uses_events(self):
        for env in (BEFORE_HOPPER, simulator(11000)):
            with self.subTest(env=env):
                trace = self.record("work", options=("-q", *STAMPS), env=env)
                self.assert_timed(trace.rows, 10)
                self.assertEqual(timers(trace.rows), {"events"})
                self.assertIn("stamps", trace.stderr)

    @timed
    def test_confidential_computing_gets_stamps(self):
        path = f"{simulator()['LD_LIBRARY_PATH']}:{SIM}/nvml"
        env = {"SIM_CLOCK_BACKWARDS": 1, "LD_LIBRARY_PATH": path}
        probes = self.record_passing("busy_streams", 2, env=env).named("probe")
        self.assert_timed(probes, 2 * PROBES)
        self.assertEqual(timers(probes), {"stamps"})
        typical = statistics.median(row["duration_ns"] for row in probes)
        self.assertAlmostEqual(typical, PROBE_NS, delta=1000)
