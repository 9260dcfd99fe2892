/* The naive event tracer, for comparison: in CUPTI callbacks and under one mutex, it creates two
 * fresh events for each launch. It never reads them, so its cost here is a lower bound. */
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>

struct pair {
    CUevent start;
    CUevent stop;
    CUstream stream;
    struct pair *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pair *pairs;

static CUstream stream_of(CUpti_CallbackId id, const void *parameters)
{
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx)
        return ((const cuLaunchKernelEx_params *)parameters)->config->hStream;
    return ((const cuLaunchKernel_params *)parameters)->hStream;
}

static void record_fresh(CUevent *event, CUstream stream)
{
    if (cuEventCreate(event, CU_EVENT_DEFAULT) || cuEventRecord(*event, stream))
        abort();
}

static void CUPTIAPI on_launch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *pointer)
{
    const CUpti_CallbackData *data = pointer;
    struct pair *pair;

    (void)unused;
    (void)domain;
    pthread_mutex_lock(&lock);
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (!(pair = malloc(sizeof *pair)))
            abort();
        *pair = (struct pair){.stream = stream_of(id, data->functionParams), .next = pairs};
        pairs = pair;
        *data->correlationData = (uintptr_t)pair;
        record_fresh(&pair->start, pair->stream);
    } else {
        pair = (struct pair *)(uintptr_t)*data->correlationData;
        record_fresh(&pair->stop, pair->stream);
    }
    pthread_mutex_unlock(&lock);
}

__attribute__((visibility("default"))) int InitializeInjection(void);
int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;

    if (cuptiSubscribe(&subscriber, on_launch, NULL) ||
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                            CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) ||
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                            CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx))
        abort();
    return 1;
}
