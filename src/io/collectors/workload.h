/*
 * Which processes are the workload: one process and all that descend from it. Threads need no
 * tracking, as they share their process's ID. The host marks those that were there at the start.
 */
#pragma once

#include "io/collectors/common.h"

/* A process has a PID in its own namespace and in each one around that. Zero if not in sonde's. */
static __noinline uint32_t find_inner_pid(const struct pid *pid)
{
    unsigned depth = BPF_CORE_READ(pid, level);
    const void *numbers = (const void *)pid + bpf_core_field_offset(pid->numbers);
#pragma nounroll
    for (unsigned level = 1; level <= depth && level <= PID_NAMESPACE_DEPTH_LIMIT; level++) {
        const struct upid *number = numbers + level * (uint64_t)bpf_core_type_size(struct upid);
        if (BPF_CORE_READ(number, ns, ns.inum) == control.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline uint32_t visible_pid(const struct task_struct *task)
{
    return control.pid_namespace ? find_inner_pid(task->group_leader->thread_pid) : task->tgid;
}

static __always_inline uint64_t *member_word(uint32_t process)
{
    return &control.members[process % IO_PID_LIMIT / 64];
}

static __always_inline bool in_workload(const struct task_struct *task)
{
    if (!control.only_members)
        return true;
    uint32_t process = visible_pid(task);
    return *member_word(process) >> process % 64 & 1;
}

static __always_inline void set_membership(uint32_t process, bool member)
{
    uint64_t *word = member_word(process), bit = UINT64_C(1) << process % 64;
    if (member)
        __sync_fetch_and_or(word, bit);
    else if (*word & bit)
        __sync_fetch_and_and(word, ~bit);
}

/* The current task, if what it does now is to be counted as the workload's. */
static __always_inline struct task_struct *working_task(void)
{
    if (control.phase != IO_PHASE_WORKLOAD)
        return NULL;
    struct task_struct *task = bpf_get_current_task_btf();
    return in_workload(task) ? task : NULL;
}

/* Every new process passes here, so a reused PID is cleared without watching exits. */
SEC("tp_btf/task_newtask")
int family_birth(uint64_t *arguments)
{
    const struct task_struct *child = (void *)arguments[0];
    if (child->pid == child->tgid)
        set_membership(visible_pid(child), in_workload(bpf_get_current_task_btf()));
    return 0;
}
