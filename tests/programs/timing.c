/* Work whose durations are compared with the reference's. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "evtrace.h"
#include "scenario.h"

static CUfunction load_named(const char *state, int us)
{
    char name[64];

    snprintf(name, sizeof name, "%s_%d", state, us);
    return load_kernel(name, NULL);
}

SCENARIO(spins)
{
    static const int lengths_us[] = {2, 10, 50, 1000};

    open_device(0);

    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUfunction plug = load_kernel("plug", NULL);

    for (size_t i = 0; i < COUNT(lengths_us); i++) {
        CUfunction busy = load_named("busy", lengths_us[i]),
                   idle = load_named("idle", lengths_us[i]);
        long count = argument_or(200) / (lengths_us[i] >= 1000 ? 2 : 1);

        spin(plug, stream, 5 * MS);
        for (long n = 0; n < count; n++)
            spin(busy, stream, lengths_us[i] * US);
        for (long n = 0; n < count; n++) {
            OK(cuStreamSynchronize(stream));
            busy_wait(n % 8 * 5 * US);
            spin(idle, stream, lengths_us[i] * US);
        }
        OK(cuStreamSynchronize(stream));
    }
}

struct route {
    const char *name;
    CUdeviceptr to;
    CUdeviceptr from;
    long turns;
};

static void copy_in_mode(const struct route *route, size_t size, const char *mode, CUfunction plug)
{
    char label[64];

    snprintf(label, sizeof label, "%s %s", route->name, mode);
    evtrace_range_push(label);
    if (strcmp(mode, "queued") == 0)
        spin(plug, NULL, 1 * MS);
    for (int n = 0; n < 7; n++) {
        if (strcmp(mode, "mixed") == 0)
            spin(plug, NULL, 50 * US);
        if (strcmp(mode, "blocking") == 0)
            OK(cuMemcpy(route->to, route->from, size));
        else
            OK(cuMemcpyAsync(route->to, route->from, size, NULL));
        if (strcmp(mode, "idle") == 0 || strcmp(mode, "blocking") == 0)
            OK(cuStreamSynchronize(NULL));
    }
    OK(cuStreamSynchronize(NULL));
    evtrace_range_pop();
}

/* The activity API adds microseconds between the events around a copy, and the bus's speed differs
 * by a tenth between processes. So the tracers take short turns in one: the reference, and then a
 * recording window. */
static void copy_in_turns(const struct route *route, size_t size, const char *mode, CUfunction plug)
{
    const char *injected = getenv("CUDA_INJECTION64_PATH");
    void (*rival_switch)(int) = driver_symbol("rival_switch");

    if (!rival_switch)
        rival_switch = dlsym(dlopen(injected, RTLD_LAZY), "rival_switch");
    for (long turn = 0; turn < route->turns; turn++) {
        rival_switch(1);
        copy_in_mode(route, size, mode, plug);
        rival_switch(0);
        OK(CALL_SYMBOL("cuProfilerStart", 0));
        copy_in_mode(route, size, mode, plug);
        OK(CALL_SYMBOL("cuProfilerStop", 0));
    }
}

typedef void copier(const struct route *route, size_t size, const char *mode, CUfunction plug);

/* Each copy is annotated with its route and with the state of its stream. */
static void copy_every_way(copier *copy, const struct route *route, CUfunction plug)
{
    static const size_t sizes[] = {MIB, 4 * MIB, 32 * MIB};
    static const char *const modes[] = {"queued", "mixed", "idle", "blocking"};

    for (size_t s = 0; s < COUNT(sizes); s++)
        for (size_t m = 0; m < COUNT(modes); m++)
            copy(route, sizes[s], modes[m], plug);
}

static void copy_pageable(copier *copy, CUdeviceptr device, CUfunction plug)
{
    void *pageable = calloc(32, MIB);

    copy_every_way(copy, &(struct route){"pageable-up", device, WORD(pageable), 1}, plug);
    copy_every_way(copy, &(struct route){"pageable-down", WORD(pageable), device, 1}, plug);
    free(pageable);
}

