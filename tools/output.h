/* An output file that appears whole or not at all, and never in place of a trace. */
#ifndef EVT_TOOLS_OUTPUT_H
#define EVT_TOOLS_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

struct output {
    FILE *file;
    const char *path;
    char *target;    /* `path` with its links resolved */
    char *temporary; /* NULL when writing directly */
};

/* NULL and "-" mean stdout. Both return false after a complaint. */
bool output_open(struct output *output, const char *path);
bool output_close(struct output *output);

/* In place of output_close(), where nothing was written. */
void output_discard(struct output *output);

#endif
