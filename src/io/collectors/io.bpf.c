/*
 * The collectors of `sonde io`, one header for each layer. They are one object because they share
 * their tables. io/collector.c lists the programs, and loads those that the kernel can run.
 */
#include "io/collectors/block.h"
#include "io/collectors/calls.h"
#include "io/collectors/journal.h"
#include "io/collectors/pages.h"

/* The kernel lets only programs under a licence compatible with its own read its memory. */
char licence[] SEC("license") = "Dual MIT/GPL";
