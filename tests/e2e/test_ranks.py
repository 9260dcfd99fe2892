"""Jobs of many processes, with `evtrace record` on either side of the launcher."""

import concurrent.futures
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

from harness import (
    EVTRACE,
    SCENARIO,
    Case,
    clean_environment,
    evtrace,
    read_events,
    read_info,
    read_rows,
    run,
    simulator,
    variants,
)

from marks import framework, slow_except

SUMMARY = "GPU operation"


def work_by_rank(variable):
    """Rank N launches N + 1 kernels."""
    return "sh", "-c", f'exec "$0" work $(({variable} + 1))', SCENARIO


def together(function, arguments):
    with concurrent.futures.ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(function, arguments))


def processes(folder, *options):
    return read_info(folder, *options)["processes"]


class JobCase(Case):
    def launch(self, size, *options, rank="RANK", size_name="WORLD_SIZE", env=None):
        """Stands in for a launcher that starts `evtrace record`. Returns all that it printed."""

        def start(number):
            variables = self.environment({rank: number, size_name: size, **(env or {})})
            words = (EVTRACE, "record", *options, "--", *work_by_rank(rank))
            return run(*words, env=variables, cwd=self.scratch)

        results = together(start, range(size))
        printed = "".join(result.stderr for result in results)
        self.assertEqual({result.returncode for result in results}, {0}, printed)
        return printed

    def assert_job(self, folder, size, printed):
        expected = [str(rank) for rank in range(size) for _ in range(rank + 1)]
        self.assertEqual(sorted((row["rank"] for row in read_rows(folder)), key=int), expected)
        self.assertEqual(printed.count(SUMMARY), 1, printed)
        self.assertIn(f"{len(expected)} {SUMMARY}", printed.replace(",", ""))
        self.assertNotIn("missing", printed)

    def check_both_sides(self, launcher, variable, env=None):
        """`launcher` gives the words that start two ranks."""
        folders = self.new_path(), self.new_path()
        outer, inner = ((EVTRACE, "record", "-o", folder, "--") for folder in folders)
        work = work_by_rank(variable)
        commands = (*outer, *launcher(), *work), (*launcher(), *inner, *work)
        results = together(lambda words: run(*words, env=self.environment(env)), commands)
        for folder, result in zip(folders, results):
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assert_job(folder, 2, result.stderr)
            first, second = (c["uuid"] for p in processes(folder) for c in p["contexts"])
            self.assertEqual(first, second)


class Lightning(JobCase):
    """With the variables that Lightning 2.6 sets in its launchers."""

    def record_rank(self, folder, node, local, env=None):
        variables = {"NODE_RANK": node, "LOCAL_RANK": local, "WORLD_SIZE": 12, **(env or {})}
        words = (EVTRACE, "record", "-q", "-o", folder, "--run", "job", "--calibrate", "off", "--")
        settings = [f"{name}={value}" for name, value in variables.items()]
        result = run(*words, "env", *settings, SCENARIO, "work", 1, env=self.environment())
        self.assertEqual(result.returncode, 0, result.stderr)

    def ranks(self, folder):
        return sorted(row["rank"] for row in read_rows(folder))

    def test_the_first_process_gets_its_rank_after_it_has_started(self):
        for ending, env in (
            ("exit", {}),
            ("killed", {}),
            ("exit", {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "SLURM_STEP_ID": 0}),
        ):
            with self.subTest(ending, env=env):
                trace = self.record("lightning", ending, env=env, status=None)
                found = [(row["rank"], row["name"]) for row in trace.rows if row["name"] != "late"]
                self.assertEqual(sorted(found), [("0", "early"), ("1", "work"), ("2", "work")])
                self.assertNotIn("several processes", trace.stderr)

    def test_later_nodes_get_their_ranks_from_the_traces_together(self):
        folder = self.new_path()
        self.record_rank(folder, 1, 1)
        self.assertEqual(self.ranks(folder), [""])  # a node may have 2, 3, 4 or 6 ranks
        self.assertIn("how many ranks a node has", evtrace("report", folder))
        self.record_rank(folder, 0, 3)
        self.assertEqual(self.ranks(folder), ["", "3"])
        self.record_rank(folder, 2, 0)
        self.assertEqual(self.ranks(folder), ["3", "5", "8"])

    def test_a_launcher_that_gives_each_process_a_rank_comes_first(self):
        for env in ({"RANK": 7}, {"OMPI_COMM_WORLD_RANK": 7, "OMPI_COMM_WORLD_SIZE": 12}):
            folder = self.new_path()
            self.record_rank(folder, 0, 1, env)
            self.assertEqual(self.ranks(folder), ["7"])

    def test_a_local_rank_needs_a_sign_of_a_job(self):
        for env, rank in (({"LOCAL_RANK": 1}, ""), ({"LOCAL_RANK": 1, "MASTER_PORT": 1234}, "1")):
            self.assertEqual(self.ranks(self.record("work", 1, env=env).folder), [rank])

    def test_record_inside_each_process(self):
        folder = self.new_path()
        self.assert_job(folder, 2, self.launch(2, "-o", folder, rank="LOCAL_RANK"))


