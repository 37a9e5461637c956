/* The fields of a tracepoint's record as arguments. */
#pragma once

#include "system/event_format.h"
#include "trace/probes/family.h"

/* The kernel's BTF is read only for a type that is not one of the everyday integers. */
struct argument event_field_argument(struct probes *probes, const struct event_field *field);
