#include "base/warn.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 600
};

static struct {
    atomic_bool claimed;
    atomic_bool ready;
    char text[TEXT_SIZE];
} warnings[EVT_WARN_COUNT];

/* Bypasses stdio, whose lock the program may hold, and swallows the SIGPIPE of a closed stderr,
 * which would kill a program that never writes there itself. */
static void say(const char *text)
{
    char line[TEXT_SIZE + 16];
    int length = snprintf(line, sizeof line, "evtrace: %s\n", text);
    sigset_t broken_pipe, before;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    if (write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EPIPE)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void evt_warn(enum evt_warning code, const char *format, ...)
{
    if (atomic_load(&warnings[code].claimed) || atomic_exchange(&warnings[code].claimed, true))
        return;

    int saved_errno = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(warnings[code].text, TEXT_SIZE, format, arguments);
    va_end(arguments);
    atomic_store(&warnings[code].ready, true);
    say(warnings[code].text);
    errno = saved_errno;
}

const char *evt_warning_text(enum evt_warning code)
{
    return atomic_load(&warnings[code].ready) ? warnings[code].text : NULL;
}
