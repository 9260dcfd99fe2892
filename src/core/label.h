/* An open annotation range. Immutable and reference-counted, so that operations can carry it to
 * the collector after the range has closed, and unique names do not pile up. */
#ifndef EVT_CORE_LABEL_H
#define EVT_CORE_LABEL_H

#include <stdatomic.h>

#include "base/model.h"

struct evt_label {
    struct evt_label_info info;
    struct evt_label *parent; /* holds a reference */
    int64_t opened_ns;
    unsigned depth; /* 1 for an outermost range */
    atomic_int references;
    char name[];
};

/* Takes over the caller's reference to `parent`, unless it returns NULL for want of memory. */
struct evt_label *evt_label_new(struct evt_label *parent, const char *name);

/* Both accept NULL. */
struct evt_label *evt_label_ref(struct evt_label *label);
void evt_label_unref(struct evt_label *label);

#endif
