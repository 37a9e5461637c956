/* What the compiler knows about one place that a probe attaches to. */
#pragma once

#include "lang/type.h"

/* When a family's programs run. */
enum phase {
    PHASE_LIVE, /* attached to events, between begin and end */
    PHASE_BEGIN,
    PHASE_END,
    PHASE_SIGNAL,
    PHASE_TEST,
    PHASE_BENCH,
    PHASE_ITERATOR,
};

/* What the program's context points to. */
enum context_kind {
    CONTEXT_NONE,
    CONTEXT_REGISTERS, /* struct pt_regs */
    CONTEXT_SAMPLE,    /* struct bpf_perf_event_data, which starts with the registers */
    CONTEXT_DATA,      /* a tracepoint's record, or an array of arguments */
};

struct family_traits {
    const char *name; /* in full, as `probetype` gives it */
    enum phase phase;
    enum context_kind context;
    bool is_user;        /* fires in user space */
    bool is_timer;       /* fires at a rate that the script chose, on one CPU */
    bool has_cookie;     /* bpf_get_attach_cookie() gives the target's cookie on every kernel */
    bool follows_pid;    /* attaches to the -p process alone, or is not about any process */
    bool is_pinned;      /* an iterator that outlives sonde, and prints to whoever reads it */
    int32_t result_code; /* what the program returns to the kernel */
    /* In place of a cookie: where a uint32 is that holds the target's `key`. May be NULL. */
    const struct location *key;
};

struct target {
    const struct family_traits *family;
    const char *name;     /* as `probe` gives it: "kprobe:vfs_read" */
    const char *identity; /* equal where two names are one event; NULL if the name is enough */
    const char *function; /* as `func` gives it; NULL to take that from the instruction pointer */
    uint32_t key;         /* a small number that no other target of the family has */
    void *details;        /* the family's own */
    uint64_t cookie;      /* set by the compiler */
};

typedef VECTOR(struct target *) target_vector;

enum location_kind {
    LOCATION_NONE,     /* known to exist, but not readable */
    LOCATION_CONTEXT,  /* in the context, at `offset` */
    LOCATION_WORD,     /* the same, in a word that the verifier allows only whole reads of */
    LOCATION_CONSTANT, /* `offset` is the value */
    LOCATION_MEMORY,   /* at base + index * scale + offset, where both are words of the context */
    LOCATION_DATA,     /* a tracepoint's __data_loc at `offset`; the value is the data's address */
    LOCATION_RELATIVE_DATA, /* the same for __rel_loc */
};

enum { NO_REGISTER = -1, CONTEXT_ADDRESS = -2 };

struct location {
    enum location_kind kind;
    int64_t offset;
    int16_t base, index; /* offsets in the context, or NO_REGISTER; a base may be CONTEXT_ADDRESS */
    uint8_t scale;
    /* The bytes to read and how to widen them, where they differ from the type's; else 0. */
    uint8_t size;
    bool is_signed;
};

struct argument {
    const char *name;
    const struct type *type;
    struct location location;
    /* Sets the type on first use, as finding it may take reading BTF. NULL once done. */
    void (*complete)(struct argument *argument);
    void *origin; /* for `complete` */
};

typedef VECTOR(struct argument) argument_vector;

/* Targets whose signatures are equal share one program. */
struct signature {
    argument_vector numbered;   /* arg0, arg1... */
    argument_vector stacked;    /* sarg0, sarg1... */
    argument_vector named;      /* the members of args */
    bool has_named;             /* whether `args` exists here, even if it is empty */
    const char *why_no_named;   /* a hint for when it does not; may be NULL */
    struct argument result;     /* retval; no type if there is none; in `args` if it has a name */
    const struct type *context; /* what `ctx` points to; NULL for void */
    const char *why_no_context; /* NULL unless `ctx` is not what a script would take it for */
    /* Fills in the three about named arguments, where that is slow. NULL once done. */
    void (*complete_named)(struct signature *signature);
};

static inline const struct signature *signature_with_named(const struct signature *signature)
{
    struct signature *unfinished = (struct signature *)signature;
    if (signature->complete_named) {
        signature->complete_named(unfinished);
        unfinished->complete_named = NULL;
    }
    return signature;
}
