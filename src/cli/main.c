#include <stddef.h>

#include "base/text.h"
#include "cli/commands.h"

static const struct command {
    const char *name;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"io", command_io},
    {"lab", command_lab},
    {NULL, NULL},
};

int main(int count, char **arguments)
{
    for (const struct command *command = commands; count > 1 && command->name; command++)
        if (string_equal(arguments[1], command->name))
            return command->run(count - 1, arguments + 1);
    return command_trace(count, arguments);
}
