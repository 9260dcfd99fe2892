#include "export/spool.h"

#include <unistd.h>

#include "export/protobuf.h"

enum {
    BLOCK = 64 << 10
};

struct evt_spool {
    struct evt_export *export;
    FILE *file; /* without a name; NULL until a block is full */
    off_t size;
    GPtrArray *bins;
};

struct evt_bin {
    struct evt_spool *spool;
    GArray *blocks; /* off_t */
    GString *rest;
};

static void free_bin(void *pointer)
{
    struct evt_bin *bin = pointer;

    g_array_unref(bin->blocks);
    g_string_free(bin->rest, TRUE);
    g_free(bin);
}

struct evt_spool *evt_spool_new(struct evt_export *export)
{
    struct evt_spool *spool = g_new0(struct evt_spool, 1);

    spool->export = export;
    spool->bins = g_ptr_array_new_with_free_func(free_bin);
    return spool;
}

void evt_spool_free(struct evt_spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    g_ptr_array_unref(spool->bins);
    g_free(spool);
}

struct evt_bin *evt_bin_new(struct evt_spool *spool)
{
    struct evt_bin *bin = g_new(struct evt_bin, 1);

    *bin = (struct evt_bin){spool, g_array_new(FALSE, FALSE, sizeof(off_t)), g_string_new(NULL)};
    g_ptr_array_add(spool->bins, bin);
    return bin;
}

static void store_block(struct evt_bin *bin)
{
    struct evt_spool *spool = bin->spool;

    if (!spool->file)
        spool->file = evt_export_scratch(spool->export, NULL);
    if (!spool->file)
        return;
    if (fwrite(bin->rest->str, BLOCK, 1, spool->file) != 1 || fflush(spool->file) != 0) {
        evt_export_fail_system(spool->export);
        return;
    }
    g_array_append_val(bin->blocks, spool->size);
    spool->size += BLOCK;
}

void evt_bin_take(struct evt_bin *bin, GString *bytes)
{
    g_string_append_len(bin->rest, bytes->str, (gssize)bytes->len);
    g_string_truncate(bytes, 0);
    for (; bin->rest->len >= BLOCK; g_string_erase(bin->rest, 0, BLOCK))
        store_block(bin);
}

int64_t evt_bin_size(const struct evt_bin *bin)
{
    return (int64_t)bin->blocks->len * BLOCK + (int64_t)bin->rest->len;
}

void evt_bin_write(const struct evt_bin *bin, FILE *out)
{
    char block[BLOCK];

    for (guint i = 0; i < bin->blocks->len; i++) {
        if (pread(fileno(bin->spool->file), block, BLOCK, g_array_index(bin->blocks, off_t, i)) !=
            BLOCK) {
            evt_export_fail_system(bin->spool->export);
            return;
        }
        fwrite(block, BLOCK, 1, out);
    }
    fwrite(bin->rest->str, 1, bin->rest->len, out);
}

int64_t evt_bins_size(const GPtrArray *bins, unsigned field)
{
    g_autoptr(GString) prefix = g_string_new(NULL);
    int64_t size = 0;

    for (guint i = 0; i < bins->len; i++) {
        evt_pb_wrap(g_string_truncate(prefix, 0), field, evt_bin_size(bins->pdata[i]));
        size += (int64_t)prefix->len + evt_bin_size(bins->pdata[i]);
    }
    return size;
}

void evt_bins_write(const GPtrArray *bins, unsigned field, FILE *out)
{
    g_autoptr(GString) prefix = g_string_new(NULL);

    for (guint i = 0; i < bins->len; i++) {
        evt_pb_wrap(prefix, field, evt_bin_size(bins->pdata[i]));
        evt_pb_flush(prefix, out);
        evt_bin_write(bins->pdata[i], out);
    }
}
