#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

void *sim_resize(void *memory, size_t size)
{
    void *resized = realloc(memory, size);

    if (!resized)
        sim_die("out of memory");
    return resized;
}

void *sim_handle_new(struct sim_pool *pool)
{
    static uint64_t last_serial;
    struct sim_handle *handle = pool->free;

    if (handle) {
        pool->free = handle->next_free;
    } else {
        handle = sim_resize(NULL, pool->size);
        handle->next_made = pool->made;
        pool->made = handle;
    }
    handle->serial = ++last_serial;
    memset(handle + 1, 0, pool->size - sizeof *handle);
    return handle;
}

void sim_handle_free(struct sim_pool *pool, void *object)
{
    struct sim_handle *handle = object;

    handle->serial = 0;
    handle->next_free = pool->free;
    pool->free = handle;
}

CUresult sim_handle_check(const void *object, const char *kind)
{
    const struct sim_handle *handle = object;
    char why[64];

    if (!handle || handle->serial)
        return handle ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    snprintf(why, sizeof why, "a dead %s was used", kind);
    sim_die(why);
}
