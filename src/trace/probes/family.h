/*
 * What a probe family provides, and what it may use. To add a family, define a `struct family` in
 * a file of its own, declare it at the end of this one, and put it in the table in family.c.
 */
#pragma once

#include "base/table.h"
#include "trace/probes/probes.h"

struct cleanup {
    void (*release)(void *state);
    void *state;
};

struct probes {
    struct probe_options options;
    struct arena arena; /* for targets, signatures, types and messages */
    bool is_listing;    /* for -l: nothing will be attached */
    struct table states;
    VECTOR(struct cleanup) cleanups;
};

struct family {
    struct family_traits traits; /* first, so that a target's family leads back here */
    const char *keyword;         /* how a probe starts, if that is not the name in the traits */
    const char *aliases[2];
    bool is_listed; /* by a pattern that names no family */

    /* Gets every part of the probe, the family's name first. */
    enum search_outcome (*find)(struct probes *probes, const struct family *family,
                                struct search *search);

    /* Each of the rest may be NULL. */

    const struct signature *(*describe)(struct probes *probes, const struct target *target,
                                        struct failure *failure);
    /* See attach.h. */
    bool (*attach)(struct probes *probes, const struct attach_job *job, struct failure *failure);
    /* After everything is attached. */
    bool (*start)(struct probes *probes, struct text *out, struct failure *failure);

    /* Replaces `find` for -l. */
    enum search_outcome (*list)(struct probes *probes, const struct family *family,
                                struct search *search);
    /* For -l, where that shows something other than the target's name. */
    const char *(*listed_name)(struct probes *probes, const struct target *target);
    /* For -lv: a line for each argument, indented by four spaces. */
    void (*list_arguments)(struct probes *probes, const struct target *target, struct text *out);

    /* The BTF of the module that the target is in, which is searched before the kernel's. */
    struct btf_scope *(*home)(struct probes *probes, const struct target *target);
    /* As in struct environment. Where the first two return NULL, the kernel is asked. */
    const struct type *(*find_type)(struct probes *probes, const struct target *target,
                                    enum type_tag tag, const char *name);
    const struct type *(*find_enumerator)(struct probes *probes, const struct target *target,
                                          const char *name, uint64_t *value);
    bool (*find_user_symbol)(struct probes *probes, const struct target *target, const char *name,
                             struct user_symbol *symbol, struct failure *failure);
};

/* Ends with NULL. */
extern const struct family *const families[];

/* How the family's probes start. */
const char *family_name(const struct family *family);
/* By its name or an alias, in any case. NULL if there is none. */
const struct family *family_named(const char *name);
const struct family *family_of(const struct target *target);

/*
 * A module's own state, zeroed at first and found again by `name`. `release` (may be NULL) is
 * called on it when the probes close; the memory itself is the arena's.
 */
void *probes_state(struct probes *probes, const char *name, size_t size,
                   void (*release)(void *state));
/* Whether the user has turned off a kernel feature, such as "uprobe_multi". */
bool probes_is_disabled(const struct probes *probes, const char *feature);

/* Adds a target named "FAMILY:" and then the format. */
__attribute__((returns_nonnull, format(printf, 5, 6))) struct target *
search_add(struct probes *probes, struct search *search, const struct family *family, void *details,
           const char *format, ...);
/* Found if there are targets. If not, says "No matches for ..." and keeps search->hint. */
enum search_outcome search_conclude(struct probes *probes, const struct family *family,
                                    struct search *search);
/* Sets the message and is SEARCH_INVALID. */
__attribute__((format(printf, 3, 4))) enum search_outcome
search_refuse(struct probes *probes, struct search *search, const char *format, ...);
/* The same for a probe with the wrong parts. `forms` shows the right ones. */
enum search_outcome search_refuse_form(struct probes *probes, struct search *search,
                                       const char *forms);
/* For a probe that the kernel, or the user's privileges, cannot serve at all. */
enum search_outcome search_lack(struct probes *probes, struct search *search, const char *what);
/* For a family's `list`: a target "FAMILY:NAME:" if the name matches the probe's second part. */
void search_offer_choice(struct probes *probes, struct search *search, const struct family *family,
                         const char *name);
/* For a family's `listed_name`: the same form, without the count that follows. */
const char *target_name_as_choice(struct probes *probes, const struct target *target);

/*
 * argN and sargN, or retval, of a function in the C calling convention. The context is the
 * registers at its entry, or at its return. The caller may add to the result.
 */
struct signature *signature_of_call(struct probes *probes, bool is_return);

extern const struct family begin_family, end_family, test_family, bench_family, self_family;
extern const struct family interval_family, profile_family, software_family, hardware_family;
extern const struct family tracepoint_family, raw_tracepoint_family;
extern const struct family kprobe_family, kretprobe_family, fentry_family, fexit_family;
extern const struct family watchpoint_family, iterator_family;
extern const struct family uprobe_family, uretprobe_family, usdt_family;
