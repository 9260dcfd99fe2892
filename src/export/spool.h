/* Sorts bytes into bins on disk, for formats that want together what a timeline gives mixed, and
 * want its length first. */
#ifndef EVT_EXPORT_SPOOL_H
#define EVT_EXPORT_SPOOL_H

#include "export/export.h"

struct evt_spool;
struct evt_bin;

/* Failures go to `export`. */
struct evt_spool *evt_spool_new(struct evt_export *export);
void evt_spool_free(struct evt_spool *spool);

/* It belongs to the spool. */
struct evt_bin *evt_bin_new(struct evt_spool *spool);

/* Moves the bytes into the bin, leaving `bytes` empty. */
void evt_bin_take(struct evt_bin *bin, GString *bytes);

int64_t evt_bin_size(const struct evt_bin *bin);
void evt_bin_write(const struct evt_bin *bin, FILE *out);

/* For bins that each hold one protobuf message: their size as a repeated field, and that field. */
int64_t evt_bins_size(const GPtrArray *bins, unsigned field);
void evt_bins_write(const GPtrArray *bins, unsigned field, FILE *out);

#endif
