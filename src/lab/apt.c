#include "lab/apt.h"

#include <string.h>

#include "base/file.h"
#include "base/vector.h"
#include "lab/tool.h"

#define CONFIGURATION "apt.conf"
#define BACKPORTS "backports.list"

static bool run(struct apt *apt, const char *const *command, struct text *output,
                struct failure *failure)
{
    struct arena *arena = apt->arena;
    string_vector arguments = {0};
    tool_add_arguments(&arguments, command, arena);
    tool_add_arguments(
        &arguments,
        TOOL_ARGUMENTS("-c", CONFIGURATION, "-o",
                       arena_format(arena, "Dir::State::Lists=%s/lists", apt->directory), "-o",
                       arena_format(arena, "Dir::Cache=%s", apt->directory)),
        arena);
    if (apt->backports)
        tool_add_arguments(&arguments,
                           TOOL_ARGUMENTS("-o", "Dir::Etc::SourceParts=/dev/null", "-o",
                                          arena_format(arena, "Dir::Etc::SourceList=%s/" BACKPORTS,
                                                       apt->directory)),
                           arena);
    arena_push(arena, &arguments, NULL);
    return tool_run(&(struct tool){arguments.items, .cancel = apt->cancel}, output, failure);
}

/* A source that cannot be reached matters only if no other has what is wanted. */
static bool list_packages(struct apt *apt, struct failure *shortfall, struct failure *failure)
{
    run(apt, TOOL_ARGUMENTS("apt-get", "update"), NULL, shortfall);
    return run(apt, TOOL_ARGUMENTS("apt-cache", "pkgnames", "linux-"), &apt->packages, failure);
}

bool apt_open(struct apt *apt, struct failure *failure)
{
    /* The system's hooks would act on the system's lists. */
    static const char configuration[] = "#clear APT::Update::Pre-Invoke;\n"
                                        "#clear APT::Update::Post-Invoke;\n"
                                        "#clear APT::Update::Post-Invoke-Success;\n"
                                        "#clear APT::Update::Post-Invoke-Stats;\n"
                                        "Acquire::Languages \"none\";\n"
                                        "Acquire::Retries \"3\";\n"
                                        "APT::Update::Error-Mode \"any\";\n";
    if (!file_make_directories("lists/partial") ||
        !file_create(CONFIGURATION, 0600, configuration, strlen(configuration)))
        return fail(failure, "cannot write in %s: %m", apt->directory);
    text_append_char(&apt->packages, '\n');
    return list_packages(apt, &apt->shortfall, failure) ||
           fail(failure, "%s\nWithout apt, name a kernel image with --kernel PATH.",
                failure->message);
}

void apt_turn_to_backports(struct apt *apt)
{
    struct failure absent;
    AUTO_TEXT struct text sources = {0};
    run(apt,
        TOOL_ARGUMENTS("apt-get", "indextargets", "--format",
                       "deb $(REPO_URI) $(CODENAME)-backports main", "Label: Debian",
                       "Identifier: Packages", "Component: main"),
        &sources, &absent);
    /* A suite such as bookworm-updates gives a line that matches nothing, which does no harm. */
    apt->backports = sources.length && file_create(BACKPORTS, 0600, sources.bytes, sources.length);
    if (apt->backports)
        list_packages(apt, &absent, &absent);
}

bool apt_has(struct apt *apt, const char *package)
{
    return strstr(text_string(&apt->packages), arena_format(apt->arena, "\n%s\n", package));
}

bool apt_download(struct apt *apt, const char *package, struct failure *failure)
{
    return run(apt, TOOL_ARGUMENTS("apt-get", "download", package), NULL, failure);
}
