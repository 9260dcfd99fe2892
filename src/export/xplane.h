/* Builds the planes of an XSpace message, whose events go to a spool until their lines are whole.
 */
#ifndef EVT_EXPORT_XPLANE_H
#define EVT_EXPORT_XPLANE_H

#include "export/spool.h"

struct evt_xplane;

struct evt_xplane *evt_xplane_new(struct evt_spool *spool, int64_t id, const char *name);
void evt_xplane_free(struct evt_xplane *plane);

/* A line is a bin of the plane's spool. */
struct evt_bin *evt_xline_new(struct evt_xplane *plane, int64_t id, const char *name);

/* Go around the stats of an event. */
void evt_xevent_begin(struct evt_xplane *plane, const char *name, int64_t start_ns,
                      int64_t duration_ns);
void evt_xevent_end(struct evt_xplane *plane, struct evt_bin *line);

/* Add a stat to the open event, or else to the plane. */
void evt_xstat_int(struct evt_xplane *plane, const char *name, int64_t value);
void evt_xstat_unsigned(struct evt_xplane *plane, const char *name, int64_t value);
void evt_xstat_double(struct evt_xplane *plane, const char *name, double value);
void evt_xstat_text(struct evt_xplane *plane, const char *name, const char *text);

/* Writes it as a field of an XSpace, once. */
void evt_xplane_write(struct evt_xplane *plane, FILE *out);

#endif
