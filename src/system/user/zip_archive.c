#include "system/user/zip_archive.h"

#include <stdint.h>
#include <string.h>

struct __attribute__((packed)) directory_end {
    char signature[4];
    uint16_t disks[2], count_on_disk, count;
    uint32_t size, offset;
    uint16_t comment_length;
};

struct __attribute__((packed)) directory_entry {
    char signature[4];
    uint16_t versions[2], flags, method, time, date;
    uint32_t checksum, stored_size, size;
    uint16_t name_length, extra_length, comment_length, disk, internal_attributes;
    uint32_t external_attributes, offset;
};

struct __attribute__((packed)) member_header {
    char signature[4];
    char as_in_the_directory[22];
    uint16_t name_length, extra_length;
};

enum { ENCRYPTED = 1 };

static const void *record_at(const char *archive, size_t size, size_t offset, size_t record_size,
                             const char *signature)
{
    bool fits = offset <= size && record_size <= size - offset;
    return fits && memcmp(archive + offset, signature, 4) == 0 ? archive + offset : NULL;
}

static const struct directory_entry *find_entry(const char *archive, size_t size, const char *name)
{
    const struct directory_end *end = NULL;
    for (size_t back = sizeof *end; !end && back <= size && back <= sizeof *end + UINT16_MAX;
         back++)
        end = record_at(archive, size, size - back, sizeof *end, "PK\5\6");
    const struct directory_entry *entry;
    for (size_t at = end ? end->offset : size;
         (entry = record_at(archive, size, at, sizeof *entry + strlen(name), "PK\1\2"));
         at += sizeof *entry + entry->name_length + entry->extra_length + entry->comment_length)
        if (entry->name_length == strlen(name) && memcmp(entry + 1, name, entry->name_length) == 0)
            return entry;
    return NULL;
}

bool zip_find_member(const char *archive, size_t size, const char *name, struct zip_member *member,
                     struct failure *failure)
{
    const struct directory_entry *entry = find_entry(archive, size, name);
    if (!entry)
        return fail(failure, "it is not a zip archive that has %s in it", name);
    if (entry->method || (entry->flags & ENCRYPTED))
        return fail(failure, "%s is compressed or encrypted, so no process can run it in place",
                    name);
    const struct member_header *header =
        record_at(archive, size, entry->offset, sizeof *header, "PK\3\4");
    if (header)
        *member = (struct zip_member){entry->offset + sizeof *header + header->name_length +
                                          header->extra_length,
                                      entry->size};
    if (!header || member->offset + member->size > size)
        return fail(failure, "the archive is damaged");
    return true;
}
