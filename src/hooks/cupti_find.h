/* Finds a libcupti that is safe to load, without running any of its code. */
#ifndef EVT_HOOKS_CUPTI_FIND_H
#define EVT_HOOKS_CUPTI_FIND_H

/* `choice` is a path, "none", or NULL to search. Returns a path, or NULL and sets `*why_not`.
 * Free either with g_free(). */
char *evt_cupti_find(const char *choice, char **why_not);

#endif
