/* The NVTX hook: ranges, marks and names. It needs no CUPTI, and makes no CUDA call. */
#ifndef EVT_HOOKS_NVTX_H
#define EVT_HOOKS_NVTX_H

#include <stdint.h>

/* Fills in the function tables of one client. Returns 1, or 0 to have it turn NVTX off. */
int evt_nvtx_attach(const void *(*get_table)(uint32_t));

#endif
