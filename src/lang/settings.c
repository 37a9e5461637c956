#include "lang/settings.h"

#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "lang/syntax/lexer.h"

const char *const stack_mode_names[] = {"bpftrace", "perf", "raw", "build_id", NULL};
const char *const license_names[] = {"Dual MIT/GPL",
                                     "Dual BSD/GPL",
                                     "Dual MPL/GPL",
                                     "GPL and additional rights",
                                     "GPL v2",
                                     "GPL",
                                     NULL};
static const char *const policies[] = {"error", "warn", "ignore", NULL};
static const char *const stabilities[] = {"error", "warn", "enable", NULL};
static const char *const caches[] = {"PER_PROGRAM", "PER_PID", "NONE", NULL};

#define SETTING(member, kind, ...)                                                                 \
    {                                                                                              \
#member, SETTING_##kind, offsetof(struct settings, member), .initial = __VA_ARGS__         \
    }

const struct setting_traits setting_traits[] = {
    SETTING(cache_user_symbols, CHOICE, "PER_PID", .choices = caches),
    SETTING(cpp_demangle, SWITCH, "true"),
    SETTING(dummy_ts_map, TEXT, ""),
    SETTING(lazy_symbolication, SWITCH, "true"),
    SETTING(license, CHOICE, "GPL", .choices = license_names),
    SETTING(log_size, NUMBER, "1000000", .most = 1 << 30),
    SETTING(max_bpf_progs, NUMBER, "1024", .least = 1, .most = INT32_MAX),
    SETTING(max_cat_bytes, NUMBER, "10240", .most = INT32_MAX),
    SETTING(max_map_keys, NUMBER, "100000", .least = 1, .most = 1 << 27),
    SETTING(max_probes, NUMBER, "1024", .least = 1, .most = INT32_MAX),
    SETTING(max_strlen, NUMBER, "1024", .least = 1, .most = 1 << 16),
    SETTING(missing_probes, CHOICE, "error", .choices = policies),
    SETTING(on_stack_limit, NUMBER, "32", .most = INT32_MAX),
    SETTING(perf_rb_pages, NUMBER, "0", .most = 1 << 18),
    SETTING(print_maps_on_exit, SWITCH, "true"),
    SETTING(show_debug_info, SWITCH, "false"),
    SETTING(stack_mode, CHOICE, "bpftrace", .choices = stack_mode_names),
    SETTING(str_trunc_trailer, TEXT, ".."),
    SETTING(unstable_tseries, CHOICE, "enable", .choices = stabilities),
    SETTING(use_blazesym, SWITCH, "false"),
    {0},
};

static const char prefix[] = "BPFTRACE_";

bool settings_parse_switch(const char *text, uint64_t *value)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i & 1;
            return true;
        }
    }
    return false;
}

static bool parse_value(const struct setting_traits *traits, const char *text, uint64_t *value)
{
    if (traits->kind == SETTING_NUMBER)
        return !lexer_parse_integer(text, value) && *value >= traits->least &&
               *value <= traits->most;
    if (traits->kind == SETTING_SWITCH)
        return settings_parse_switch(text, value);
    for (*value = 0; traits->choices[*value]; ++*value)
        if (strcasecmp(text, traits->choices[*value]) == 0)
            return true;
    if (traits->choices != stabilities || !settings_parse_switch(text, value))
        return false;
    *value *= 2;
    return true;
}

static const char *valid_values(struct arena *arena, const struct setting_traits *traits)
{
    if (traits->kind == SETTING_NUMBER)
        return arena_format(arena, "%llu to %llu", (unsigned long long)traits->least,
                            (unsigned long long)traits->most);
    if (traits->kind == SETTING_SWITCH)
        return "true, false";
    const char *list = traits->choices[0];
    for (size_t i = 1; traits->choices[i]; i++)
        list = arena_format(arena, "%s, %s", list, traits->choices[i]);
    return list;
}

static void apply(struct settings *settings, struct diagnostics *diagnostics,
                  const struct setting_traits *traits, struct setting setting)
{
    void *member = (char *)settings + traits->offset;
    if (traits->kind == SETTING_TEXT)
        *(const char **)member = setting.value;
    else if (!parse_value(traits, setting.value, member))
        diagnose_error(diagnostics, setting.span,
                       "Invalid value for %s. Found: %s. Valid values: %s", setting.name,
                       setting.value, valid_values(diagnostics->arena, traits));
}

static const char *current_name(const char *name)
{
    static const char *const renamed[][2] = {{"strlen", "max_strlen"},
                                             {"map_keys_max", "max_map_keys"},
                                             {"cat_bytes_max", "max_cat_bytes"}};
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcasecmp(name, renamed[i][0]) == 0)
            return renamed[i][1];
    return name;
}

static const struct setting_traits *find(const char *name)
{
    /* Nothing is unstable in sonde, but scripts switch on what is or was unstable in bpftrace. */
    static const struct setting_traits unstable =
        SETTING(unstable, CHOICE, "", .choices = stabilities);
    static const struct setting_traits retired = SETTING(unstable, NUMBER, "", .most = UINT64_MAX);
    if (strncasecmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    name = current_name(name);
    if (strcasecmp(name, "max_type_res_iterations") == 0 || strcasecmp(name, "max_ast_nodes") == 0)
        return &retired;
    for (const struct setting_traits *traits = setting_traits; traits->name; traits++)
        if (strcasecmp(name, traits->name) == 0)
            return traits;
    return strncasecmp(name, "unstable_", strlen("unstable_")) == 0 ? &unstable : NULL;
}

static _Noreturn void refuse_name(struct diagnostics *diagnostics, const struct setting *setting)
{
    struct nearest nearest = {.wanted = setting->name};
    for (const struct setting_traits *traits = setting_traits; traits->name; traits++)
        nearest_offer(&nearest, traits->name);
    diagnose_error_hint(diagnostics, setting->span, nearest_hint(&nearest, diagnostics->arena),
                        "%s: not a known configuration option", setting->name);
}

void settings_gather(struct settings *settings, struct diagnostics *diagnostics,
                     const struct script *script, char *const *variables)
{
    for (const struct setting_traits *traits = setting_traits; traits->name; traits++)
        apply(settings, diagnostics, traits, (struct setting){.value = traits->initial});
    vector_each (setting, &script->settings) {
        const struct setting_traits *traits = find(setting->name);
        if (!traits)
            refuse_name(diagnostics, setting);
        apply(settings, diagnostics, traits, *setting);
    }
    for (; variables && *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        if (!equals || !string_after(*variables, prefix))
            continue;
        const char *name = arena_copy(diagnostics->arena, *variables, equals - *variables);
        const struct setting_traits *traits = find(name);
        if (traits)
            apply(settings, diagnostics, traits,
                  (struct setting){.name = name, .value = equals + 1});
    }
}
