/* Loads the collectors into the kernel, layer by layer, and starts and stops them. */
#pragma once

#include <sys/types.h>

#include "base/failure.h"
#include "io/observation.h"

typedef VECTOR(uint32_t) io_device_vector;
typedef VECTOR(struct io_unwritten_file) io_census;

void io_census_free(io_census *census);
#define AUTO_CENSUS __attribute__((cleanup(io_census_free)))

struct io_collector {
    struct bpf_object *object;
    VECTOR(struct bpf_link *) links;
    struct io_control *control;
    bool missing[IO_LAYERS];
};

/*
 * The workload is every process or, with `only_members`, those added and their future children.
 * Only `disks` are watched, or all if there are none. Nothing is counted until the phase is set.
 */
bool io_collector_open(struct io_collector *collector, bool only_members,
                       const io_device_vector *disks, struct failure *failure);
void io_collector_add_member(struct io_collector *collector, pid_t process);
bool io_collector_is_member(const struct io_collector *collector, pid_t process);
void io_collector_set_phase(struct io_collector *collector, enum io_phase phase);
/* Lists the written files that now have data only in memory. */
bool io_collector_census(const struct io_collector *collector, io_census *census,
                         struct failure *failure);
/* The descriptor of one of the collectors' tables. */
int io_collector_table(const struct io_collector *collector, const char *name);
/* How often the kernel has skipped a program whose events were then lost. */
uint64_t io_collector_skipped_runs(const struct io_collector *collector);
void io_collector_close(struct io_collector *collector);
