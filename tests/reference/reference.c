/* The reference tracer: CUPTI's activity API, injected with CUDA_INJECTION64_PATH. Tests and
 * benchmarks compare evtrace with it; the product never uses that API.
 *
 * It writes $REFERENCE_CSV.PID, with the columns kind, correlation, stream, start, duration, bytes
 * and name; times are nanoseconds of CLOCK_MONOTONIC_RAW. REFERENCE_DRIVER=1 adds driver records,
 * as a profiler would. The program can turn it off and on with rival_switch(). */
#include <cupti.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum {
    BUFFER_SIZE = 8 << 20
};

/* The members read here lie alike in all later versions of these records. */
typedef CUpti_ActivityKernel8 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemset4 set_record;

static FILE *file;

static void write_row(const char *kind, uint32_t correlation, uint32_t stream, uint64_t start,
                      uint64_t end, uint64_t bytes, const char *name)
{
    fprintf(file, "%s,%" PRIu32 ",%" PRIu32 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n", kind,
            correlation, stream, start, end - start, bytes, name);
}

#define WRITE_ROW(kind, record, bytes, name)                                                     \
    write_row(kind, (record)->correlationId, (record)->streamId, (record)->start, (record)->end, \
              bytes, name)

static void write_record(const CUpti_Activity *record)
{
    const kernel_record *kernel = (const void *)record;
    const copy_record *copy = (const void *)record;
    const set_record *set = (const void *)record;

    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        WRITE_ROW(kernel->graphId ? "node" : "kernel", kernel, 0, kernel->name);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        WRITE_ROW(copy->graphId ? "node" : "memcpy", copy, copy->bytes, "");
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        WRITE_ROW(set->graphId ? "node" : "memset", set, set->bytes, "");
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    CUpti_Activity *record = NULL;

    (void)context;
    (void)stream;
    (void)size;
    while (file && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
        write_record(record);
    free(buffer);
}

static uint64_t CUPTIAPI read_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void flush(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (file)
        fflush(file);
}

EXPORT void rival_switch(int on);
void rival_switch(int on)
{
    CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_DRIVER};

    for (int i = 0; i < (getenv("REFERENCE_DRIVER") ? 4 : 3); i++) {
        if ((on ? cuptiActivityEnable : cuptiActivityDisable)(kinds[i]) != CUPTI_SUCCESS) {
            fputs("reference: the activity API refused\n", stderr);
            _exit(5);
        }
    }
    if (!on)
        flush();
}

EXPORT int InitializeInjection(void);
int InitializeInjection(void)
{
    const char *prefix = getenv("REFERENCE_CSV");
    char path[4096];

    if (prefix) {
        snprintf(path, sizeof path, "%s.%d", prefix, getpid());
        file = fopen(path, "we");
    }
    cuptiActivityRegisterTimestampCallback(read_clock);
    cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    rival_switch(1);
    atexit(flush);
    return 1;
}
