#include "recorder/launch.h"

#include "recorder/kernels.h"

/* CUlaunchConfig and CUDA_LAUNCH_PARAMS name these members alike. */
#define COPY_SHAPE(op, from)                           \
    do {                                               \
        (op)->grid[0] = (from)->gridDimX;              \
        (op)->grid[1] = (from)->gridDimY;              \
        (op)->grid[2] = (from)->gridDimZ;              \
        (op)->block[0] = (from)->blockDimX;            \
        (op)->block[1] = (from)->blockDimY;            \
        (op)->block[2] = (from)->blockDimZ;            \
        (op)->dynamic_shared = (from)->sharedMemBytes; \
    } while (0)

unsigned evt_launch_count(const struct evt_args *args)
{
    if (evt_has_arg(args, EVT_ARG_LAUNCHES))
        return evt_arg_pointer(args, EVT_ARG_LAUNCHES)
                   ? (unsigned)evt_arg(args, EVT_ARG_LAUNCH_COUNT, 0)
                   : 0;
    return evt_arg(args, EVT_ARG_CONFIG, 1) != 0;
}

CUstream evt_launch_stream(const struct evt_args *args, unsigned index)
{
    const CUlaunchConfig *config = evt_arg_pointer(args, EVT_ARG_CONFIG);
    const CUDA_LAUNCH_PARAMS *launches = evt_arg_pointer(args, EVT_ARG_LAUNCHES);

    if (config)
        return config->hStream;
    return launches ? launches[index].hStream : evt_arg_pointer(args, EVT_ARG_STREAM);
}

static bool is_dependent(const CUlaunchConfig *config)
{
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed != 0;
    return false;
}

void *evt_launch_describe(const struct evt_args *args, unsigned index, struct evt_op *op)
{
    const CUlaunchConfig *config = evt_arg_pointer(args, EVT_ARG_CONFIG);
    const CUDA_LAUNCH_PARAMS *launches = evt_arg_pointer(args, EVT_ARG_LAUNCHES);
    void *function = evt_arg_pointer(args, EVT_ARG_FUNCTION);

    if (launches) {
        COPY_SHAPE(op, &launches[index]);
        return launches[index].function;
    }
    if (config) {
        COPY_SHAPE(op, config);
        if (is_dependent(config))
            op->flags |= EVT_FLAG_DEPENDENT;
        return function;
    }
    for (int i = 0; i < 3; i++) {
        op->grid[i] = (uint32_t)evt_arg(args, EVT_ARG_GRID_X + i, 1);
        op->block[i] = (uint32_t)evt_arg(args, EVT_ARG_BLOCK_X + i, 0);
    }
    op->dynamic_shared = (uint32_t)evt_arg(args, EVT_ARG_SHARED, 0);
    if (!evt_has_arg(args, EVT_ARG_BLOCK_X))
        evt_kernels_apply_shape(function, op);
    return function;
}
