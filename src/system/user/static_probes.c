#include "system/user/static_probes.h"

#include <string.h>

#include "base/memory.h"

#define NOTE_OWNER "stapsdt"

enum { NOTE_TYPE = 3 };

/* Three addresses, then three strings. `base` is where .stapsdt.base is now, or 0. */
static bool parse_note(const char *bytes, size_t size, uint64_t base, struct static_probe *probe)
{
    struct {
        uint64_t site, base, semaphore;
    } linked;
    if (size < sizeof linked)
        return false;
    memcpy(&linked, bytes, sizeof linked);
    /* Prelinking moves the code and leaves the notes as they were. */
    uint64_t shift = base && linked.base ? base - linked.base : 0;
    probe->address = linked.site + shift;
    probe->semaphore = linked.semaphore ? linked.semaphore + shift : 0;
    const char **strings[] = {&probe->provider, &probe->name, &probe->arguments};
    for (size_t i = 0, at = sizeof linked; i < COUNT_OF(strings); i++) {
        *strings[i] = bytes + at;
        at += strnlen(bytes + at, size - at) + 1;
        if (at > size)
            return false;
    }
    return true;
}

static_probe_vector static_probes_read(struct binary *binary)
{
    static_probe_vector probes = {0};
    GElf_Shdr header;
    uint64_t base = binary_section(binary, ".stapsdt.base", &header) ? header.sh_addr : 0;
    Elf_Data *data = elf_getdata(binary_section(binary, ".note.stapsdt", &header), NULL);
    if (!data || !data->d_buf || !binary->is_native)
        return probes;
    const char *bytes = data->d_buf;
    GElf_Nhdr note;
    for (size_t at = 0, owner, body; (at = gelf_getnote(data, at, &note, &owner, &body));) {
        struct static_probe probe;
        if (note.n_type != NOTE_TYPE || note.n_namesz != sizeof NOTE_OWNER ||
            memcmp(bytes + owner, NOTE_OWNER, sizeof NOTE_OWNER) != 0 ||
            !parse_note(bytes + body, note.n_descsz, base, &probe))
            continue;
        /* The note of a function that the linker discarded may be left behind. */
        const struct segment *segment = binary_segment_at(binary, probe.address);
        if (probe.address && segment && segment->is_code)
            arena_push(&binary->arena, &probes, probe);
    }
    return probes;
}
