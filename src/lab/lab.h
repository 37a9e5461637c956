/*
 * A throwaway QEMU guest that sees the host's files through a discarded overlay and has a fresh
 * filesystem at /mnt/d. Start one, run any number of commands in it, and stop it.
 *
 * Everything that a guest holds on the host is a descriptor or a child that dies with this process,
 * so even SIGKILL leaves nothing behind.
 */
#pragma once

#include <stdint.h>

#include "base/failure.h"
#include "base/vector.h"
#include "lab/storage.h"

enum lab_accelerator { LAB_AUTOMATIC, LAB_KVM, LAB_EMULATION };

struct lab_options {
    const char *kernel; /* a path, a series such as "6.12", or NULL for the default */
    const struct storage_device *device;
    const struct storage_filesystem *filesystem;
    const char *mount_options;
    uint64_t disk_bytes, memory_bytes;
    unsigned cpus;
    enum lab_accelerator accelerator;
    string_vector shares; /* host directories that the guest may really write to */
    int signals;          /* from signals_open; one that is pending ends the start */
    void (*progress)(const char *message); /* told of anything slow; may be NULL */
};

struct lab_command {
    char *const *arguments;    /* ends with NULL; the first is looked up on the guest's PATH */
    const char *directory;     /* where it runs */
    int input, output, errors; /* the caller's descriptors; the input may be -1 */
    uint64_t timeout_ns;       /* 0 for none */
};

/* How a command ended. After the last two it may still be running, and the guest must be stopped.
 */
struct lab_outcome {
    enum { LAB_EXITED, LAB_NOT_EXECUTED, LAB_TIMED_OUT, LAB_ABANDONED } kind;
    int status; /* a shell's: the exit code, 126 or 127, 124, or 128 plus a signal */
};

struct lab;

struct lab_options lab_default_options(void);
/* Returns once the guest is ready, or NULL. The options must outlive the guest. */
struct lab *lab_start(const struct lab_options *options, struct failure *failure);
const char *lab_kernel_release(const struct lab *lab);
bool lab_uses_kvm(const struct lab *lab);
/* Whether the command would be given a terminal, with the caller's in raw mode. */
bool lab_is_interactive(const struct lab_command *command);
/*
 * Runs a command as root, and passes signals on to it. False if the guest itself failed. With
 * LAB_NOT_EXECUTED the failure is filled in too, and says why.
 */
bool lab_run(struct lab *lab, const struct lab_command *command, struct lab_outcome *outcome,
             struct failure *failure);
void lab_stop(struct lab *lab);
