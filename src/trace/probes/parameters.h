/* The parameters of a kernel function, for programs whose context is an array of them. */
#pragma once

#include "trace/probes/kernel_types.h"

/* How many words of the array a value of this type takes. */
uint32_t parameters_words(const struct btf_scope *scope, uint32_t type);
/*
 * `args` from the parameters that follow the first `skipped`, and argN from their words. Returns
 * how many words they take.
 */
uint32_t parameters_describe(struct probes *probes, struct btf_scope *scope,
                             const struct btf_type *prototype, uint32_t skipped,
                             struct signature *signature);

enum parameter_naming { PARAMETERS_BY_NAME, PARAMETERS_BY_NUMBER };

/* For -lv. */
void parameters_list(struct probes *probes, struct btf_scope *scope,
                     const struct btf_type *prototype, uint32_t skipped,
                     enum parameter_naming naming, struct text *out);
void parameters_list_result(struct probes *probes, struct btf_scope *scope,
                            const struct btf_type *prototype, struct text *out);
