"""XSpace in the converters behind XProf's pages."""

import collections
import json
import os
import tempfile

from recorded import ExportCase, also_on_fixtures, reported, rows_of, totals
from xprof.convert import raw_to_tool_data


def page(files, tool, **options):
    """What XProf logs would drown the tests' output."""
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            data, _ = raw_to_tool_data.xspace_to_tool_data(list(map(str, files)), tool, options)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        assert data, log.read().decode()
    return json.loads(data)


def records(table):
    names = [column["id"] for column in table["cols"]]
    return [dict(zip(names, (cell["v"] for cell in row["c"]))) for row in table["rows"]]


class XprofCase(ExportCase):
    def hosts(self, trace):
        return sorted(self.export(trace, ".xspace").glob("plugins/profile/*/*.xplane.pb"))

    def lines(self, host):
        """The events of the trace viewer, by the names of their process and their line."""
        events = page([host], "trace_viewer@", trace_viewer_options={"resolution": 0})[
            "traceEvents"
        ]
        prefix = host.name.replace(".xplane.pb", " ")
        names = {
            (event["pid"], event.get("tid")): event["args"]["name"].removeprefix(prefix)
            for event in events
            if event.get("name") in ("process_name", "thread_name")
        }
        lines = collections.defaultdict(list)
        for event in events:
            if event.get("ph") == "X":
                lines[names[event["pid"], None], names[event["pid"], event["tid"]]].append(event)
        return lines


@also_on_fixtures
class Xprof(XprofCase):
    def test_kernel_stats(self):
        for trace in self.traces:
            found = collections.defaultdict(lambda: (0, 0))
            for row in records(page(self.hosts(trace), "kernel_stats")):
                count, ns = found[row["kernel_name"]]
                ns += round(row["total_duration_us"] * 1000)
                found[row["kernel_name"]] = count + row["occurrences"], ns
            self.assertEqual(found, reported(trace, "kernel"), trace.name)

    def test_trace_viewer(self):
        for rank, host in zip((0, 1), self.hosts(self.job), strict=True):
            lines = self.lines(host)
            work = [e for (_, name), line in lines.items() if "Stream #" in name for e in line]
            durations = ((event["name"], round(event["dur"] * 1000)) for event in work)
            self.assertEqual(totals(durations), reported(self.rank_file(rank)))

            calls = [e for (plane, _), line in lines.items() if "CPU" in plane for e in line]
            launches = {event["bind_id"] for event in calls if event.get("flow_out")}
            self.assertEqual(len({event["bind_id"] for event in work} & launches), len(work))

    def test_steps_span_their_work(self):
        steps = collections.defaultdict(list)
        for row in rows_of(self.rank_file(0)):
            steps[row["step"]] += row["start_ns"], row["start_ns"] + row["duration_ns"]
        line = self.lines(self.hosts(self.job)[0])["/device:GPU:0", "Steps"]
        self.assertEqual(
            {event["name"]: round(event["dur"] * 1000) for event in line},
            {f"step {step}": max(times) - min(times) for step, times in steps.items() if step},
        )

    def test_memory_profile(self):
        for rank, host in zip((0, 1), self.hosts(self.job), strict=True):
            pool = page([host], "memory_profile")["memoryProfilePerAllocator"]["GPU_0_reserved"]
            peak = pool["profileSummary"]["peakStats"]["peakBytesInUse"]
            self.assertEqual(int(peak), self.peak_bytes(rank))


class XprofDiagnostics(XprofCase):
    def test_the_overview_shows_faults_and_losses(self):
        trace = self.record("fault")
        diagnostics = records(page(self.hosts(trace.folder), "overview_page")[-1])
        found = {row["severity"]: row["message"] for row in diagnostics}
        self.assertIn("fault", found["ERROR"])
        self.assertTrue(set(trace.info["warnings"]) <= {row["message"] for row in diagnostics})
