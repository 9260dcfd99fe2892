#include "bench/rig.h"

#include "marks/common_ptx.h"
#include "marks/own_kernels.h"
#include "model/model.h"
#include "objects/thread_role.h"
#include "util/clock.h"
#include "util/thread.h"

#define CLOSING_PATIENCE (100 * EVT_MS)

enum {
    FILLER_PER_L2 = 2,
    LEAST_FILLER = 1 << 20,
    FLUSH_THREADS = 256,
    FLUSH_BLOCKS_PER_MULTIPROCESSOR = 8,
};

#define STAMP_KERNEL                                                        \
    ".visible .entry evtrace_bench_stamp(.param .u64 ns, .param .u64 to)\n" \
    "{\n"                                                                   \
    "  .reg .u64 first, time, span, wanted, grid, address;\n"               \
    "  .reg .pred more, stores;\n"                                          \
    "  mov.u64 first, %globaltimer;\n"                                      \
    "  ld.param.u64 wanted, [ns];\n"                                        \
    "  ld.param.u64 address, [to];\n"                                       \
    "  mov.u64 grid, %gridid;\n"                                            \
    "  setp.ne.u64 stores, address, 0;\n"                                   \
    "again:\n"                                                              \
    "  mov.u64 time, %globaltimer;\n"                                       \
    "  sub.u64 span, time, first;\n"                                        \
    "  setp.lt.u64 more, span, wanted;\n"                                   \
    "  @more bra again;\n"                                                  \
    "  @stores st.global.v2.u64 [address], {time, grid};\n"                 \
    "  ret;\n"                                                              \
    "}\n"

/* Unlike a recording's, it does not let a dependent launch behind it start early. */
#define DEPENDENT_KERNEL                                              \
    ".visible .entry evtrace_bench_dependent_stamp(.param .u64 to)\n" \
    "{\n"                                                             \
    "  .reg .u64 time, grid, address;\n"                              \
    "  ld.param.u64 address, [to];\n"                                 \
    "  mov.u64 grid, %gridid;\n"                                      \
    "  griddepcontrol.wait;\n"                                        \
    "  mov.u64 time, %globaltimer;\n"                                 \
    "  st.global.v2.u64 [address], {time, grid};\n"                   \
    "  ret;\n"                                                        \
    "}\n"

/* It only reads: a write would leave dirty lines, which the timed kernel then pays to evict. Its
 * store, which nearly never happens, keeps the compiler from dropping the reads. */
#define FLUSH_KERNEL                                                            \
    ".visible .entry evtrace_bench_flush(.param .u64 from, .param .u64 size)\n" \
    "{\n"                                                                       \
    "  .reg .u64 at, end, stride, low, high, sum;\n"                            \
    "  .reg .u32 thread, block, threads, blocks;\n"                             \
    "  .reg .pred more;\n"                                                      \
    "  ld.param.u64 at, [from];\n"                                              \
    "  ld.param.u64 end, [size];\n"                                             \
    "  add.u64 end, end, at;\n"                                                 \
    "  mov.u32 thread, %tid.x;\n"                                               \
    "  mov.u32 block, %ctaid.x;\n"                                              \
    "  mov.u32 threads, %ntid.x;\n"                                             \
    "  mov.u32 blocks, %nctaid.x;\n"                                            \
    "  mad.lo.u32 thread, block, threads, thread;\n"                            \
    "  mad.wide.u32 at, thread, 16, at;\n"                                      \
    "  mul.lo.u32 threads, threads, blocks;\n"                                  \
    "  mul.wide.u32 stride, threads, 16;\n"                                     \
    "  mov.u64 sum, 0;\n"                                                       \
    "next:\n"                                                                   \
    "  setp.lt.u64 more, at, end;\n"                                            \
    "  @!more bra last;\n"                                                      \
    "  ld.global.cg.v2.u64 {low, high}, [at];\n"                                \
    "  add.u64 sum, sum, low;\n"                                                \
    "  add.u64 sum, sum, high;\n"                                               \
    "  add.u64 at, at, stride;\n"                                               \
    "  bra next;\n"                                                             \
    "last:\n"                                                                   \
    "  setp.eq.u64 more, sum, 0x5eed5eed5eed5eed;\n"                            \
    "  ld.param.u64 at, [from];\n"                                              \
    "  @more st.global.u64 [at], sum;\n"                                        \
    "  ret;\n"                                                                  \
    "}\n"

#define KERNELS COMMON_KERNELS FLUSH_KERNEL STAMP_KERNEL

/* The cells are the part of the spinning kernel's results that belongs to its first thread. */
_Static_assert(sizeof(struct evt_rig_cells) <= EVT_SPIN_STRIDE, "room");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GSList *rigs; /* those in use, and those that are kept */

EVT_RECOVER_AFTER_FORK(lock)

/* NULL if it is in use. */
static struct evt_rig *take(CUcontext context, unsigned long long id)
{
    struct evt_rig *rig = NULL;

