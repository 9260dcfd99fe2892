/* Tells a signal that was sent to this process alone from one that its whole group or job got, as
 * from torchrun, mpirun, scancel or a shell. The kernel does not say which it was, so an idle
 * process stands by in the group: it dies of the second kind. */
#ifndef EVT_TOOLS_WITNESS_H
#define EVT_TOOLS_WITNESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if none could be started; then nothing is seen */
    int lifeline;
    int died_of;
    int64_t died_ns;
};

void witness_start(struct witness *witness);
void witness_stop(struct witness *witness);

/* For a caller that has reaped it. */
void witness_ended(struct witness *witness, int raw_status);

/* Whether it has just got that signal too. Takes some hundredths of a second. */
bool witness_saw(struct witness *witness, int number);

#endif
