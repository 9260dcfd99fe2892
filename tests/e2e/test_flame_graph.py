"""The page's flame graph, in headless Chromium."""

from schedule import Schedule, training
from stack_plans import model, recursion, sampled
from test_page import MARKUP, PageCase

# `ACTIONS` calls look() for each state that it wants to report.
PROBE = """<script>
const section = document.querySelector('#flames'), graph = section.querySelector('.flames');
const boxes = [...graph.children], seen = [];
const click = text => [...section.querySelectorAll('button, label')]
    .find(element => !element.hidden && element.textContent.trim() === text).click();
const press = (...keys) => keys.forEach(key =>
    document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true})));
const place = box => {
    const all = graph.getBoundingClientRect(), own = box.getBoundingClientRect();
    const percent = pixels => Math.round(100 * pixels / all.width);
    const row = Math.round((own.top - all.top) / 19);
    return [row, percent(own.left - all.left), percent(own.width), box.textContent];
};
const look = () => seen.push({
    boxes: boxes.filter(box => box.offsetHeight).map(place),
    rows: graph.offsetHeight / 19,
    focus: graph.contains(document.activeElement) && document.activeElement.textContent,
    tab_stops: boxes.filter(box => box.tabIndex === 0 && box.offsetHeight).length,
    detail: section.querySelector('.detail').textContent,
    warnings: section.querySelector('.warnings')?.textContent,
    harmed: document.title !== 'evtrace report' || !!document.querySelector('img, [onfocus]') ||
        document.documentElement.scrollWidth > innerWidth,
});
ACTIONS;
document.body.innerHTML = '<pre id="seen"></pre>';
document.querySelector('pre').textContent = JSON.stringify(seen);
</script>"""

COPY = "Memcpy HtoD (Pinned -> Device)"
MAIN, HEAVY, LINEAR = "<module> train.py:11", "forward train.py:6", "linear linear.py:99"

# Each box's row, its left edge and its width in percent, and its text.
WHOLE = [
    [0, 0, 100, "all"],
    [1, 0, 80, MAIN],
    [1, 80, 15, "<module> train.py:12"],
    [1, 95, 5, "(no stack)"],
    [2, 0, 70, HEAVY],
    [2, 70, 10, "forward train.py:5"],
    [2, 80, 15, COPY],
    [2, 95, 5, "reset"],
    [3, 0, 70, "Linear_0"],
    [3, 70, 10, "gemm"],
    [3, 95, 5, "fill"],
    [4, 0, 70, LINEAR],
    [5, 0, 50, "(backward)"],
    [5, 50, 20, "gemm"],
    [6, 0, 50, "gemm"],
]
ZOOMED = [
    *([row, 0, 100, text] for row, text in enumerate(("all", MAIN, HEAVY, "Linear_0", LINEAR))),
    [5, 0, 71, "(backward)"],
    [5, 71, 29, "gemm"],
    [6, 0, 71, "gemm"],
]


