#include "child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"

static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

/* As PID 1 this process also inherits every orphan, which it must reap. */
static bool reap(pid_t child, int *status)
{
    int raw;

    for (pid_t ended; (ended = waitpid(-1, &raw, WNOHANG)) > 0;) {
        if (ended == child) {
            *status = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
            return true;
        }
    }
    return false;
}

/* The terminal signals the whole foreground group, so the command has those already. */
static void supervise(pid_t child, const sigset_t *signals, int *status)
{
    siginfo_t info;

    while (!reap(child, status))
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
            (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
            kill(child, info.si_signo);
}

bool child_run(char *const *argv, int *status)
{
    sigset_t signals, before;
    posix_spawnattr_t attributes;
    pid_t child;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(forwarded); i++)
        sigaddset(&signals, forwarded[i]);
    signal(SIGCHLD, SIG_DFL); /* if it was ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &signals, &before);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    int error = posix_spawnp(&child, argv[0], NULL, &attributes, argv, environ);

    posix_spawnattr_destroy(&attributes);
    if (error)
        *status = complain(
            error == ENOENT ? 127 : 126, "cannot run '%s': %s; %s", argv[0], strerror(error),
            error == ENOENT ? "check its name and PATH"
                            : "check that it is executable, or name its interpreter");
    else
        supervise(child, &signals, status);
    /* What came for the command, and too late, must not end the summary. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return !error;
}
