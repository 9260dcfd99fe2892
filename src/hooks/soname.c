#include "hooks/soname.h"

#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static bool read_at(int fd, void *buffer, size_t size, Elf64_Off offset)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(int fd, const Elf64_Ehdr *file, unsigned index, Elf64_Shdr *section)
{
    return index < file->e_shnum &&
           read_at(fd, section, sizeof *section, file->e_shoff + index * sizeof *section);
}

static char *read_soname(int fd)
{
    Elf64_Ehdr file;
    Elf64_Shdr dynamic = {0}, strings;
    Elf64_Dyn entry;
    char name[128] = "";

    if (!read_at(fd, &file, sizeof file, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    for (unsigned i = 0; dynamic.sh_type != SHT_DYNAMIC; i++)
        if (!read_section(fd, &file, i, &dynamic))
            return NULL;
    if (!read_section(fd, &file, dynamic.sh_link, &strings))
        return NULL;
    for (Elf64_Xword at = 0; at < dynamic.sh_size; at += sizeof entry) {
        if (!read_at(fd, &entry, sizeof entry, dynamic.sh_offset + at))
            break;
        if (entry.d_tag == DT_SONAME &&
            pread(fd, name, sizeof name - 1, (off_t)(strings.sh_offset + entry.d_un.d_val)) > 0)
            return g_strdup(name);
    }
    return NULL;
}

char *evt_soname(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return NULL;

    char *soname = read_soname(fd);

    close(fd);
    return soname;
}
