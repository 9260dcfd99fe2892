/* A bar for each step, or for each run of steps, divided by where its time went. */
#include "analysis/steps.h"
#include "report/figures.h"
#include "report/say.h"
#include "report/svg.h"

enum {
    HEIGHT = 170,
    MOST_BARS = 200,
    TICKS = 6,
};

struct bar {
    uint32_t first_step;
    double steps;
    struct evt_breakdown time;
};

/* Of the first process and device that has steps; the table has the others. */
struct chart {
    struct evt_steps *finder;
    const struct evt_trace *trace;
    int64_t device;
    bool has_others;
    struct bar bars[MOST_BARS];
    int count;
    double steps_per_bar;
};

static void halve(struct chart *chart)
{
    for (int i = 0; i < MOST_BARS; i += 2) {
        chart->bars[i].steps += chart->bars[i + 1].steps;
        evt_breakdown_add(&chart->bars[i].time, &chart->bars[i + 1].time);
        chart->bars[i / 2] = chart->bars[i];
    }
    chart->count /= 2;
    chart->steps_per_bar *= 2;
}

static void add_step(const struct evt_step *step, void *state)
{
    struct chart *chart = state;

    if (isnan(step->duration_ns))
        return;
    if (!chart->count) {
        chart->trace = step->trace;
        chart->device = step->device;
    } else if (step->trace != chart->trace || step->device != chart->device) {
        chart->has_others = true;
        return;
    }
    if (!chart->count || chart->bars[chart->count - 1].steps == chart->steps_per_bar) {
        if (chart->count == MOST_BARS)
            halve(chart);
        chart->bars[chart->count++] = (struct bar){.first_step = step->number};
    }
    chart->bars[chart->count - 1].steps++;
    evt_breakdown_add(&chart->bars[chart->count - 1].time, &step->time);
    /* The picture has no part for it, and a bar must be as tall as its step is long. */
    chart->bars[chart->count - 1].time.parts[EVT_PART_COMPUTE] += step->outside_ns;
}

static void *begin(G_GNUC_UNUSED struct evt_report *report, const struct evt_query *query)
{
    struct chart *chart = g_new0(struct chart, 1);

    chart->finder = evt_steps_new(query, add_step, chart);
    chart->steps_per_bar = 1;
    return chart;
}

static void visit(const struct evt_visit *visit, void *state)
{
    evt_steps_add(((struct chart *)state)->finder, visit);
}

static double mean_of(const struct bar *bar)
{
    return evt_elapsed(&bar->time) / bar->steps;
}

/* A few slow steps, such as the first, must not flatten the rest: those are cut off. */
static double top_of(const struct chart *chart)
{
    struct evt_stats means = {0};

    for (int i = 0; i < chart->count; i++)
        evt_stats_add_value(&means, (int64_t)CLAMP(mean_of(&chart->bars[i]), 1, 1e18));
    evt_stats_finish(&means);
    return MIN(means.max, 4 * means.median);
}

static void draw_bar(GString *page, const struct bar *bar, double x, double width, double top)
{
    double y = HEIGHT;

    g_string_append_printf(page, "<g><title>step %u: %s</title>", bar->first_step,
                           evt_duration(mean_of(bar)).text);
    for (int i = 0; i < EVT_PART_COUNT; i++) {
        double height = MIN(HEIGHT * bar->time.parts[i] / bar->steps / top, y);

        if (!evt_part_in(i, EVT_PARTS_ELAPSED) || height < 0.05)
            continue;
        y -= height;
        g_string_append_printf(
            page, "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>",
            evt_part_names[i].key, x + width * 0.1, y, width * 0.8, height);
    }
    if (mean_of(bar) > top + 1)
        g_string_append_printf(page, "<path class=\"cut\" d=\"M%.1f -2l4 -7l4 7z\"/>",
                               x + width / 2 - 4);
    g_string_append(page, "</g>\n");
}

static void draw(GString *page, const struct chart *chart)
{
    g_autoptr(GString) caption = g_string_new("Where each step's time goes");
    double top = top_of(chart), width = (double)EVT_SVG_PLOT / chart->count;
    struct evt_breakdown sum = {0};

    if (chart->has_others)
        g_string_append_printf(caption, ", on GPU %" G_GINT64_FORMAT " of pid %" G_GINT64_FORMAT,
                               chart->device, chart->trace->process.pid);
    if (chart->steps_per_bar > 1)
        g_string_append_printf(caption, "; a bar is the mean of %.0f steps", chart->steps_per_bar);
    evt_svg_begin(page, "steps", caption->str, HEIGHT);
    evt_svg_scale(page, HEIGHT, top, evt_duration);
    for (int i = 0; i < chart->count; i++) {
        draw_bar(page, &chart->bars[i], i * width, width, top);
        evt_breakdown_add(&sum, &chart->bars[i].time);
        if (i % (chart->count / TICKS + 1) == 0)
            evt_svg_tick(page, HEIGHT, (i + 0.5) / chart->count,
                         evt_number_words(EVT_INDEX, chart->bars[i].first_step).text);
    }
    evt_svg_end(page, &sum);
}

static void end(void *state, struct evt_report *report,
                G_GNUC_UNUSED const struct evt_summary *summary)
{
    g_autofree struct chart *chart = state;

    evt_steps_finish(chart->finder);
    if (chart->count)
        draw(report->figures, chart);
}

const struct evt_view evt_steps_figure = {
    .name = "step-figure", .begin = begin, .visit = visit, .end = end, .needs_steps = true};
