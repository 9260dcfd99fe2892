/* What `report` and `diff` share: their filters, and how they print. */
#ifndef EVT_TOOLS_READING_H
#define EVT_TOOLS_READING_H

#include "analysis/scan.h"
#include "command.h"
#include "report/report.h"

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_HTML
};

/* Starts out zeroed. */
struct reading {
    /* As the user gave them. */
    struct {
        char *format, *path, *top, *sort, *table;
        char *from, *to, *steps, *device, *range;
        char *communication, *step_kernel, *input_range;
        gboolean reverse, full_names, mangled;
    } given;
    enum format format;
    struct evt_layout layout;
    struct evt_query query; /* without a recording */
    regex_t patterns[2];
};

/* Like parse_options(), with the shared options after `own`. Call reading_clear() in any case. */
bool reading_parse(struct reading *reading, char ***argv, const char *operands, const char *summary,
                   const GOptionEntry *own);
void reading_clear(struct reading *reading);

/* Only a page shows more than the first report. What the format has no place for goes to stderr. */
void reading_print(const struct reading *reading, FILE *file, const GPtrArray *reports,
                   const struct evt_recording *recording);

#endif