class FlameGraph(PageCase):
    def states(self, plan, actions="look()", *options):
        self.path = self.page(plan.write(self.new_path()), *options)
        seen = self.look_at(self.path, PROBE.replace("ACTIONS", actions))
        for state in seen:
            state["boxes"].sort()
            self.assertEqual((state["harmed"], state["tab_stops"]), (False, 1))
            self.assertEqual(state["rows"], state["boxes"][-1][0] + 1)
        return seen

    def test_a_click_zooms_and_back_undoes_it(self):
        clicks = (HEAVY, "(backward)", "Back", "Back", COPY, "all")
        seen = self.states(model(), "look();" + "".join(f"click('{c}'); look();" for c in clicks))
        start, heavy, backward, back, back_again, copy, top = (state["boxes"] for state in seen)
        self.assertEqual(
            [start, heavy, back, back_again, top], [WHOLE, *[ZOOMED] * 2, WHOLE, WHOLE]
        )
        self.assertEqual(backward[5:], [[5, 0, 100, "(backward)"], [6, 0, 100, "gemm"]])
        self.assertEqual(copy[1:], [[1, 0, 100, "<module> train.py:12"], [2, 0, 100, COPY]])
        self.assertEqual(
            seen[1]["detail"], "700 us, 70.0%, 2 operations: forward /home/me/train.py:6"
        )

    def test_the_keyboard_moves_and_zooms(self):
        """A browser turns Enter on a button into a click, but not a script's Enter."""
        seen = self.states(
            model(),
            """boxes[0].focus();
            press('ArrowUp', 'ArrowDown', 'ArrowRight', 'ArrowDown'); look();
            press('ArrowDown', 'ArrowLeft', 'ArrowUp'); look();
            press('ArrowLeft', 'ArrowDown'); document.activeElement.click(); look();
            press('Escape', 'Escape'); look()""",
        )
        self.assertEqual([state["focus"] for state in seen], [COPY, MAIN, HEAVY, "all"])
        self.assertEqual([state["boxes"] for state in seen], [WHOLE, WHOLE, ZOOMED, WHOLE])
        self.assertIn(COPY, seen[0]["detail"])

    def test_the_arrow_keys_need_no_focus_events(self):
        """A window gets none until it is active, which a headless one is not always in time."""
        (seen,) = self.states(
            model(),
            """addEventListener('focusin', event => event.stopPropagation(), true);
            boxes[0].focus(); press('ArrowDown', 'ArrowRight', 'ArrowDown'); look()""",
        )
        self.assertEqual(seen["focus"], COPY)
        self.assertIn(COPY, seen["detail"])

    def test_libraries_can_be_hidden(self):
        hidden, shown = self.states(model(), "click('hide libraries'); look();" * 2)
        self.assertEqual(
            hidden["boxes"], WHOLE[:11] + [[row - 1, *rest] for row, *rest in WHOLE[12:]]
        )
        self.assertEqual(shown["boxes"], WHOLE)

    def test_it_shows_without_its_script(self):
        page = self.page(model().write(self.new_path()))
        page.write_text(page.read_text().replace("<script>", '<script type="text/plain">'))
        (seen,) = self.look_at(page, PROBE.replace("ACTIONS", "look()"))
        self.assertEqual(sorted(seen["boxes"]), WHOLE)

    def test_filters_apply(self):
        (seen,) = self.states(model(), "look()", "--range", "reset")
        self.assertEqual([box[3] for box in seen["boxes"]], ["all", "(no stack)", "reset", "fill"])

    def test_names_and_paths_stay_text(self):
        plan, quote = Schedule(), '" onfocus="alert(1)\' \udcff\n'
        stack = plan.stack((quote, 1, "</script><!--"), (MARKUP, 2, quote))
        plan.kernel("<img src=x>", 1000, 1010, 1020, stack=stack)
        whole, zoomed = self.states(plan, "look(); boxes[2].click(); look()")
        plain = quote[:-2] + "\ufffd?"
        self.assertEqual(
            [box[3] for box in whole["boxes"]],
            ["all", f"</script><!-- {plain}:1", f"{plain} script>:2", "<img src=x>"],
        )
        self.assertTrue(zoomed["detail"].endswith(f"{plain} {MARKUP}:2"), zoomed["detail"])

    def test_a_deep_stack_loses_its_middle(self):
        (seen,) = self.states(recursion(4096, 4096))
        lines = [f"descend a.py:{line}" for line in range(2, 4097)]
        self.assertEqual(
            [box[3] for box in seen["boxes"]],
            ["all", "main a.py:1", *lines[:95], "(frames left out)", *lines[-32:], "leaf"],
        )
        self.assertIn("outer 96 and its inner 32", seen["warnings"])
        (seen,) = self.states(recursion(128, 128))
        self.assertEqual((seen["rows"], seen.get("warnings")), (130, None))

    def test_a_huge_tree_keeps_its_widest_boxes(self):
        for function in ("f", "<&" * 500):
            plan = recursion(4096, 2, function)
            plan.kernel("wide", 90000, 90010, 99000, stack=plan.stack(("a.py", 7, "last")))
            (seen,) = self.states(plan)
            self.assertLessEqual(len(seen["boxes"]), 5000)
            self.assertIn([2, 82, 18, "wide"], seen["boxes"])
            self.assertIn(f"only the widest {len(seen['boxes'])} of", seen["warnings"])
            self.assertLess(self.path.stat().st_size, 2.5 * 10**6)

    def test_when_it_is_there(self):
        def text(plan, *options):
            return self.page(plan.write(self.new_path()), *options).read_text()

        self.assertIn("Estimated GPU time by call stack", text(sampled()))
        self.assertIn("Flame graph: no call stacks were recorded", text(training()))
        for page in (text(training()), text(model(), "--by", "gap"), text(model(), "--from", "9s")):
            self.assertNotIn('id="flames"', page)
