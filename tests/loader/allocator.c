/* Preloaded, it stands for a program's own allocator and its own, different, GLib. A block that
 * crosses between this allocator and libc's aborts, and so does any call of the GLib names. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

void *__libc_malloc(size_t size);
void __libc_free(void *block);

struct header {
    void *block;
    size_t size;
    const void *owner;
};

static const char owner;

static struct header *header_of(void *memory)
{
    struct header *header = (struct header *)memory - 1;

    if (header->owner != &owner)
        abort();
    return header;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORT void *memalign(size_t alignment, size_t size)
{
    size_t unit = alignment < 32 ? 32 : alignment;
    char *block = size < SIZE_MAX / 2 ? __libc_malloc(size + 2 * unit) : NULL;

    if (!block)
        return NULL;

    char *memory = block + 2 * unit - (uintptr_t)block % unit;

    ((struct header *)memory)[-1] = (struct header){block, size, &owner};
    return memory;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

EXPORT int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}

EXPORT void *malloc(size_t size)
{
    return memalign(1, size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    void *memory = __builtin_mul_overflow(count, size, &size) ? NULL : memalign(1, size);

    return memory ? memset(memory, 0, size) : NULL;
}

EXPORT void free(void *memory)
{
    if (memory) {
        struct header *header = header_of(memory);

        header->owner = NULL;
        __libc_free(header->block);
    }
}

EXPORT size_t malloc_usable_size(void *memory)
{
    return memory ? header_of(memory)->size : 0;
}

EXPORT void *realloc(void *memory, size_t size)
{
    size_t old_size = malloc_usable_size(memory);
    void *moved = memalign(1, size);

    if (moved && memory) {
        memcpy(moved, memory, old_size < size ? old_size : size);
        free(memory);
    }
    return moved;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#define OTHER_GLIB(name)    \
    EXPORT void name(void); \
    void name(void)         \
    {                       \
        abort();            \
    }

OTHER_GLIB(g_malloc)
OTHER_GLIB(g_malloc0)
OTHER_GLIB(g_free)
OTHER_GLIB(g_hash_table_new)
OTHER_GLIB(g_strdup_printf)