static void copy_pinned_and_within(copier *copy, CUdeviceptr device, long turns, CUfunction plug)
{
    CUdeviceptr other = new_device_memory(32 * MIB), pinned = WORD(new_pinned_memory(32 * MIB));

    copy_every_way(copy, &(struct route){"up", device, pinned, turns}, plug);
    copy_every_way(copy, &(struct route){"down", pinned, device, turns}, plug);
    copy_every_way(copy, &(struct route){"across", other, device, turns}, plug);
}

SCENARIO(copies)
{
    open_device(0);

    CUfunction plug = load_kernel("plug", NULL);
    CUdeviceptr device = new_device_memory(32 * MIB);

    copy_pinned_and_within(copy_in_turns, device, argument_or(9), plug);
    copy_pageable(copy_in_turns, device, plug);
}

static void copy_if_listed(const struct route *route, size_t size, const char *mode,
                           CUfunction plug)
{
    char entry[64];

    snprintf(entry, sizeof entry, "%s %s %zu;", route->name, mode, size);
    if (strstr(argument, entry))
        copy_in_turns(route, size, mode, plug);
}

/* Many more turns of the copies that the argument lists, as in "up idle 1048576;". */
SCENARIO(listed_copies)
{
    open_device(0);
    copy_pinned_and_within(copy_if_listed, new_device_memory(32 * MIB), 36,
                           load_kernel("plug", NULL));
}

/* These get only an upper bound, which can be checked with both tracers on the same copy. */
SCENARIO(pageable_copies)
{
    open_device(0);
    copy_pageable(copy_in_mode, new_device_memory(32 * MIB), load_kernel("plug", NULL));
}

SCENARIO(first_launches)
{
    open_device(0);
    for (int i = 0; i < 9; i++) {
        char *source = kernel_source("first");
        void *library = NULL;
        CUfunction kernel = NULL;

        /* Unlike a module's functions, a library's kernels load at their first launch. */
        if (CALL_SYMBOL("cuLibraryLoadData", WORD(&library), WORD(source)) == CUDA_SUCCESS)
            OK(CALL_SYMBOL("cuLibraryGetKernel", WORD(&kernel), WORD(library), WORD("first")));
        else
            kernel = load_kernel("first", NULL);
        spin(kernel, NULL, 10 * US);
        OK(cuCtxSynchronize());
        free(source);
    }
}

/* Steps in which one kernel has two shapes, and one of those a length that only its place in the
 * step tells. That length varies a little, so that a sample has a spread on the simulator too. The
 * last launch happens once. */
SCENARIO(steps)
{
    open_device(0);

    CUfunction layer = load_kernel("layer", NULL), glue = load_kernel("_ZN2nn4glueIfEEvmPm", NULL);
    CUfunction rare = load_kernel("rare", NULL);
    CUdeviceptr memory = new_device_memory(MIB);

    for (long step = 0; step < argument_or(200); step++) {
        spin(layer, NULL, 10 * US);
        spin(glue, NULL, 10 * US);
        spin(layer, NULL, 200 * US + (step % 3 - 1) * US / 5);
        OK(try_spin(layer, NULL, 50 * US, 2));
        OK(cuMemsetD8Async(memory, 0, MIB, NULL));
    }
    spin(rare, NULL, 100 * US);
    OK(cuCtxSynchronize());
}

/* Two kernels in turn, all queued behind a plug, so that each starts as the one before it ends. */
SCENARIO(queued_pairs)
{
    open_device(0);

    CUfunction layer = load_kernel("layer", NULL), glue = load_kernel("glue", NULL);

    spin(layer, NULL, 20 * MS);
    for (int pair = 0; pair < 5; pair++) {
        spin(glue, NULL, 10 * US);
        spin(layer, NULL, 200 * US);
    }
    OK(cuCtxSynchronize());
}
