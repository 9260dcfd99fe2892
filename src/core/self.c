#include "core/self.h"

_Thread_local struct evt_self evt_self;
