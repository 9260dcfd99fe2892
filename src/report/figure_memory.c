#include "report/figures.h"
#include "report/svg.h"

enum {
    HEIGHT = 110,
    COLUMN_WIDTH = 2,
    COLUMNS = EVT_SVG_PLOT / COLUMN_WIDTH,
};

/* Below this share of the capacity, a curve that is drawn against it is too flat to read. */
#define NEAR_CAPACITY 0.25

void evt_draw_curve(GString *page, const char *title, const struct evt_curve *curve,
                    int64_t from_ns, int64_t to_ns, double capacity)
{
    double peaks[COLUMNS], top = 1;

    evt_curve_sample(curve, from_ns, to_ns, peaks, COLUMNS);
    for (int i = 0; i < COLUMNS; i++)
        top = MAX(top, peaks[i]);

    bool with_capacity = top >= NEAR_CAPACITY * capacity;

    if (with_capacity)
        top = MAX(top, capacity);
    evt_svg_begin(page, "memory", title, HEIGHT);
    evt_svg_scale(page, HEIGHT, top, evt_size);
    g_string_append_printf(page, "<path class=\"bytes\" d=\"M0 %d", HEIGHT);
    for (int i = 0; i < COLUMNS; i++)
        if (i == 0 || peaks[i] != peaks[i - 1])
            g_string_append_printf(page, "H%dV%.1f", i * COLUMN_WIDTH,
                                   HEIGHT - HEIGHT * peaks[i] / top);
    g_string_append_printf(page, "H%dV%dz\"/>\n", EVT_SVG_PLOT, HEIGHT);
    if (with_capacity)
        g_string_append_printf(page, "<path class=\"capacity\" d=\"M0 %.1fh%d\"/>\n",
                               HEIGHT - HEIGHT * capacity / top, EVT_SVG_PLOT);
    evt_svg_time_axis(page, HEIGHT, (double)from_ns, (double)to_ns);
    evt_svg_end(page, NULL);
}