class Ranks(JobCase):
    def test_64_ranks_share_a_folder(self):
        folder = self.new_path()
        self.assert_job(folder, 64, self.launch(64, "-o", folder, "--calibrate", "off"))
        for process in processes(folder):
            self.assertRegex(
                process["file"],
                rf"/{process['run']}-{process['host']}-rank\d+-{process['pid']}.evt",
            )
        kernels = [event for event in read_events(folder) if event.get("cat") == "kernel"]
        self.assertEqual(len({event["pid"] for event in kernels}), 64)

        parts = self.new_path()
        evtrace("export", "--format", "chrome", "--per-rank", "-o", parts, folder)
        starts = []
        for rank in range(64):
            part = json.loads((parts / f"rank{rank}.pt.trace.json").read_text())
            own = [event["ts"] for event in part["traceEvents"] if event.get("cat") == "kernel"]
            self.assertEqual(part["distributedInfo"], {"rank": rank, "world_size": 64})
            self.assertEqual(len(own), rank + 1)
            starts += own
        self.assertEqual(sorted(starts), sorted(event["ts"] for event in kernels))

    def test_a_launcher_that_looks_for_gpus_gets_no_file_among_the_ranks(self):
        script = (
            '"$0" no_work; "$0" work 1; for n in 0 1; do RANK=$n WORLD_SIZE=2 "$0" work 1; done'
        )
        trace, parts = self.record_command("sh", "-c", script, SCENARIO), self.new_path()
        (idle,) = (p["pid"] for p in processes(trace.folder) if not p["contexts"])
        (busy,) = (row["pid"] for row in trace.rows if not row["rank"])
        result = run(EVTRACE, "export", "--format", "csv", "--per-rank", "-o", parts, trace.folder)
        self.assertCountEqual(os.listdir(parts), ["rank0.csv", "rank1.csv", f"pid{busy}.csv"])
        self.assertIn(f"process {idle} is left out", result.stderr)

    def test_each_launchers_variables(self):
        for rank, size in (
            ("RANK_ID", "RANK_SIZE"),
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("PMI_RANK", "PMI_SIZE"),
            ("SLURM_PROCID", "SLURM_NTASKS"),
        ):
            with self.subTest(rank):
                folder = self.new_path()
                self.assert_job(folder, 2, self.launch(2, "-o", folder, rank=rank, size_name=size))

    def test_a_rank_that_is_alone_says_where_it_records(self):
        env = self.environment({"RANK": 1, "WORLD_SIZE": 8})
        result = run(EVTRACE, "record", SCENARIO, "work", env=env, cwd=self.scratch)
        (folder,) = self.scratch.iterdir()
        self.assertIn(folder.name, result.stderr)

    def test_ranks_are_on_the_wall_clock(self):
        folder, times = self.new_path(), [time.time_ns()]
        for rank in (0, 1):
            env = self.environment({"RANK": rank, "WORLD_SIZE": 2})
            run(EVTRACE, "record", "-q", "-o", folder, SCENARIO, "work", 1, env=env)
            times.append(time.time_ns())
        origin = read_info(folder)["start_unix_ns"]
        starts = {int(row["rank"]): origin + row["start_ns"] for row in read_rows(folder)}
        mixed = [times[0], starts[0], times[1], starts[1], times[2]]
        self.assertEqual(mixed, sorted(mixed))

    def test_a_job_that_looks_like_the_last_is_a_new_run(self):
        folder = self.new_path()
        for _ in range(3):
            self.assert_job(folder, 2, self.launch(2, "-o", folder))
        self.assertEqual(len({p["run"] for p in processes(folder, "--run", "all")}), 3)

    def test_a_name_joins_attempts_and_says_so(self):
        options = ("-o", self.new_path(), "--run", "mine")
        self.assertNotIn("already holds", self.launch(2, *options))
        printed = self.launch(2, *options)
        self.assertEqual(printed.count("already holds"), 1)
        self.assertIn(f"6 {SUMMARY}", printed)
        self.assertIn("has several processes", printed)

    def test_requeued_attempts_share_the_jobs_folder(self):
        for restarts in (0, 1):
            env = {"SLURM_JOB_ID": 812, "SLURM_STEP_ID": 0, "SLURM_RESTART_COUNT": restarts}
            printed = self.launch(2, rank="SLURM_PROCID", size_name="SLURM_STEP_NUM_TASKS", env=env)
            (folder,) = self.scratch.iterdir()
            self.assertEqual(folder.name, "evtrace-slurm-812")
            self.assert_job(folder, 2, printed)
        runs = {process["run"] for process in processes(folder, "--run", "all")}
        self.assertEqual(runs, {"slurm-812.0", "slurm-812.0-r1"})

    def test_a_batch_script_is_no_rank(self):
        task = {"SLURM_JOB_ID": 812, "SLURM_PROCID": 0, "SLURM_NTASKS": 8}
        for shell in ({"ENVIRONMENT": "BATCH"}, {"SLURM_STEP_ID": 4294967290}):
            trace = self.record("work", 1, env={**task, **shell})
            self.assertEqual(trace.rows[0]["rank"], "")
            self.assertNotIn("missing", trace.stderr)

    def test_with_a_folder_for_each_rank_one_still_speaks(self):
        printed = self.launch(2, "-o", "rank-%q{RANK}")
        self.assertEqual(printed.count(SUMMARY), 1)
        self.assertIn("1 of the job's 2 ranks", printed)
        self.assertEqual(len(read_rows(self.scratch / "rank-0", self.scratch / "rank-1")), 3)

    def test_a_rank_that_cannot_write_runs_untraced(self):
        (self.scratch / "file").touch()
        script = 'echo "[$EVTRACE_OUTPUT$CUDA_INJECTION64_PATH$LD_PRELOAD]"; exit 7'
        result = run(
            *(EVTRACE, "record", "-o", self.scratch / "file/out", "sh", "-c", script),
            env={"RANK": 1, "WORLD_SIZE": 2, "LD_PRELOAD": ""},
        )
        self.assertEqual((result.returncode, result.stdout), (7, "[]\n"))
        self.assertRegex(result.stderr, "cannot write to .*\n.*rank 1 runs untraced")


