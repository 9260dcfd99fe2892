/* What operations and flags are called. */
#ifndef EVT_ANALYSIS_NAMES_H
#define EVT_ANALYSIS_NAMES_H

#include "trace/reader.h"

/* "HtoD" and the like; a static string. */
const char *evt_copy_direction(const struct evt_op *op);

/* For any GPU operation but a kernel: "Memcpy HtoD (Pinned -> Device)". Free it with g_free(). */
char *evt_operation_name(const struct evt_op *op);

/* Appends the flags' names, separated by '|'. */
void evt_append_flags(GString *text, uint32_t flags);

/* Appends the ranges' names, outermost first, separated by '/'. */
void evt_append_ranges(GString *text, const struct evt_range *range);

#endif
