/* evtrace's own kernels in one context, and their memory.
 *
 * Loading a module waits for every kernel of its context, and makes all later launches wait too. So
 * this one is loaded only while the context is idle, and is kept from one session to the next. It
 * is never unloaded, since that waits as well. */
#ifndef EVT_MARKS_OWN_KERNELS_H
#define EVT_MARKS_OWN_KERNELS_H

#include <stdatomic.h>

#include "marks/stamp_pool.h"

enum {
    EVT_SPIN_THREADS = 16,
    EVT_SPIN_STRIDE = 4352, /* bytes between the results of two threads of the spinning kernel */
    EVT_GATE_WORDS = 256,
    /* A kernel also runs before its first look at the timer and after its last. Measured against
     * the activity API, which is the only way to see it. */
    EVT_KERNEL_EDGES_NS = 600,
};

struct evt_pinned_words {
    _Atomic uint64_t gates[EVT_GATE_WORDS];
    uint64_t clock_stamp;
    uint64_t cells[];
};

/* Reference-counted. */
struct evt_own_kernels {
    CUfunction spin; /* (ns, out): each thread stores how long it spun */
    CUfunction stamp;
    CUfunction gate;
    CUfunction dependent_stamp;    /* NULL before compute capability 9.0 */
    struct evt_stamp_pool *stamps; /* likewise */
    CUdeviceptr spin_results;
    struct evt_pinned_words *pinned;
    _Atomic uint64_t last_ticket;
    unsigned long long context_id; /* 0 if the driver is too old to tell */
};

/* Both give a reference for `context`, which is current. Finding gives NULL unless an earlier
 * session loaded them; loading gives NULL and sets `*error` if the driver refuses. */
struct evt_own_kernels *evt_own_kernels_find(CUcontext context);
struct evt_own_kernels *evt_own_kernels_load(CUcontext context, bool has_dependent_launch,
                                             CUresult *error);

/* Accepts NULL. Makes no driver call. */
void evt_own_kernels_unref(struct evt_own_kernels *kernels);

/* If that error of loading them means that PTX cannot be compiled here, a static string that says
 * why; else NULL. */
const char *evt_own_kernels_jit_trouble(CUresult error);

/* The launches need the context current.
 *
 * A plain stamp starts when the work before it has ended, like any kernel, and meanwhile holds its
 * stream's hardware channel. A dependent stamp behind a kernel waits on a multiprocessor instead.
 * It lets the next dependent launch start at once, and ends only after the kernel before it, so a
 * chain of the program's dependent launches keeps its order. */
CUresult evt_launch_stamp(const struct evt_own_kernels *kernels, CUstream stream, CUdeviceptr to,
                          bool is_dependent);

/* The same for a dependent stamp of another module. */
CUresult evt_launch_dependent(CUfunction stamp, CUstream stream, CUdeviceptr to);

/* A gate is a kernel that holds its stream until the host opens it, so that what is launched
 * meanwhile runs back to back. It gives up after 100 us, so it cannot hang a program. On leaving it
 * writes a stamp, unless `stamp_to` is 0. Sets `*ticket` to what opens it. */
CUresult evt_launch_gate(struct evt_own_kernels *kernels, CUstream stream, CUdeviceptr stamp_to,
                         uint64_t *ticket);
void evt_open_gate(struct evt_own_kernels *kernels, uint64_t ticket);

#endif