class OutputPatterns(Case):
    def record_into(self, pattern, **env):
        words = (EVTRACE, "record", "-o", pattern, SCENARIO, "work", 1)
        result = run(*words, env=self.environment(env), cwd=self.scratch)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def test_host_pid_and_variables(self):
        printed = self.record_into("%h+%p+%q{JOB}+%q{UNSET}+%%p+%x%", JOB="a%n")
        (folder,) = self.scratch.iterdir()
        pid = processes(folder)[0]["pid"]
        self.assertEqual(folder.name, f"{socket.gethostname()}+{pid}+a%n+%q{{UNSET}}+%p+%x%")
        self.assertIn("UNSET is not set", printed)

    def test_numbers_are_claimed_once(self):
        (self.scratch / "runs/try2").mkdir(parents=True)
        together(self.record_into, ["runs/try%n"] * 3)
        counts = {path.name: len(list(path.iterdir())) for path in self.scratch.glob("runs/*")}
        self.assertEqual(counts, {"try1": 1, "try2": 0, "try3": 1, "try4": 1})


# It prints the senders of the signals that it gets before SIGUSR2.
LISTENER = """
import os, signal, sys
if sys.argv[1:]:
    os.setpgid(0, 0)
wanted = {signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwaitinfo(wanted)).si_signo != signal.SIGUSR2:
    print(got.si_signo, "passed on" if got.si_pid == os.getppid() else "direct", flush=True)
"""


class LauncherSignals(Case):
    """Launchers signal a rank's whole process group, which holds evtrace and the program."""

    def listen(self, *arguments):
        words = [EVTRACE, "record", "-o", self.new_path(), sys.executable, "-c", LISTENER]
        process = subprocess.Popen(
            [*words, *arguments],
            env={**clean_environment(), **simulator()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.send_signal, signal.SIGUSR2)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def assert_nothing_more(self, process):
        process.send_signal(signal.SIGUSR2)
        self.assertEqual((process.stdout.read(), process.wait(60)), ("", 0))

    def test_each_arrives_once(self):
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            for send, route in ((os.killpg, "direct"), (os.kill, "passed on")):
                process = self.listen()
                send(process.pid, number)
                self.assertEqual(process.stdout.readline(), f"{number} {route}\n")
                self.assert_nothing_more(process)

    def test_a_program_in_a_group_of_its_own_still_gets_it(self):
        process = self.listen("leave the group")
        for _ in range(2):
            os.killpg(process.pid, signal.SIGTERM)
            self.assertEqual(process.stdout.readline(), f"{signal.SIGTERM} passed on\n")
        self.assert_nothing_more(process)


class Mpirun(JobCase):
    def test_on_either_side(self):
        if not shutil.which("mpirun") or "Open MPI" not in run("mpirun", "--version").stdout:
            self.skipTest("needs Open MPI")
        words = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2)

        def launcher():
            """Two that start at once can clash over making Open MPI's folder in TMPDIR."""
            own = self.new_path()
            own.mkdir()
            return "env", f"TMPDIR={own}", *words

        self.check_both_sides(launcher, "OMPI_COMM_WORLD_RANK")


@variants("sim", "gpu", hooks=["auto"])
@framework
@slow_except(on_gpu=False)
class Torchrun(JobCase):
    def test_on_either_side(self):
        self.need("torch")

        def torchrun():
            with socket.create_server(("127.0.0.1", 0)) as free:
                address = ("--master_addr", "127.0.0.1", "--master_port", free.getsockname()[1])
            module = (sys.executable, "-m", "torch.distributed.run")
            # Debian 12's torch 1.13 fails on the defaults of these. There is no rank 9.
            logs = ("--redirects", "9:1", "--tee", "9:1")
            return *module, "--nproc_per_node", 2, *address, *logs, "--no_python"

        self.check_both_sides(torchrun, "RANK")
