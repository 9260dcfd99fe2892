/* Says whether it runs setuid, and whether evtrace minds the variables. */
#include <stdio.h>
#include <sys/auxv.h>

#include "evtrace.h"

int main(void)
{
    evtrace_session *session = NULL;

    printf("secure %lu, create gave %d\n", getauxval(AT_SECURE),
           evtrace_session_create(NULL, &session));
    evtrace_session_destroy(session);
    return 0;
}
