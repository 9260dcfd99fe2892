/* Reports as one HTML page that loads nothing. */
#ifndef EVT_REPORT_PAGE_H
#define EVT_REPORT_PAGE_H

#include <stdio.h>

#include "report/view.h"

enum {
    EVT_PAGE_ROWS = 100 /* of a table, by default */
};

/* What a page shows, until a NULL: with `only`, that view after the summary. g_free() the list. */
const struct evt_view **evt_page_views(const struct evt_view *only);

/* A report without a title lends its figures to the one before it. `recording` may be NULL. */
void evt_print_page(FILE *out, const GPtrArray *reports, const struct evt_recording *recording,
                    bool full_names);

#endif
