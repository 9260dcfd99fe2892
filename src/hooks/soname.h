#ifndef EVT_HOOKS_SONAME_H
#define EVT_HOOKS_SONAME_H

/* Reads the soname of a shared library from its file. NULL, or a string to g_free(). */
char *evt_soname(const char *path);

#endif
