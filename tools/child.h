/* Runs the traced command, and stands in for it towards whoever sends signals. */
#ifndef EVT_TOOLS_CHILD_H
#define EVT_TOOLS_CHILD_H

#include <stdbool.h>

/* Sets `*status` to what a shell would: the exit code, or 128 + the signal. False, after a
 * complaint, if the command could not start. */
bool child_run(char *const *argv, int *status);

#endif