    pthread_mutex_lock(&lock);
    /* A context's id, unlike its handle, is never reused. */
    for (GSList *link = rigs; link; link = link->next) {
        struct evt_rig *other = link->data;

        if (other->context_id == id && (id || other->context == context))
            rig = other;
    }
    if (!rig) {
        rig = g_new0(struct evt_rig, 1);
        rig->context_id = id;
        rig->context = context;
        rigs = g_slist_prepend(rigs, rig);
    }
    if (rig->is_in_use)
        rig = NULL;
    else
        rig->is_in_use = true;
    pthread_mutex_unlock(&lock);
    return rig;
}

static int attribute(CUdevice_attribute which)
{
    CUdevice device = 0;
    int value = 0;

    evt_cuda.context_device(&device);
    evt_cuda.device_attribute(&value, which, device);
    return value;
}

static void describe_gpu(struct evt_rig *rig)
{
    uint64_t l2_size = (uint64_t)attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    CUdevice device;
    CUuuid uuid;

    rig->filler_size = MAX(FILLER_PER_L2 * l2_size, LEAST_FILLER);
    rig->multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (evt_cuda.context_device(&device) == CUDA_SUCCESS &&
        evt_cuda.device_uuid(&uuid, device) == CUDA_SUCCESS)
        evt_cuda_format_uuid(rig->uuid, &uuid);
}

/* Pinned memory comes last, and so marks the rig as complete. */
static CUresult load(struct evt_rig *rig)
{
    bool has_dependent_launch =
        evt_cuda.launch_configured &&
        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= EVT_FIRST_MAJOR_WITH_STAMPS;
    CUresult result = CUDA_SUCCESS;
    void *pinned = NULL;

    describe_gpu(rig);
    if (!rig->module)
        EVT_TRY(result,
                evt_cuda.module_load(&rig->module, has_dependent_launch
                                                       ? HOPPER_TARGET KERNELS DEPENDENT_KERNEL
                                                       : OLD_TARGET KERNELS));
    EVT_TRY(result, evt_cuda_get_function(&rig->gate, rig->module, "evtrace_gate"));
    EVT_TRY(result, evt_cuda_get_function(&rig->spin, rig->module, "evtrace_calibrate"));
    EVT_TRY(result, evt_cuda_get_function(&rig->stamp, rig->module, "evtrace_bench_stamp"));
    EVT_TRY(result, evt_cuda_get_function(&rig->flush, rig->module, "evtrace_bench_flush"));
    if (has_dependent_launch)
        EVT_TRY(result, evt_cuda_get_function(&rig->dependent_stamp, rig->module,
                                              "evtrace_bench_dependent_stamp"));
    EVT_TRY(result, evt_cuda.module_global(&rig->cells, NULL, rig->module, "evtrace_spans"));
    EVT_TRY(result, evt_cuda.host_alloc(&pinned, sizeof *rig->pinned, CU_MEMHOSTALLOC_DEVICEMAP));
    if (result == CUDA_SUCCESS)
        rig->pinned = memset(pinned, 0, sizeof *rig->pinned);
    return result;
}

/* As evtrace's own calls, so that a recording does not count this memory as the program's. */
static CUresult provide(struct evt_rig *rig, bool is_cold)
{
    enum evt_role_of_thread role = evt_self.role;

    evt_self.role = EVT_THREAD_OWN;

    CUresult result = rig->pinned ? CUDA_SUCCESS : load(rig);

    if (is_cold && !rig->filler)
        EVT_TRY(result, evt_cuda.device_alloc(&rig->filler, rig->filler_size));
    evt_self.role = role;
    return result;
}

static CUresult record_idleness(const struct evt_bench *bench, CUevent event)
{
    return evt_cuda.context_record_event ? evt_cuda.context_record_event(bench->context, event)
                                         : evt_cuda.event_record(event, bench->options.stream);
}

bool evt_rig_await_idle(struct evt_bench *bench)
{
    CUevent done = bench->rig->done;

    return evt_bench_check(bench, record_idleness(bench, done)) && evt_bench_await(bench, done);
}

bool evt_rig_open(struct evt_bench *bench)
{
    struct evt_rig *rig = bench->rig = take(bench->context, bench->context_id);
    CUresult result = CUDA_SUCCESS;

    if (!rig)
        return evt_bench_fail(bench, EVTRACE_ERROR_BUSY,
                              "another benchmark is running in this CUDA context");
    if (!rig->done)
        EVT_TRY(result, evt_cuda.event_create(&rig->done, CU_EVENT_DISABLE_TIMING));
    if (!rig->fence)
        EVT_TRY(result, evt_cuda.event_create(&rig->fence, CU_EVENT_DISABLE_TIMING));
    /* Loading would wait too, but without a limit. */
    if (!evt_bench_check(bench, result) || !evt_rig_await_idle(bench))
        return false;
    result = provide(rig, bench->options.cold);
    if (!rig->module && evt_own_kernels_jit_trouble(result))
        return evt_bench_fail(bench, EVTRACE_ERROR_UNAVAILABLE, "%s",
                              evt_own_kernels_jit_trouble(result));
    if (rig->pinned && result == CUDA_ERROR_OUT_OF_MEMORY)
        return evt_bench_fail(bench, EVTRACE_ERROR_MEMORY,
                              "emptying the L2 cache needs %u MiB of free GPU memory",
                              (unsigned)(rig->filler_size >> 20));
    return evt_bench_check(bench, result);
}

