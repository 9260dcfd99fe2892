/* What a launcher of many processes has told this one. */
#ifndef EVT_BASE_LAUNCHER_H
#define EVT_BASE_LAUNCHER_H

#include "base/model.h"

/* Sets the rank and the world size. */
void evt_launcher_describe(struct evt_process_info *process);

/* The name of the process's trace, without ".evt". Free it with g_free(). */
char *evt_launcher_file_stem(const struct evt_process_info *process);

#endif
