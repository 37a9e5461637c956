#include "trace/probes/declarations.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/pattern.h"

/* libbpf knows how to write C's declarators, but only from its own copy of the types. */
struct writer {
    struct btf *btf;
    struct btf_dump *dump;
    struct text *out;
};

__attribute__((format(printf, 2, 0))) static void append(void *context, const char *format,
                                                         va_list arguments)
{
    const struct writer *writer = context;
    text_vprintf(writer->out, format, arguments);
}

static void close_writer(void *state)
{
    struct writer *writer = state;
    btf_dump__free(writer->dump);
    btf__free(writer->btf);
}

static struct writer *writer_of(struct probes *probes, const struct btf_scope *scope)
{
    struct btf *base = scope->kernel ? writer_of(probes, scope->kernel)->btf : NULL;
    AUTO_FREE char *path = memory_format(BTF_DIRECTORY "/%s", scope->name);
    struct writer *writer = probes_state(probes, path, sizeof *writer, close_writer);
    if (!writer->btf && (writer->btf = btf__parse_raw_split(path, base)))
        writer->dump = btf_dump__new(writer->btf, append, writer, NULL);
    return writer;
}

static void write_type(struct probes *probes, struct kernel_entity type,
                       const struct btf_dump_emit_type_decl_opts *options, struct text *out)
{
    struct writer *writer = writer_of(probes, type.scope);
    writer->out = out;
    if (!writer->dump || btf_dump__emit_type_decl(writer->dump, type.id, options) != 0)
        text_printf(out, "? %s", options->field_name);
}

void declarations_write_argument(struct probes *probes, struct kernel_entity type, const char *name,
                                 struct text *out)
{
    LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .field_name = "", .strip_mods = true);
    text_append(out, "    ");
    write_type(probes, type, &options, out);
    text_printf(out, " %s\n", name);
}

static void write_member(struct probes *probes, struct btf_scope *scope,
                         const struct btf_type *owner, uint32_t index, struct text *out)
{
    const struct btf_member *member = &btf_members(owner)[index];
    LIBBPF_OPTS(btf_dump_emit_type_decl_opts, options, .indent_level = 1,
                .field_name = btf_file_string(&scope->file, member->name_off));
    text_append_char(out, '\t');
    write_type(probes, (struct kernel_entity){scope, member->type}, &options, out);
    if (btf_member_bitfield_size(owner, index))
        text_printf(out, ": %u", btf_member_bitfield_size(owner, index));
    text_append(out, ";\n");
}

static void write_enumerator(const struct btf_scope *scope, const struct btf_type *owner,
                             uint32_t index, struct text *out)
{
    uint64_t value = btf_enumerator_value(owner, index);
    text_printf(out, btf_kflag(owner) ? "\t%s = %" PRId64 ",\n" : "\t%s = %" PRIu64 ",\n",
                btf_file_string(&scope->file, btf_enumerator_name_offset(owner, index)), value);
}

static void write_definition(struct probes *probes, struct kernel_entity entity, enum type_tag tag,
                             struct text *out)
{
    const struct btf_type *type = btf_file_type(&entity.scope->file, entity.id);
    text_printf(out, "%s: %s %s {\n", entity.scope->name, declarations_keyword(tag),
                btf_file_name(&entity.scope->file, entity.id));
    for (uint32_t i = 0; i < btf_vlen(type); i++) {
        if (tag == TAG_ENUM)
            write_enumerator(entity.scope, type, i, out);
        else
            write_member(probes, entity.scope, type, i, out);
    }
    text_append(out, "};\n\n");
}

static void write_distinct_names(string_vector *names, enum type_tag tag, struct text *out)
{
    vector_sort(names, vector_compare_strings);
    vector_each (name, names)
        if (name == names->items || !string_equal(name[-1], *name))
            text_printf(out, "%s %s\n", declarations_keyword(tag), *name);
}

bool declarations_list(struct probes *probes, enum type_tag tag, const char *pattern, bool verbose,
                       struct text *out, struct failure *failure)
{
    if (!kernel_scope(probes, failure))
        return false;
    string_vector names = {0};
    struct btf_scope *scope;
    for (size_t cursor = 0; (scope = kernel_scope_next(probes, "*", &cursor));) {
        for (uint32_t id = scope->file.first_id; id < scope->file.end_id; id++) {
            const char *name = btf_file_name(&scope->file, id);
            if (!(btf_kinds_of_tag(tag) >> btf_kind(btf_file_type(&scope->file, id)) & 1) ||
                !*name || !pattern_matches(pattern, name))
                continue;
            if (verbose)
                write_definition(probes, (struct kernel_entity){scope, id}, tag, out);
            else
                arena_push(&probes->arena, &names, name);
        }
    }
    write_distinct_names(&names, tag, out);
    return true;
}

const char *declarations_keyword(enum type_tag tag)
{
    return tag == TAG_STRUCT ? "struct" : tag == TAG_UNION ? "union" : "enum";
}
