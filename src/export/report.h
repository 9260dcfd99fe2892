/* A summary as a table for people, or as CSV or JSON for programs. */
#ifndef EVT_EXPORT_REPORT_H
#define EVT_EXPORT_REPORT_H

#include <stdio.h>

#include "analysis/summary.h"

struct evt_table_style {
    size_t width; /* names are shortened to fit; 0 keeps them whole */
    guint top;    /* rows for each section; 0 shows all */
};

void evt_report_table(FILE *out, const struct evt_summary *summary, struct evt_table_style style);
void evt_report_csv(FILE *out, const struct evt_summary *summary, guint top);
void evt_report_json(FILE *out, const struct evt_summary *summary, guint top);

/* One line for each, after `prefix`. */
void evt_report_warnings(FILE *out, const char *prefix, const GPtrArray *warnings);

#endif
