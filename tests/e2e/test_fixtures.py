"""The traces from a real GPU in tests/fixtures. Their events' raw times are fixed, so they guard
the correction against the activity API's rows, and they stand for version 1 of the format."""

import csv
import gzip
import io

import compare
from harness import Case, evtrace, read_info, read_rows
from recorded import FIXTURES, Fixtures

AUTOGRAD_THREADS = ("5793", "5794")  # of the ranks


def beside_reference(name):
    folder = FIXTURES / name
    return read_rows(folder, "--mangled"), compare.read_reference(folder / "reference")


class Correction(Case):
    def test_spins(self):
        compare.assert_spins(self, compare.pair_up(*beside_reference("spins")))

    def score_model(self, name):
        rows, reference = beside_reference(name)
        self.assertEqual(compare.census(rows), compare.census(reference))
        (rows,), (reference,) = compare.marked_parts(rows), compare.marked_parts(reference)
        return compare.score_kernels(rows, reference)

    def test_a_launch_bound_encoder(self):
        score = self.score_model("encoder")
        self.assertLessEqual(score.median_ns, 350, score)
        self.assertAlmostEqual(score.total_ratio, 1, delta=0.05, msg=score)

    def test_resnet_with_its_short_queues_and_late_stop_events(self):
        score = self.score_model("resnet")
        self.assertLessEqual(score.median_ns, 270, score)
        self.assertAlmostEqual(score.total_ratio, 1, delta=0.01, msg=score)

    def test_copies(self):
        pairs = compare.pair_up(*beside_reference("copies"))
        compare.assert_copies(self, compare.copy_errors(pairs))
        pageable = [ours for ours, _ in pairs if "Pageable" in ours["name"]]
        self.assertEqual(len(pageable), 2 * 4 * 3 * compare.COPIES_IN_A_TURN)
        self.assertTrue(all("upper_bound" in row["flags"] for row in pageable))

    def test_the_timelines_are_in_order(self):
        for name in Fixtures.names:
            self.assert_ordered(read_rows(FIXTURES / name))


def cells(text):
    rows = csv.DictReader(io.StringIO(text, newline=""))
    return {(row["rank"], row["correlation"], row["node"]): row for row in rows}


class FormatVersion1(Case):
    def test_the_traces_are_whole(self):
        for name in Fixtures.names:
            info = read_info(FIXTURES / name)
            self.assertEqual({process["format"] for process in info["processes"]}, {1})
            self.assertEqual((info["complete"], info["dropped"], info["findings"]), (True, 0, []))

    def test_they_read_as_they_did_when_they_were_written(self):
        """But for the columns that a better correction may change."""
        for name in ("ranks", "graph"):
            then = cells(gzip.decompress((FIXTURES / name / "rows.csv.gz").read_bytes()).decode())
            now = cells(
                evtrace("export", "--mangled", "--format", "csv", "-o", "-", FIXTURES / name)
            )
            self.assertEqual(now.keys(), then.keys())
            self.assertGreaterEqual(len(then), 80)
            for key, row in then.items():
                if row["tid"] in AUTOGRAD_THREADS:  # whose work was then in no range of the waiter
                    row["annotation"] = f"step/backward/{row['annotation']}".removesuffix("/")
                kept = row.keys() - {"start_ns", "duration_ns", "flags"}
                self.assertEqual({c: now[key][c] for c in kept}, {c: row[c] for c in kept})
