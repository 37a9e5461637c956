/* Finds the targets of the families that BTF lists: each is a function or a typedef. */
#pragma once

#include "trace/probes/kernel_types.h"

struct entity_query {
    enum btf_namespace space; /* BTF_FUNCTIONS or BTF_TYPEDEFS */
    const char *prefix;       /* that BTF's name has and the probe's has not */
    const char *modules, *pattern;
};

struct entity_match {
    struct kernel_entity entity;
    const char *name; /* without the prefix */
};

typedef VECTOR(struct entity_match) entity_match_vector;

/* Takes the last two patterns from a probe of the form FAMILY[:MODULE]:NAME. */
bool entities_parse(const struct search *search, struct entity_query *query);
/* Without a wildcard, only the first match: the kernel's own, before any module's. */
entity_match_vector entities_find(struct probes *probes, const struct entity_query *query);
/* A hint with the nearest names, or NULL. */
const char *entities_suggest(struct probes *probes, const struct entity_query *query);
/* For a family whose targets' details start with a struct entity_match. */
struct btf_scope *entities_home(struct probes *probes, const struct target *target);
