/* What a viewer shows about a selected slice. */
#ifndef EVT_EXPORT_ARGUMENTS_H
#define EVT_EXPORT_ARGUMENTS_H

#include "export/scene.h"

struct evt_arguments;

struct evt_arguments *evt_arguments_new(void);
void evt_arguments_free(struct evt_arguments *arguments);

/* Each returns struct evt_argument, valid until the next call. `range` may be NULL. */
GArray *evt_arguments_of_range(struct evt_arguments *arguments, const struct evt_range *range);
GArray *evt_arguments_of_call(struct evt_arguments *arguments, const struct evt_item *item);
GArray *evt_arguments_of_work(struct evt_arguments *arguments, const struct evt_item *item,
                              const struct evt_panel *panel);

#endif
