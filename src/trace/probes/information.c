/* --info: what the kernel offers. */
#include <bpf/libbpf.h>
#include <sys/utsname.h>

#include "system/features.h"
#include "trace/probes/attach.h"
#include "trace/probes/kernel_files.h"
#include "trace/probes/kernel_types.h"

static void write_feature(struct text *out, const char *name, bool is_present)
{
    text_printf(out, "  %s: %s\n", name, is_present ? "yes" : "no");
}

static bool has_helper(enum bpf_func_id helper)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, NULL) == 1;
}

static bool can_trace(struct probes *probes, enum bpf_attach_type type, const char *function)
{
    return attach_is_possible(&(struct load_request){
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = type,
        .attach_btf_id = kernel_find_function(probes, KERNEL_MODULE, function).id});
}

static bool has_fentry(struct probes *probes)
{
    return feature_has_function_tracing() && can_trace(probes, BPF_TRACE_FENTRY, "vfs_read");
}

static void write_kernel_features(struct probes *probes, struct text *out)
{
    size_t first_module = 1;
    text_append(out, "\nKernel helpers\n");
    write_feature(out, "dpath", has_fentry(probes));
    write_feature(out, "get_tai_ns", has_helper(BPF_FUNC_ktime_get_tai_ns));
    write_feature(out, "get_func_ip", has_helper(BPF_FUNC_get_func_ip));
    write_feature(out, "lookup_percpu_elem", has_helper(BPF_FUNC_map_lookup_percpu_elem));
    write_feature(out, "loop", has_helper(BPF_FUNC_loop));
    text_append(out, "\nKernel features\n");
    write_feature(out, "btf", kernel_scope(probes, NULL));
    write_feature(out, "module btf", kernel_scope_next(probes, "*", &first_module));
}

static void write_probe_types(struct probes *probes, struct text *out)
{
    struct failure ignored;
    text_append(out, "\nProbe types\n");
    write_feature(out, "tracepoint", kernel_files_events(probes, &ignored));
    write_feature(out, "kprobe", feature_has_kprobes());
    write_feature(out, "kprobe_multi", feature_has_kprobe_multi());
    write_feature(out, "kprobe_session", feature_has_kprobe_session());
    write_feature(out, "fentry", has_fentry(probes));
    write_feature(out, "uprobe", feature_has_uprobes());
    write_feature(out, "uprobe_multi", feature_has_uprobe_multi());
    write_feature(out, "hardware", feature_has_hardware_counters());
    write_feature(out, "iter", can_trace(probes, BPF_TRACE_ITER, "bpf_iter_task"));
}

void probes_write_features(struct probes *probes, struct text *out)
{
    struct utsname system;
    uname(&system);
    text_printf(out, "System\n  OS: %s %s %s\n  Arch: %s\n", system.sysname, system.release,
                system.version, system.machine);
    write_kernel_features(probes, out);
    write_probe_types(probes, out);
}
