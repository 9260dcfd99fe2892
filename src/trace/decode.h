/* Takes the records of a segment apart. Safe on any bytes. */
#ifndef EVT_TRACE_DECODE_H
#define EVT_TRACE_DECODE_H

#include <glib.h>

#include "trace/format.h"

struct evt_cursor {
    const uint8_t *at;
    const uint8_t *end;
};

/* Steps over one record, giving its kind and its fields. False at the end of the records; the
 * cursor then stands short of its end if they were malformed. */
bool evt_decode_record(struct evt_cursor *records, uint64_t *kind, struct evt_cursor *fields);

/* Fields that the record lacks become 0 or "", and fields that it has in excess are ignored.
 * Strings are made valid UTF-8 and belong to `strings`. */
void evt_decode_description(struct evt_cursor fields, enum evt_record record, GStringChunk *strings,
                            union evt_description *description);

/* False for an operation of an unknown kind or with impossible times. */
bool evt_decode_op(struct evt_cursor fields, struct evt_deltas *deltas, struct evt_op *op);

/* Whether sums and differences of a few such times stay within 64 bits: 18 years either way. */
static inline bool evt_time_is_sane(int64_t ns)
{
    return ns > -(INT64_C(1) << 59) && ns < INT64_C(1) << 59;
}

#endif