static void release(struct evt_rig *rig)
{
    if (rig->filler)
        evt_cuda.device_free(rig->filler);
    rig->filler = 0;
    if (rig->context_id)
        return;
    if (rig->pinned)
        evt_cuda.host_free(rig->pinned);
    if (rig->module)
        evt_cuda.module_unload(rig->module);
    if (rig->done)
        evt_cuda.event_destroy(rig->done);
    if (rig->fence)
        evt_cuda.event_destroy(rig->fence);
}

static bool has_fired(void *event)
{
    return evt_cuda.event_query(event) != CUDA_ERROR_NOT_READY;
}

/* Freeing waits for the GPU without a limit. What cannot be freed now is left to the next close. */
static bool can_free(const struct evt_bench *bench, CUevent done)
{
    return bench->is_in_context &&
           (!bench->is_gpu_behind ||
            (record_idleness(bench, done) == CUDA_SUCCESS &&
             evt_poll_until(has_fired, done, evt_now() + CLOSING_PATIENCE)));
}

void evt_rig_close(struct evt_bench *bench)
{
    struct evt_rig *rig = g_steal_pointer(&bench->rig);
    enum evt_role_of_thread role = evt_self.role;

    if (!rig)
        return;
    evt_self.role = EVT_THREAD_OWN;
    if (can_free(bench, rig->done))
        release(rig);
    evt_self.role = role;
    pthread_mutex_lock(&lock);
    rig->is_in_use = false;
    if (!rig->context_id) {
        rigs = g_slist_remove(rigs, rig);
        g_free(rig);
    }
    pthread_mutex_unlock(&lock);
}

static CUresult launch(CUfunction function, unsigned blocks, unsigned threads, CUstream stream,
                       void **parameters)
{
    return evt_cuda.launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, NULL);
}

CUresult evt_rig_close_gate(struct evt_rig *rig, CUstream stream, int64_t limit_ns)
{
    void *word = (void *)&rig->pinned->opened;
    CUdeviceptr end = rig->cells + offsetof(struct evt_rig_cells, gate_end_ns);

    rig->gates++;
    return launch(rig->gate, 1, 1, stream, (void *[]){&word, &rig->gates, &limit_ns, &end});
}

void evt_rig_open_gate(const struct evt_bench *bench)
{
    if (!bench->is_context_lost)
        bench->rig->pinned->opened = bench->rig->gates;
}

static size_t offset_of_stamp(unsigned index)
{
    return offsetof(struct evt_rig_cells, stamps) + index * sizeof(struct evt_bench_stamp);
}

static CUresult launch_stamp(const struct evt_rig *rig, CUstream stream, int64_t ns, CUdeviceptr to)
{
    return launch(rig->stamp, 1, 1, stream, (void *[]){&ns, &to});
}

CUresult evt_rig_start_stamp(const struct evt_rig *rig, CUstream stream, unsigned index)
{
    return launch_stamp(rig, stream, EVT_SETTLING_NS, rig->cells + offset_of_stamp(index));
}

CUresult evt_rig_stop_stamp(const struct evt_rig *rig, CUstream stream, unsigned index,
                            bool follows_kernel)
{
    CUdeviceptr to = rig->cells + offset_of_stamp(index);

    return follows_kernel && rig->dependent_stamp
               ? evt_launch_dependent(rig->dependent_stamp, stream, to)
               : launch_stamp(rig, stream, 0, to);
}

CUresult evt_rig_settle(const struct evt_rig *rig, CUstream stream)
{
    return launch_stamp(rig, stream, EVT_SETTLING_NS, 0);
}

CUresult evt_rig_spin(const struct evt_rig *rig, CUstream stream, int64_t ns)
{
    CUdeviceptr to = rig->cells;

    return launch(rig->spin, 1, EVT_SPIN_THREADS, stream, (void *[]){&ns, &to});
}

CUresult evt_rig_flush(const struct evt_rig *rig, CUstream stream)
{
    CUdeviceptr from = rig->filler;
    uint64_t size = rig->filler_size;

    return launch(rig->flush, (unsigned)rig->multiprocessors * FLUSH_BLOCKS_PER_MULTIPROCESSOR,
                  FLUSH_THREADS, stream, (void *[]){&from, &size});
}

CUresult evt_rig_fetch(const struct evt_rig *rig, CUstream stream, unsigned stamps)
{
    CUresult result =
        evt_cuda.copy_to_host(&rig->pinned->cells, rig->cells, offset_of_stamp(stamps), stream);

    return EVT_TRY(result, evt_cuda.event_record(rig->done, stream));
}
