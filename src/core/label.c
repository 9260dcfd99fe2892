#include "core/label.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum {
    LONGEST_NAME = 4096
};

struct evt_label *evt_label_new(struct evt_label *parent, const char *name)
{
    static _Atomic int64_t last_id;
    size_t length = strnlen(name, LONGEST_NAME);
    struct evt_label *label = malloc(sizeof *label + length + 1);

    if (!label)
        return NULL;
    *(char *)mempcpy(label->name, name, length) = '\0';
    label->info = (struct evt_label_info){++last_id, parent ? parent->info.id : 0, EVT_KIND_RANGE,
                                          label->name, ""};
    label->parent = parent;
    label->opened_ns = evt_now();
    label->depth = parent ? parent->depth + 1 : 1;
    atomic_init(&label->references, 1);
    return label;
}

struct evt_label *evt_label_ref(struct evt_label *label)
{
    if (label)
        atomic_fetch_add_explicit(&label->references, 1, memory_order_relaxed);
    return label;
}

void evt_label_unref(struct evt_label *label)
{
    while (label && atomic_fetch_sub(&label->references, 1) == 1) {
        struct evt_label *parent = label->parent;

        free(label);
        label = parent;
    }
}
