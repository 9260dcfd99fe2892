#include "builder.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct builder builder_new(void)
{
    struct evt_file_header header = evt_file_header();

    return (struct builder){
        .bytes = g_byte_array_append(g_byte_array_new(), (guint8 *)&header, sizeof header)};
}

void builder_flush(struct builder *builder, bool last)
{
    size_t length = 0;

    if (last)
        evt_segment_describe(&builder->segment, EVT_RECORD_END, &length);

    uint8_t *data = evt_segment_finish(&builder->segment, builder->sequence++, &length);

    g_byte_array_append(builder->bytes, data, (guint)length);
    free(data);
}

struct evt_trace *open_bytes(const GByteArray *bytes, size_t length, GError **error)
{
    int fd = memfd_create("trace", 0);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct evt_trace *trace =
        write(fd, bytes->data, length) == (ssize_t)length ? evt_trace_open(path, error) : NULL;

    close(fd);
    return trace;
}
