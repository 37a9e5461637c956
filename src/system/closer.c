#include "system/closer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static void close_each(const descriptor_vector *descriptors)
{
    vector_each (descriptor, descriptors)
        close(*descriptor);
}

static int compare_descriptors(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void close_all_but(const descriptor_vector *sorted)
{
    unsigned next = 0;
    vector_each (kept, sorted) {
        if ((unsigned)*kept > next)
            close_range(next, *kept - 1, 0);
        next = *kept + 1;
    }
    close_range(next, ~0U, 0);
}

static _Noreturn void run_closer(int gate, const descriptor_vector *kept,
                                 const descriptor_vector *first)
{
    close_all_but(kept);
    setsid();
    prctl(PR_SET_NAME, "sonde-detach");
    /* The working directory would keep its filesystem from being unmounted. */
    (void)!chdir("/");
    /* Whoever closes a file last does the waiting, so the parent has to be first. */
    char byte;
    (void)!TEMP_FAILURE_RETRY(read(gate, &byte, 1));
    close_each(first);
    _exit(0);
}

void closer_hand_over(const descriptor_vector *first, const descriptor_vector *last)
{
    if (first->count + last->count == 0)
        return;
    int gate[2] = {-1, -1};
    if (pipe2(gate, O_CLOEXEC) == 0) {
        descriptor_vector kept = {0};
        vector_push(&kept, gate[0]);
        vector_each (descriptor, first)
            vector_push(&kept, *descriptor);
        vector_each (descriptor, last)
            vector_push(&kept, *descriptor);
        vector_sort(&kept, compare_descriptors);
        if (fork() == 0)
            run_closer(gate[0], &kept, first);
        vector_free(&kept);
    }
    close_each(first);
    close_each(last);
    if (gate[0] >= 0) {
        close(gate[0]);
        close(gate[1]);
    }
}
