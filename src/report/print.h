/* A report as text for people, or as CSV or JSON for programs. */
#ifndef EVT_REPORT_PRINT_H
#define EVT_REPORT_PRINT_H

#include <stdio.h>

#include "analysis/summary.h"
#include "report/report.h"

/* Tables fit `width`, by shorter names and then fewer columns; 0 keeps everything. */
void evt_print_text(FILE *out, const struct evt_report *report, size_t width);

/* The default report. */
void evt_print_summary(FILE *out, const struct evt_summary *summary, size_t width);

/* Only its first table. */
void evt_print_csv(FILE *out, const struct evt_report *report);
void evt_print_json(FILE *out, const struct evt_report *report);

#endif
