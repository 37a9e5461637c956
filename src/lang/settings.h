/* The config block and its environment variables. */
#pragma once

#include "lang/syntax/syntax.h"

enum policy { POLICY_ERROR, POLICY_WARN, POLICY_IGNORE };

/* Every member is a word or a string, so that one table can set them all. */
struct settings {
    uint64_t max_bpf_progs, max_cat_bytes, max_map_keys, max_probes, max_strlen;
    uint64_t log_size, perf_rb_pages;
    uint64_t cpp_demangle, print_maps_on_exit, show_debug_info;
    uint64_t missing_probes; /* enum policy */
    uint64_t stack_mode;     /* enum stack_mode */
    uint64_t license;
    uint64_t unstable_tseries;
    const char *str_trunc_trailer;
    const char *dummy_ts_map; /* a map that tseries() reads in place of the clock */
    /* Accepted for bpftrace's sake, with nothing to control here. */
    uint64_t cache_user_symbols, lazy_symbolication, use_blazesym, on_stack_limit, unstable;
};

enum setting_kind { SETTING_NUMBER, SETTING_SWITCH, SETTING_CHOICE, SETTING_TEXT };

struct setting_traits {
    const char *name;
    enum setting_kind kind;
    size_t offset;
    const char *initial;
    uint64_t least, most;
    const char *const *choices; /* ends with NULL */
};

extern const struct setting_traits setting_traits[]; /* ends with a NULL name */
extern const char *const stack_mode_names[], *const license_names[];

/* The defaults, then the script's settings, then BPFTRACE_ entries of `variables` (as environ). */
void settings_gather(struct settings *settings, struct diagnostics *diagnostics,
                     const struct script *script, char *const *variables);
/* Reads true, false, 1, 0 and the like. */
bool settings_parse_switch(const char *text, uint64_t *value);
