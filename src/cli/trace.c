#include <stdio.h>

#include "cli/commands.h"

int command_trace(int count, char **arguments)
{
    fprintf(stderr, "sonde: unknown command '%s'\n", count > 1 ? arguments[1] : "");
    return 1;
}
