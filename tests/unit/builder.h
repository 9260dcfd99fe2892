/* Writes made-up traces. */
#ifndef TESTS_BUILDER_H
#define TESTS_BUILDER_H

#include "trace/segment.h"
#include "trace/trace.h"

struct builder {
    GByteArray *bytes;
    struct evt_segment segment;
    uint64_t sequence;
};

struct builder builder_new(void);
void builder_flush(struct builder *builder, bool last);

/* Opens the first `length` bytes as a trace, or returns NULL. */
struct evt_trace *open_bytes(const GByteArray *bytes, size_t length, GError **error);

#endif
