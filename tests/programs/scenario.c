#include "scenario.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*run)(void);
} scenarios[1024];
static size_t count;

const char *argument;

void add_scenario(const char *name, void (*run)(void))
{
    scenarios[count].name = name;
    scenarios[count++].run = run;
}

long argument_or(long otherwise)
{
    return *argument ? strtol(argument, NULL, 10) : otherwise;
}

evtrace_session *session_from_variables(void)
{
    evtrace_session *session;

    if (evtrace_session_create(NULL, &session) || evtrace_session_start(session)) {
        fprintf(stderr, "no session: %s\n", evtrace_last_error());
        exit(3);
    }
    return session;
}

static pid_t first_pid;

/* A forked child lacks the threads that point to some of its memory. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return getpid() != first_pid;
}

int main(int argc, char **argv)
{
    first_pid = getpid();
    argument = argc > 2 ? argv[2] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    fputs("no such scenario\n", stderr);
    return 2;
}
