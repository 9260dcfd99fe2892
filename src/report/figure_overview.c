/* Where the GPU's time went, and a lane for each stream that shows when it was busy. */
#include <inttypes.h>

#include "report/figures.h"
#include "report/say.h"
#include "report/svg.h"

enum {
    MOST_LANES = 256,
    LANES_SHOWN = 32,
    MOST_STRETCHES = 4096,
    LANE_HEIGHT = 20,
    BAR_HEIGHT = 16,
    LEAST_HEIGHT = 4,
    LEAST_ZOOM = 4,
    CLASSES = 3, /* the busy parts, which index the arrays below */
};
G_STATIC_ASSERT(EVT_PARTS_BUSY == (1 << CLASSES) - 1);

/* Operations that lie too close together to be told apart. */
struct stretch {
    int64_t start_ns;
    int64_t end_ns;
    float busy_ns[CLASSES];
    float operations;
};

struct window {
    int64_t from_ns;
    int64_t to_ns;
};

struct lane {
    const struct evt_trace *trace;
    uint32_t stream;
    int64_t device;
    double busy_ns;
    GArray *stretches;
    int64_t longest_ns; /* to which a stretch may grow */
};

struct overview {
    GPtrArray *lanes;
    const struct evt_trace *trace;
    GHashTable *by_stream; /* of that trace */
    bool has_others;
    struct window whole;
};

static void free_lane(void *lane)
{
    g_array_unref(((struct lane *)lane)->stretches);
    g_free(lane);
}

static void *begin(G_GNUC_UNUSED struct evt_report *report,
                   G_GNUC_UNUSED const struct evt_query *query)
{
    struct overview *overview = g_new0(struct overview, 1);

    overview->lanes = g_ptr_array_new_with_free_func(free_lane);
    overview->by_stream = g_hash_table_new(NULL, NULL);
    overview->whole = (struct window){INT64_MAX, INT64_MIN};
    return overview;
}

/* NULL if there are too many. */
static struct lane *lane_of(struct overview *overview, const struct evt_item *item)
{
    if (overview->trace != item->trace)
        g_hash_table_remove_all(overview->by_stream);
    overview->trace = item->trace;

    void *key = GUINT_TO_POINTER(item->op.stream);
    struct lane *lane = g_hash_table_lookup(overview->by_stream, key);

    if (!lane && overview->lanes->len < MOST_LANES) {
        lane = g_new(struct lane, 1);
        *lane = (struct lane){item->trace,
                              item->op.stream,
                              item->device,
                              0,
                              g_array_new(FALSE, FALSE, sizeof(struct stretch)),
                              0};
        g_ptr_array_add(overview->lanes, lane);
        g_hash_table_insert(overview->by_stream, key, lane);
    }
    overview->has_others |= !lane;
    return lane;
}

static void append(struct lane *lane, const struct stretch *next)
{
    GArray *all = lane->stretches;
    struct stretch *last = all->len ? &g_array_index(all, struct stretch, all->len - 1) : NULL;

    if (!last || next->end_ns - last->start_ns > lane->longest_ns) {
        g_array_append_vals(all, next, 1);
        return;
    }
    last->operations += next->operations;
    last->end_ns = MAX(last->end_ns, next->end_ns);
    for (int i = 0; i < CLASSES; i++)
        last->busy_ns[i] += next->busy_ns[i];
}

static void coarsen(struct lane *lane)
{
    g_autoptr(GArray) old = lane->stretches;
    const struct stretch *first = &g_array_index(old, struct stretch, 0);
    int64_t span_ns = first[old->len - 1].end_ns - first->start_ns;

    lane->longest_ns = MAX(span_ns / (MOST_STRETCHES / 3), lane->longest_ns + 1);
    lane->stretches = g_array_new(FALSE, FALSE, sizeof *first);
    for (guint i = 0; i < old->len; i++)
        append(lane, &first[i]);
}

static void visit(const struct evt_visit *visit, void *state)
{
    const struct evt_item *item = visit->item;
    struct overview *overview = state;
    unsigned kind = item->op.kind;

    if (!visit->chosen || evt_kind_is_host(kind) || !evt_op_has_duration(&item->op))
        return;

    struct lane *lane = lane_of(overview, item);
    struct stretch next = {item->start_ns, item->start_ns + item->duration_ns, {0}, 1};

    overview->whole.from_ns = MIN(overview->whole.from_ns, next.start_ns);
    overview->whole.to_ns = MAX(overview->whole.to_ns, next.end_ns);
    if (!lane)
        return;
    next.busy_ns[visit->device_time.communicates                      ? EVT_PART_COMMUNICATION
                 : kind == EVT_KIND_MEMCPY || kind == EVT_KIND_MEMSET ? EVT_PART_COPY
                                                                      : EVT_PART_COMPUTE] =
        (float)item->duration_ns;
    lane->busy_ns += (double)item->duration_ns;
    if (lane->stretches->len >= MOST_STRETCHES)
        coarsen(lane);
    append(lane, &next);
}

