#include "system/running_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/memory.h"

static void add_functions(struct arena *arena, int program, program_function_vector *functions)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    if (bpf_obj_get_info_by_fd(program, &info, &size) != 0 || !info.btf_id ||
        info.type == BPF_PROG_TYPE_TRACING)
        return;
    struct bpf_func_info *records = arena_array(arena, struct bpf_func_info, info.nr_func_info);
    info = (struct bpf_prog_info){.nr_func_info = info.nr_func_info,
                                  .func_info_rec_size = sizeof *records,
                                  .func_info = (uintptr_t)records};
    if (bpf_obj_get_info_by_fd(program, &info, &size) != 0)
        return;
    struct btf *btf = btf__load_from_kernel_by_id(info.btf_id);
    for (uint32_t i = 0; btf && i < info.nr_func_info; i++) {
        const struct btf_type *function = btf__type_by_id(btf, records[i].type_id);
        const char *name = arena_string(arena, btf__name_by_offset(btf, function->name_off));
        arena_push(arena, functions, (struct program_function){info.id, records[i].type_id, name});
    }
    btf__free(btf);
}

program_function_vector running_programs_list(struct arena *arena)
{
    program_function_vector functions = {0};
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(id);
        if (program >= 0)
            add_functions(arena, program, &functions);
    }
    return functions;
}
