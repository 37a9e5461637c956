/*
 * What every process has, and has had, mapped as code. It outlasts exit and exec, since a stack is
 * named only when it is printed. Nothing is removed when it is unmapped, as the kernel does not
 * tell of that and older stacks may still refer to it.
 */
#pragma once

#include "system/user/jit_map.h"
#include "system/user/mapping_events.h"

/* Shared between a parent and its children until one of them maps something. */
struct layout {
    size_t users;
    uint64_t code_end; /* the kernel's mm->end_code, if it was read from /proc; else 0 */
    bool has_unnamed;  /* code that no ordinary file backs, as a JIT's */
    bool is_overfull;
    VECTOR(struct mapping) mappings; /* the program's own comes first */
};

/* A process from its fork or an exec to its next exec or its exit. */
struct life {
    struct lineage lineage;
    uint64_t born; /* the process, on CLOCK_REALTIME */
    struct layout *layout;
    struct jit_map *jit_map; /* NULL until needed */
    struct life *earlier;    /* with the same PID */
    uint64_t version;        /* changes with the layout; no other life ever has it */
    uint64_t epoch;          /* the layout is complete if this is the current one */
    uint64_t read_at;        /* when /proc was last consulted, on CLOCK_MONOTONIC */
};

struct address_spaces {
    struct mapped_files files;
    struct mapping_events *events; /* NULL unless following */
    pid_t only_pid;
    size_t most_lives; /* past this, the older half of those that are over is forgotten */

    struct arena arena;
    struct table newest_by_pid;
    VECTOR(struct life *) lives; /* oldest first */
    size_t mapping_count, lives_after_sweep, mappings_after_sweep;
    uint64_t last_version, epoch;
};

void address_spaces_open(struct address_spaces *spaces);
void address_spaces_close(struct address_spaces *spaces);
/*
 * Reads what is mapped now and follows the changes: in one process, or in all if the PID is 0.
 * Without this, or where the kernel refuses, /proc is read when a process is asked for.
 */
void address_spaces_follow(struct address_spaces *spaces, pid_t pid);
/* Takes in what the kernel has reported. Lives may be freed by this. */
void address_spaces_update(struct address_spaces *spaces);
void address_spaces_apply(struct address_spaces *spaces, const struct mapping_event *event);
/* The newest life of a PID; one with no mappings if nothing is known. */
__attribute__((returns_nonnull)) struct life *address_spaces_find(struct address_spaces *spaces,
                                                                  pid_t pid);
__attribute__((returns_nonnull)) struct jit_map *
address_spaces_jit_map(struct address_spaces *spaces, struct life *life);
/* Whether two mappings give the addresses that they share the same contents. */
bool mappings_agree(const struct mapping *left, const struct mapping *right);
