/* The CUPTI hook: driver-API callbacks, and nothing of the activity API. */
#ifndef EVT_HOOKS_CUPTI_H
#define EVT_HOOKS_CUPTI_H

#include <stdbool.h>

/* Subscribes for the rest of the process's life. With `need_every_call`, a libcupti that is older
 * than the driver is refused; without, it gets a warning. `look_up` works like dlsym().
 * `*detail` says which library is used, or why none is; free it with g_free(). */
bool evt_cupti_attach(const char *choice, bool need_every_call,
                      void *(*look_up)(void *, const char *), char **detail);

#endif
