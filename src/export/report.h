/* The earlier names of what report/print.h and export/text.h declare. */
#ifndef EVT_EXPORT_REPORT_H
#define EVT_EXPORT_REPORT_H

#include "export/text.h"
#include "report/print.h"

struct evt_table_style {
    size_t width;
    guint top;
};

static inline void evt_report_table(FILE *out, const struct evt_summary *summary,
                                    struct evt_table_style style)
{
    evt_print_summary(out, summary, style.width);
}

#define evt_report_warnings evt_put_lines

#endif
