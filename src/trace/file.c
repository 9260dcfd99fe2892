#include "trace/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEARCH_BLOCK = 16 << 10
};

bool evt_file_read(const struct evt_file *file, void *buffer, size_t size, int64_t offset)
{
    if (offset + (int64_t)size > file->size)
        return false;
    if (file->bytes)
        return memcpy(buffer, (const char *)g_bytes_get_data(file->bytes, NULL) + offset, size);
    return pread(file->fd, buffer, size, offset) == (ssize_t)size;
}

static bool check_header(struct evt_file *file, const char *path, GError **error)
{
    struct evt_file_header *header = &file->header;

    if (!evt_file_read(file, header, sizeof *header, 0) ||
        memcmp(header->magic, EVT_FILE_MAGIC, sizeof header->magic) != 0) {
        g_set_error(error, EVT_ERROR, 0,
                    "%s is not an evtrace trace; name a .evt file or the folder that "
                    "'evtrace record' wrote",
                    path);
        return false;
    }
    if (header->major > EVT_FORMAT_MAJOR) {
        g_set_error(error, EVT_ERROR, 0,
                    "%s has trace format %u, and this evtrace reads up to %d; upgrade evtrace",
                    path, header->major, EVT_FORMAT_MAJOR);
        return false;
    }
    return true;
}

bool evt_file_open(struct evt_file *file, const char *path, GError **error)
{
    struct stat status;

    /* O_NONBLOCK: opening a FIFO would wait for a writer. */
    *file = (struct evt_file){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file->fd < 0) {
        g_set_error(error, EVT_ERROR, 0, "cannot open %s: %s; check the path and its permissions",
                    path, strerror(errno));
        return false;
    }
    if (fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode))
        file->size = status.st_size;
    if (!check_header(file, path, error)) {
        close(file->fd);
        return false;
    }
    file->buffer = g_byte_array_new();
    return true;
}

void evt_file_adopt(struct evt_file *file, GBytes *bytes)
{
    *file = (struct evt_file){.fd = -1, .bytes = g_bytes_ref(bytes), .buffer = g_byte_array_new()};
    file->size = (int64_t)g_bytes_get_size(bytes);
    evt_file_read(file, &file->header, sizeof file->header, 0);
}

void evt_file_close(struct evt_file *file)
{
    g_byte_array_unref(file->buffer);
    if (file->bytes)
        g_bytes_unref(file->bytes);
    else
        close(file->fd);
}

static bool is_header(const struct evt_segment_header *header)
{
    return memcmp(header->magic, EVT_SEGMENT_MAGIC, sizeof header->magic) == 0 &&
           header->header_crc == evt_crc(header, offsetof(struct evt_segment_header, header_crc)) &&
           header->length <= EVT_MAX_SEGMENT;
}

/* Returns the offset of the first valid header from `offset` on, or the file's size. */
static int64_t find_header(const struct evt_file *file, int64_t offset,
                           struct evt_segment_header *header)
{
    char block[SEARCH_BLOCK];

    while (file->size - offset >= (int64_t)sizeof *header) {
        size_t size = (size_t)MIN(file->size - offset, SEARCH_BLOCK);

        if (!evt_file_read(file, block, size, offset))
            break;
        for (size_t at = 0; at + sizeof *header <= size; at++, offset++) {
            memcpy(header, block + at, sizeof *header);
            if (is_header(header))
                return offset;
        }
    }
    return file->size;
}

static bool read_records(struct evt_file *file, const struct evt_segment_header *header,
                         int64_t offset)
{
    if (offset + header->length > file->size)
        return false;
    g_byte_array_set_size(file->buffer, header->length + 1); /* never a NULL buffer */
    return evt_file_read(file, file->buffer->data, header->length, offset) &&
           evt_crc(file->buffer->data, header->length) == header->records_crc;
}

bool evt_file_next(struct evt_file *file, struct evt_file_position *position,
                   struct evt_cursor *records)
{
    struct evt_segment_header header = {0};
    int64_t expected = MAX(position->offset, (int64_t)sizeof file->header);
    int64_t offset = find_header(file, expected, &header);

    /* After a bad checksum the length is not trusted either: bytes may have been cut out. */
    while (offset < file->size && !read_records(file, &header, offset + (int64_t)sizeof header))
        offset = find_header(file, offset + (int64_t)sizeof header, &header);
    position->damaged_bytes += offset - expected;
    position->offset = offset;
    if (offset >= file->size)
        return false;
    if (header.sequence > position->sequence)
        position->missing_segments += header.sequence - position->sequence;
    position->sequence = header.sequence + 1;
    position->offset += (int64_t)sizeof header + header.length;
    *records = (struct evt_cursor){file->buffer->data, file->buffer->data + header.length};
    return true;
}
