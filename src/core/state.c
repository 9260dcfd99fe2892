#include "core/state.h"

struct evt_state evt_state;

void evt_state_pause(void)
{
    int expected = EVT_MODE_RECORDING;

    atomic_compare_exchange_strong(&evt_state.mode, &expected, EVT_MODE_PAUSED);
}

void evt_state_resume(void)
{
    int expected = EVT_MODE_PAUSED;

    atomic_fetch_add(&evt_state.order_epoch, 1);
    if (!evt_state.abandoned)
        atomic_compare_exchange_strong(&evt_state.mode, &expected, EVT_MODE_RECORDING);
}

void evt_state_abandon(void)
{
    evt_state.abandoned = true;
    evt_state_pause();
}
