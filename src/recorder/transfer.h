/* Reads the size and the kinds of memory out of any copy, memset, prefetch or the like. */
#ifndef EVT_RECORDER_TRANSFER_H
#define EVT_RECORDER_TRANSFER_H

#include "driver/calls.h"

/* Sets the bytes, source, destination and flags of `op`. A batch is one operation, and a kind of
 * memory that differs among its members is unknown. */
void evt_transfer_describe(const struct evt_args *args, struct evt_op *op);

#endif
