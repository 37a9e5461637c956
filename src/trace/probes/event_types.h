/* The fields of a tracepoint's record as arguments. */
#pragma once

#include "system/event_format.h"
#include "trace/probes/family.h"

/* The kernel's BTF is read only once a field is used that is not of an everyday integer type. */
struct argument event_field_argument(struct probes *probes, const struct event_field *field);