static double column_ns(struct window window)
{
    return (double)MAX(window.to_ns - window.from_ns, 1) / EVT_SVG_PLOT;
}

static double column_at(struct window window, int64_t time_ns)
{
    return (double)(time_ns - window.from_ns) / column_ns(window);
}

/* Adds the share of each column's time that the stretch keeps busy. */
static void spread(struct window window, const struct stretch *stretch, double shares[][CLASSES])
{
    double from = column_at(window, stretch->start_ns), to = column_at(window, stretch->end_ns);

    for (int x = (int)CLAMP(from, 0, EVT_SVG_PLOT); x < EVT_SVG_PLOT && x < to && to > from; x++) {
        double part = (fmin(to, x + 1) - fmax(from, x)) / (to - from);

        for (int i = 0; i < CLASSES; i++)
            shares[x][i] += part * stretch->busy_ns[i] / column_ns(window);
    }
}

/* A column is as high as it is busy, and any work at all shows. */
static void draw_columns(GString *page, double shares[][CLASSES], int bottom,
                         struct evt_breakdown *shown)
{
    int filled[EVT_SVG_PLOT] = {0};

    for (int i = 0; i < CLASSES; i++) {
        g_string_append_printf(page, "<path class=\"%s\" d=\"", evt_part_names[i].key);
        for (int x = 0, start = 0, last_base = 0, last_height = 0; x <= EVT_SVG_PLOT; x++) {
            double share = x < EVT_SVG_PLOT ? MIN(shares[x][i], 1) : 0;
            int base = x < EVT_SVG_PLOT ? filled[x] : 0;
            int height =
                share > 0 ? (int)CLAMP(round(share * BAR_HEIGHT), LEAST_HEIGHT, BAR_HEIGHT) : 0;

            height = MIN(height, BAR_HEIGHT + 2 - base);
            if (x < EVT_SVG_PLOT)
                filled[x] += height;
            if (base == last_base && height == last_height)
                continue;
            if (last_height)
                g_string_append_printf(page, "M%d %dv-%dH%dv%dz", start, bottom - last_base,
                                       last_height, x, last_height);
            shown->parts[i] += height;
            start = x;
            last_base = base;
            last_height = height;
        }
        g_string_append(page, "\"/>\n");
    }
}

static char *label_of(const struct lane *lane, const struct evt_summary *summary)
{
    const struct evt_process_info *process = &lane->trace->process;
    const struct evt_stream_info *info =
        evt_trace_find(lane->trace, EVT_RECORD_STREAM, lane->stream);
    GString *text = g_string_new(NULL);

    if (summary->processes->len > 1)
        g_string_printf(text, "%s %" PRId64 " ", process->rank >= 0 ? "rank" : "pid",
                        process->rank >= 0 ? process->rank : process->pid);
    g_string_append_printf(text, "GPU %" PRId64 " ", lane->device);
    if (info && *info->name)
        g_string_append(text, info->name);
    else
        g_string_append_printf(text, "stream %u", lane->stream);
    return g_string_free(text, FALSE);
}

static void draw_lane(GString *page, const struct lane *lane, struct window window, guint index,
                      const char *label, struct evt_breakdown *shown)
{
    double shares[EVT_SVG_PLOT][CLASSES] = {{0}};
    int top = (int)index * LANE_HEIGHT + LANE_HEIGHT - BAR_HEIGHT;

    for (guint i = 0; i < lane->stretches->len; i++)
        spread(window, &g_array_index(lane->stretches, struct stretch, i), shares);
    evt_svg_label(page, top + BAR_HEIGHT / 2.0, label);
    g_string_append_printf(page, "<rect class=\"lane\" y=\"%d\" width=\"%d\" height=\"%d\"/>\n",
                           top, EVT_SVG_PLOT, BAR_HEIGHT);
    draw_columns(page, shares, top + BAR_HEIGHT, shown);
}

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = *(void *const *)left, *b = *(void *const *)right;

    return (a->busy_ns < b->busy_ns) - (a->busy_ns > b->busy_ns);
}

