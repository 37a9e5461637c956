/* What a virtual machine needs to know about x86-64: QEMU's names, and the kernel's boot image. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MACHINE_EMULATOR "qemu-system-x86_64"
#define MACHINE_EMULATOR_PACKAGE "qemu-system-x86"
#define MACHINE_BOARD "q35"
#define MACHINE_MAXIMUM_CPUS 255
/* Five-level paging is slow to emulate, and so is the "rep movsb" that erms invites. */
#define MACHINE_EMULATED_CPU "max,la57=off,erms=off"
/* The timer check fails at random when the host is busy. */
#define MACHINE_KERNEL_ARGUMENTS "console=ttyS0 no_timer_check"
/*
 * An emulated CPU does not speculate, and the mitigations are slow to emulate. Its time-stamp
 * counters are one and the same, but the kernel would distrust them and use a slow clock.
 */
#define MACHINE_EMULATED_KERNEL_ARGUMENTS "mitigations=off tsc=reliable"
/* How an oops begins the line that says where it happened. */
#define MACHINE_OOPS_PLACE "RIP: "
/* With this option, QEMU can start an uncompressed kernel directly. */
#define MACHINE_DIRECT_BOOT_OPTION "CONFIG_PVH=y"
/* How the packages of general-purpose kernels end: in Debian, and in Ubuntu. */
#define MACHINE_KERNEL_FLAVOURS "amd64|generic"

/* Pointers into a boot image. */
struct boot_image {
    const char *version; /* begins with the release; terminated within the image */
    const char *payload; /* the compressed kernel */
    size_t payload_size;
};

/* False unless the bytes are a whole bzImage. */
bool machine_parse_boot_image(const char *bytes, size_t size, struct boot_image *image);
/* Whether the CPU offers what KVM needs in order to run an unmodified kernel. */
bool machine_has_virtualization(void);
