#include "marks/own_kernels.h"

#include <glib.h>
#include <pthread.h>

#include "marks/common_ptx.h"
#include "util/clock.h"
#include "util/refcount.h"

#define LONGEST_GATE (100 * EVT_US)

enum {
    KEPT_CONTEXTS = 32
};

#define HOPPER_KERNELS                                          \
    ".visible .global .align 8 .u64 evtrace_cells[65536];\n"    \
    ".visible .entry evtrace_dependent_stamp(.param .u64 to)\n" \
    "{\n"                                                       \
    "  .reg .u64 time, address;\n"                              \
    "  ld.param.u64 address, [to];\n"                           \
    "  griddepcontrol.launch_dependents;\n"                     \
    "  griddepcontrol.wait;\n"                                  \
    "  mov.u64 time, %globaltimer;\n"                           \
    "  st.global.u64 [address], time;\n"                        \
    "  ret;\n"                                                  \
    "}\n"

_Static_assert(EVT_SPIN_STRIDE == 4352 && EVT_SPIN_THREADS * 4352 == 8704 * 8, "evtrace_spans");
_Static_assert(EVT_STAMP_CELLS == 65536, "evtrace_cells");

/* Those of the latest contexts. A context's id, unlike its handle, is never reused. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct evt_own_kernels *kept[KEPT_CONTEXTS];
static unsigned kept_count;

struct evt_own_kernels *evt_own_kernels_find(CUcontext context)
{
    unsigned long long id = evt_cuda_context_number(context);
    struct evt_own_kernels *found = NULL;

    pthread_mutex_lock(&lock);
    for (int i = 0; id && !found && i < KEPT_CONTEXTS; i++)
        if (kept[i] && kept[i]->context_id == id)
            found = g_atomic_rc_box_acquire(kept[i]);
    pthread_mutex_unlock(&lock);
    return found;
}

static void keep(struct evt_own_kernels *kernels)
{
    pthread_mutex_lock(&lock);

    struct evt_own_kernels **place = &kept[kept_count++ % KEPT_CONTEXTS];

    evt_own_kernels_unref(*place);
    *place = g_atomic_rc_box_acquire(kernels);
    pthread_mutex_unlock(&lock);
}

static CUresult load(struct evt_own_kernels *kernels, bool with_stamps)
{
    size_t pinned_size = sizeof *kernels->pinned + with_stamps * EVT_STAMP_CELLS * sizeof(uint64_t);
    CUmodule module = NULL;
    CUdeviceptr cells = 0;
    CUresult result =
        evt_cuda.module_load(&module, with_stamps ? HOPPER_TARGET COMMON_KERNELS HOPPER_KERNELS
                                                  : OLD_TARGET COMMON_KERNELS);

    EVT_TRY(result, evt_cuda_get_function(&kernels->spin, module, "evtrace_calibrate"));
    EVT_TRY(result, evt_cuda_get_function(&kernels->stamp, module, "evtrace_stamp"));
    EVT_TRY(result, evt_cuda_get_function(&kernels->gate, module, "evtrace_gate"));
    EVT_TRY(result, evt_cuda.module_global(&kernels->spin_results, NULL, module, "evtrace_spans"));
    if (with_stamps) {
        EVT_TRY(result, evt_cuda_get_function(&kernels->dependent_stamp, module,
                                              "evtrace_dependent_stamp"));
        EVT_TRY(result, evt_cuda.module_global(&cells, NULL, module, "evtrace_cells"));
    }
    /* With unified addressing, the GPU knows this memory by the host's address. */
    EVT_TRY(result,
            evt_cuda.host_alloc((void **)&kernels->pinned, pinned_size, CU_MEMHOSTALLOC_DEVICEMAP));
    if (result != CUDA_SUCCESS)
        return result;
    memset(kernels->pinned, 0, sizeof *kernels->pinned);
    if (with_stamps)
        kernels->stamps = evt_stamp_pool_new(cells, kernels->pinned->cells);
    return CUDA_SUCCESS;
}

struct evt_own_kernels *evt_own_kernels_load(CUcontext context, bool has_dependent_launch,
                                             CUresult *error)
{
    struct evt_own_kernels *kernels = g_atomic_rc_box_new0(struct evt_own_kernels);

    kernels->context_id = evt_cuda_context_number(context);
    *error = load(kernels, has_dependent_launch && evt_cuda.launch_configured);
    if (*error != CUDA_SUCCESS)
        g_clear_pointer(&kernels, evt_own_kernels_unref);
    else if (kernels->context_id)
        keep(kernels);
    return kernels;
}

static bool is_switched_on(const char *variable)
{
    return g_strcmp0(g_getenv(variable), "1") == 0;
}

#define NEEDS_JIT "evtrace's own kernels are PTX, and "

const char *evt_own_kernels_jit_trouble(CUresult error)
{
    if (error == CUDA_SUCCESS)
        return NULL;
    /* The variables come first, since NVIDIA does not say which error they cause. */
    if (is_switched_on("CUDA_DISABLE_PTX_JIT"))
        return NEEDS_JIT "CUDA_DISABLE_PTX_JIT=1 forbids compiling them; unset it";
    if (is_switched_on("CUDA_DISABLE_JIT"))
        return NEEDS_JIT "CUDA_DISABLE_JIT=1 forbids compiling them; unset it";
    if (error == CUDA_ERROR_JIT_COMPILATION_DISABLED)
        return NEEDS_JIT "the driver's JIT compiler is disabled";
    if (error == CUDA_ERROR_JIT_COMPILER_NOT_FOUND)
        return NEEDS_JIT "the driver cannot find its compiler, libnvidia-ptxjitcompiler.so.1";
    return NULL;
}

static void clear(void *kernels)
{
    g_clear_pointer(&((struct evt_own_kernels *)kernels)->stamps, evt_stamp_pool_free);
}

void evt_own_kernels_unref(struct evt_own_kernels *kernels)
{
    if (kernels)
        evt_box_release(kernels, clear);
}

CUresult evt_launch_dependent(CUfunction stamp, CUstream stream, CUdeviceptr to)
{
    CUlaunchAttribute dependent = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                   .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &dependent, 1};

    return evt_cuda.launch_configured(&config, stamp, (void *[]){&to}, NULL);
}

CUresult evt_launch_stamp(const struct evt_own_kernels *kernels, CUstream stream, CUdeviceptr to,
                          bool is_dependent)
{
    if (is_dependent)
        return evt_launch_dependent(kernels->dependent_stamp, stream, to);
    return evt_cuda.launch(kernels->stamp, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&to}, NULL);
}

CUresult evt_launch_gate(struct evt_own_kernels *kernels, CUstream stream, CUdeviceptr stamp_to,
                         uint64_t *ticket)
{
    *ticket = ++kernels->last_ticket;

    void *word = (void *)&kernels->pinned->gates[*ticket % EVT_GATE_WORDS];
    void *parameters[] = {&word, ticket, &(int64_t){LONGEST_GATE}, &stamp_to};

    return evt_cuda.launch(kernels->gate, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL);
}

void evt_open_gate(struct evt_own_kernels *kernels, uint64_t ticket)
{
    kernels->pinned->gates[ticket % EVT_GATE_WORDS] = ticket;
}
