#include "trace/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

/* Kernels before 6.4 keep the start of a log that overflows, and the reason is at the end. */
enum { LOG_SIZE = 64 << 20 };
enum { FUNCTION_TYPE = 3 };

/* The kernel calls back only functions that have a BTF type. It does not mind which. */
static int describe_functions(struct loader *loader)
{
    if (!loader->btf) {
        struct btf *btf = loader->btf = btf__new_empty();
        if (!btf)
            return -1;
        int prototype = btf__add_func_proto(btf, btf__add_int(btf, "int", 4, BTF_INT_SIGNED));
        if (btf__add_func(btf, "sonde", BTF_FUNC_STATIC, prototype) != FUNCTION_TYPE ||
            btf__load_into_kernel(btf) != 0)
            return -1;
    }
    return btf__fd(loader->btf);
}

static int try_load(struct loader *loader, const struct unit *unit,
                    const struct load_request *request, char *log)
{
    const struct code *code = &unit->code;
    size_t count = code->function_starts.count;
    AUTO_FREE struct bpf_func_info *functions = memory_zeroed(count, sizeof *functions);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = request->attach_type,
                .attach_btf_id = request->attach_btf_id,
                .attach_btf_obj_fd = request->attach_btf_descriptor,
                .attach_prog_fd = request->attach_program_descriptor,
                .fd_array = loader->resources->descriptors, .log_buf = log,
                .log_size = log ? LOG_SIZE : 0, .log_level = log ? 1 : 0);
    if (count > 1) {
        for (size_t i = 0; i < count; i++)
            functions[i] = (struct bpf_func_info){code->function_starts.items[i], FUNCTION_TYPE};
        options.func_info = functions;
        options.func_info_cnt = count;
        options.func_info_rec_size = sizeof *functions;
        options.prog_btf_fd = describe_functions(loader);
    }
    char name[BPF_OBJ_NAME_LEN];
    resources_name(name, unit->targets.items[0]->name);
    return bpf_prog_load(request->type, name,
                         license_names[loader->resources->program->settings.license],
                         code->instructions.items, code->instructions.count, &options);
}

struct refusal {
    const char *reason; /* the log's last words */
    const char *helper; /* that the last instruction calls, or NULL */
    unsigned long instruction;
};

/* Cuts the log into lines. Those about an instruction read "12: (85) call bpf_d_path#147". */
static struct refusal read_log(char *log)
{
    struct refusal refusal = {"", NULL, ULONG_MAX};
    for (char *line; (line = strsep(&log, "\n"));) {
        char *end;
        unsigned long number = strtoul(line, &end, 10);
        const char *call = string_after(end, ": (85) call ");
        if (end != line && string_after(end, ": (")) {
            refusal.instruction = number;
            refusal.helper = call;
            *strchrnul(end, '#') = '\0';
        } else if (*line && !string_after(line, "processed ") &&
                   !string_after(line, "verification time") && !string_after(line, "stack depth")) {
            refusal.reason = line;
        }
    }
    return refusal;
}

static void explain(struct loader *loader, const struct unit *unit, char *log, int error,
                    struct failure *failure)
{
    struct refusal refusal = read_log(log);
    const char *name = unit->targets.items[0]->name, *reason = refusal.reason;
    const struct span *origin = refusal.instruction < unit->code.origins.count
                                    ? unit->code.origins.items[refusal.instruction]
                                    : NULL;
    loader->refused = origin ? *origin : unit->span;
    errno = error;
    if (refusal.helper && (strstr(reason, "not allowed") || strstr(reason, "unknown func") ||
                           strstr(reason, "cannot use helper") || strstr(reason, "invalid func")))
        failure_set(failure, "helper %s not allowed in probe", refusal.helper);
    else if (error == E2BIG || error == ERANGE || strstr(reason, "too complex") ||
             strstr(reason, "too large"))
        failure_set(failure,
                    "the kernel finds the actions of %s too large to verify; make them shorter, or "
                    "nest fewer loops",
                    name);
    else if (!origin)
        failure_set(failure, "the kernel refuses a program for %s: %m%s%s", name,
                    *reason ? ": " : "", reason);
    else
        failure_set(
            failure,
            "the kernel refuses the code that sonde made for this. Unless it hands a helper a "
            "pointer "
            "of the wrong kind, that is a fault in sonde; -d verifier shows the kernel's reasons");
}

int loader_load(struct loader *loader, const struct unit *unit, const struct load_request *request,
                struct failure *failure)
{
    int descriptor = loader->shows_log ? -1 : try_load(loader, unit, request, NULL), error = errno;
    if (descriptor >= 0)
        return descriptor;
    AUTO_FREE char *log = memory_zeroed(LOG_SIZE, 1);
    descriptor = try_load(loader, unit, request, log);
    if (loader->shows_log) {
        error = errno;
        fprintf(stderr, "%s\n%s", unit->targets.items[0]->name, log);
        /* A log that overflows fails the load by itself. */
        if (descriptor < 0 && (descriptor = try_load(loader, unit, request, NULL)) < 0)
            error = errno;
    }
    if (descriptor >= 0)
        return descriptor;
    explain(loader, unit, log, error, failure);
    errno = error;
    return -1;
}

void loader_close(struct loader *loader)
{
    btf__free(loader->btf);
    loader->btf = NULL;
}
