#include "base/model.h"

const char *evt_kind_name(unsigned kind)
{
    static const char *const names[EVT_KIND_COUNT] = {
        "unknown", "kernel",     "memcpy", "memset",       "prefetch", "hostfunc", "graph",
        "discard", "decompress", "sync",   "range",        "operator", "mark",     "step",
        "call",    "alloc",      "free",   "graph_memory", "overhead", "pause",
    };

    return names[kind < EVT_KIND_COUNT ? kind : EVT_KIND_NONE];
}

const char *evt_memory_name(unsigned memory)
{
    static const char *const names[EVT_MEMORY_COUNT] = {
        "Unknown", "Pageable", "Pinned", "Device", "Array", "Managed",
    };

    return names[memory < EVT_MEMORY_COUNT ? memory : EVT_MEMORY_UNKNOWN];
}
