/* The report of what changed between two recordings. */
#ifndef EVT_REPORT_DIFF_H
#define EVT_REPORT_DIFF_H

#include "analysis/compare.h"
#include "report/report.h"

/* It has its table, for evt_report_check(), but no rows yet. */
struct evt_report *evt_diff_report_new(const struct evt_layout *layout);

/* `limit` is the growth, as a fraction, that fails a job; NAN for none. Rows that did not change
 * are left out unless `all`. Returns whether anything grew past the limit. */
bool evt_diff_report_fill(struct evt_report *report, const struct evt_comparison *comparison,
                          double limit, bool all);

#endif
