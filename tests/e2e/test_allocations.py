"""What --memory and --api all record."""

import collections

from harness import Case, everywhere


def counters(trace):
    series = collections.defaultdict(list)
    for event in trace.events:
        if event["ph"] == "C":
            series[event["name"]].append(event["args"]["bytes"])
    return series


def calls(trace):
    spans = (event for event in trace.events if "driver call" in event.get("args", ()))
    return [(span["args"]["driver call"], span["args"].get("result", 0)) for span in spans]


@everywhere
class Allocations(Case):
    def test_every_kind(self):
        trace = self.record_unharmed("every_allocation", options=["--memory"])
        _, pitch, page = map(int, trace.stdout.split())
        in_turn = (1000, 3 * pitch, 2000, 64 * 32 * 8, 16 * 8 * 4 * 2)
        reserved = [n for size in in_turn for n in (size, 0)] + [page, page + 1, page, 0, 5000, 0]
        self.assertEqual(
            counters(trace),
            {
                "reserved": reserved,
                "allocated": [600, 0],
                "managed": [3000, 0],
                "pinned": [4000, 0],
            },
        )

    def test_none_unless_asked(self):
        self.assertEqual(counters(self.record("every_allocation")), {})

    def test_what_is_live_when_the_window_opens_is_the_baseline(self):
        options = ("--memory", "--capture-range", "cudaProfilerApi")
        trace = self.record("allocations_around_window", options=options)
        self.assertEqual(counters(trace), {"reserved": [1000, 1300, 300]})

    def test_api_all_keeps_other_calls_and_their_results(self):
        trace = self.record_unharmed("every_allocation", options=["--api", "all"])
        found = calls(trace)
        self.assertEqual(found.count(("cuMemAlloc_v2", 0)), 3)
        self.assertIn(("cuMemAlloc_v2", int(trace.stdout.split()[0])), found)
        if self.hook == "cupti":
            self.assertIn(("cuMemAddressReserve", 0), found)
        else:
            self.assertIn("--api all", " ".join(trace.info["warnings"]))