static void draw_lanes(GString *page, const struct overview *overview, struct window window,
                       const char *caption, const struct evt_summary *summary)
{
    guint count = MIN(overview->lanes->len, LANES_SHOWN);
    struct evt_breakdown shown = {0};

    evt_svg_begin(page, "streams", caption, (int)count * LANE_HEIGHT);
    for (guint i = 0; i < count; i++) {
        g_autofree char *label = label_of(overview->lanes->pdata[i], summary);

        draw_lane(page, overview->lanes->pdata[i], window, i, label, &shown);
    }
    evt_svg_time_axis(page, (int)count * LANE_HEIGHT, (double)window.from_ns, (double)window.to_ns);
    evt_svg_end(page, &shown);
}

/* From the end of the first third of the operations, which start-up can spread over most of a run.
 */
static struct window late_part(const struct overview *overview)
{
    struct window whole = overview->whole;
    double counts[EVT_SVG_PLOT] = {0}, left = 0;
    int column = 0;

    for (guint i = 0; i < overview->lanes->len; i++) {
        const GArray *stretches = ((struct lane *)overview->lanes->pdata[i])->stretches;

        for (guint j = 0; j < stretches->len; j++) {
            const struct stretch *stretch = &g_array_index(stretches, struct stretch, j);
            double x = column_at(whole, stretch->start_ns);

            counts[(int)MIN(x, EVT_SVG_PLOT - 1)] += stretch->operations;
            left += stretch->operations / 3;
        }
    }
    while (column < EVT_SVG_PLOT - 1 && (left -= counts[column]) > 0)
        column++;
    return (struct window){whole.from_ns + (int64_t)(column * column_ns(whole)), whole.to_ns};
}

static void draw_streams(GString *page, struct overview *overview,
                         const struct evt_summary *summary)
{
    bool is_cut = overview->has_others || overview->lanes->len > LANES_SHOWN;
    g_autofree char *caption = g_strconcat(
        is_cut ? "When the busiest streams were busy" : "When each stream was busy",
        evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED) ? ", in the timed operations" : "",
        "; 'evtrace export' gives Perfetto the detail", NULL);
    struct window late = late_part(overview);

    if (is_cut)
        g_ptr_array_sort(overview->lanes, compare_lanes);
    draw_lanes(page, overview, overview->whole, caption, summary);
    if (column_ns(late) * LEAST_ZOOM < column_ns(overview->whole))
        draw_lanes(page, overview, late, "The end of that, which has two thirds of the operations",
                   summary);
}

static void draw_parts(GString *page, int row, const char *label, const struct evt_breakdown *time)
{
    double x = 0;

    evt_svg_label(page, row * LANE_HEIGHT + BAR_HEIGHT / 2.0, label);
    for (int i = 0; i < EVT_PART_COUNT; i++) {
        double share = time->parts[i] / evt_elapsed(time);

        if (!evt_part_in(i, EVT_PARTS_ELAPSED) || !(share > 0))
            continue;
        g_string_append_printf(page,
                               "<rect class=\"%s\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" "
                               "height=\"%d\"><title>%s: %s (%s)</title></rect>\n",
                               evt_part_names[i].key, x, row * LANE_HEIGHT, share * EVT_SVG_PLOT,
                               BAR_HEIGHT, evt_part_names[i].words,
                               evt_duration(time->parts[i]).text, evt_percent(share).text);
        x += share * EVT_SVG_PLOT;
    }
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct overview *overview = state;

    if (overview->lanes->len) {
        struct evt_breakdown steady = evt_phase_likely_time(&summary->steady);
        struct evt_breakdown whole = evt_phase_likely_time(&summary->whole);

        evt_svg_begin(report->figures, "parts",
                      summary->whole.skipped ? "Where the GPU's time went, by estimate"
                                             : "Where the GPU's time went",
                      2 * LANE_HEIGHT - EVT_SVG_AXIS);
        draw_parts(report->figures, 0, "past start-up", &steady);
        draw_parts(report->figures, 1, "whole run", &whole);
        evt_svg_end(report->figures, &whole);
        draw_streams(report->figures, overview, summary);
    }
    g_hash_table_unref(overview->by_stream);
    g_ptr_array_unref(overview->lanes);
}

const struct evt_view evt_overview_figure = {
    .name = "overview-figure", .begin = begin, .visit = visit, .end = end};
