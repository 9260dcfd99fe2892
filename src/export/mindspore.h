/* The parts of a MindSpore folder. Each writes the files of the export's one process. */
#ifndef EVT_EXPORT_MINDSPORE_H
#define EVT_EXPORT_MINDSPORE_H

#include "export/export.h"

/* Keeps the tally, which the others read. */
void evt_mindspore_operators(struct evt_export *export);

void evt_mindspore_steps(struct evt_export *export);
void evt_mindspore_memory(struct evt_export *export);
void evt_mindspore_lifetimes(struct evt_export *export);

/* The innermost operator around the item, or else the innermost range, or else "". */
const char *evt_mindspore_owner(const struct evt_item *item);

/* Microseconds since 1970 with three decimals, which a double cannot hold. */
void evt_mindspore_time(FILE *out, const struct evt_export *export, int64_t ns);

#endif
