/* What the running kernel can do. Each answer is found by trying, so most need privileges. */
#pragma once

#include <bpf/bpf.h>
#include <stdbool.h>

/* Attach types that are newer than the oldest headers that sonde builds with. */
enum { ATTACH_UPROBE_MULTI = 48, ATTACH_KPROBE_SESSION = 56 };

bool feature_has_kprobes(void);
/* Whether functions can be patched at their entry, as fentry and fexit need. */
bool feature_has_function_tracing(void);
/* Whether the kernel takes a program that does nothing, with these options. If not, see errno. */
bool feature_accepts_program(enum bpf_prog_type type, struct bpf_prog_load_opts *options);
bool feature_has_kprobe_multi(void);
bool feature_has_kprobe_session(void);
bool feature_has_uprobes(void);
bool feature_has_uprobe_multi(void);
bool feature_has_hardware_counters(void);
/* For what cannot be tried cheaply. */
bool feature_is_release_at_least(unsigned major, unsigned minor);
