/* What the whole recording shares: whether it runs, and what it left out. */
#ifndef EVT_CORE_STATE_H
#define EVT_CORE_STATE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum evt_mode {
    EVT_MODE_OFF,    /* not started, or in a forked child: every call is ignored */
    EVT_MODE_PAUSED, /* lifetimes are watched */
    EVT_MODE_RECORDING,
    EVT_MODE_CLOSED, /* the process is exiting: late work is counted as dropped */
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): keeps cache lines apart
struct evt_state {
    /* Read on every launch, and rarely written. */
    atomic_int mode;
    atomic_bool abandoned;
    atomic_uint order_epoch;  /* rises when any stream may have been held back unseen */
    atomic_uint unload_epoch; /* rises when function handles may have died */
    atomic_int captures;      /* begun and not yet ended */
    /* Written on launches, so on a cache line of their own. */
    _Alignas(64) _Atomic int64_t correlation;
    _Atomic int64_t dropped;
    _Atomic int64_t filtered;
    _Atomic int64_t captured;
};

extern struct evt_state evt_state;

static inline enum evt_mode evt_mode(void)
{
    return (enum evt_mode)atomic_load_explicit(&evt_state.mode, memory_order_acquire);
}

/* Each does nothing unless the recording is in the opposite state. */
void evt_state_pause(void);
void evt_state_resume(void);

/* Pauses for good. Lifetimes are still watched, for the events that are already out. */
void evt_state_abandon(void);

#endif
