/* Opens and shuts the window for --delay, --duration and `evtrace start|stop`. It has a thread of
 * its own, since reading the control file can stall. */
#ifndef EVT_SESSION_TIMER_H
#define EVT_SESSION_TIMER_H

#include "base/options.h"

struct evt_timer;

/* Sets the holds as they stand now. `origin_ns` is when --delay began, and `control` a path or
 * NULL. Returns NULL if there is nothing to do, or after a warning. */
struct evt_timer *evt_timer_start(const struct evt_choices *choices, int64_t origin_ns,
                                  const char *control);

/* No hold changes after this. Accepts NULL. */
void evt_timer_cancel(struct evt_timer *timer);

#endif
