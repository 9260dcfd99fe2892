"""StepStats in TensorFlow's timeline.Timeline."""

import json
import os

from recorded import ExportCase, also_on_fixtures, reported, rows_of, totals


def undotted(name):
    return name.replace("::", ".").replace(":", ".")


@also_on_fixtures
class TensorFlow(ExportCase):
    def test_the_timeline_has_the_reports_totals(self):
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        from tensorflow.core.protobuf.config_pb2 import RunMetadata
        from tensorflow.python.client.timeline import Timeline

        for trace in self.traces:
            with self.subTest(trace.name):
                stats = RunMetadata.FromString(self.export(trace, ".stepstats").read_bytes())
                self.check_nanoseconds(stats.step_stats, trace)
                drawn = Timeline(stats.step_stats).generate_chrome_trace_format()
                self.check_drawing(json.loads(drawn)["traceEvents"], trace)

    def check_nanoseconds(self, stats, trace):
        nodes = [n for d in stats.dev_stats if d.device.endswith(":all") for n in d.node_stats]
        self.assertEqual(
            totals((node.node_name.split(":")[1], node.all_end_rel_nanos) for node in nodes),
            {undotted(name): sums for name, sums in reported(trace).items()},
        )

    def check_drawing(self, events, trace):
        """It knows only whole microseconds. Each operation is on its stream and on stream:all."""
        devices = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
        slices = [(devices[e["pid"]], e) for e in events if e["ph"] == "X"]
        rows = rows_of(trace)
        expected = totals((undotted(r["name"]), (r["duration_ns"] + 500) // 1000) for r in rows)
        for merged in (True, False):
            work = [e for on, e in slices if "/stream:" in on and ("stream:all" in on) == merged]
            self.assertEqual(totals((event["name"], event["dur"]) for event in work), expected)
        self.assertEqual(
            len({device for device, _ in slices if "/stream:" in device and ":all" not in device}),
            len({(row["pid"], row["stream"]) for row in rows}),
        )
        self.assertEqual(
            sum("/stream:" not in device for device, _ in slices),
            len({(row["pid"], row["correlation"]) for row in rows}),
        )
