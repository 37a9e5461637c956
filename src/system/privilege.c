#include "system/privilege.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has(const struct __user_cap_data_struct *sets, int capability)
{
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool privilege_check_tracing(struct failure *failure)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return fail(failure, "cannot read this process's capabilities: %m");
    if (has(sets, CAP_SYS_ADMIN) || (has(sets, CAP_BPF) && has(sets, CAP_PERFMON)))
        return true;
    return fail(failure, "tracing needs root, or the capabilities CAP_BPF and CAP_PERFMON.\n"
                         "Run it with sudo, or without root in a throwaway guest: "
                         "sonde lab -- sonde ...");
}
