/* The macros that a compiler defines, and the few of the system's that take arguments. */
#pragma once

#include "lang/c/unit.h"

/* Does nothing the second time. */
void c_predefine(struct c_definitions *unit);
/* What including this system header gives a script, whether or not it is installed. */
void c_define_for_script(struct c_definitions *unit, const char *header);
/* The part of this header that comes from the compiler, or that layouts commonly depend on. */
void c_supply_header(struct c_definitions *library, const char *header, bool is_installed);
