/*
 * flood THREADS CALLS: each thread calls lseek(-1 - thread, call, 0) that many times. The calls
 * fail at once, so they are a cheap flood of events that a test can tell apart and count.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 64 };

static long calls;

static void *flood(void *descriptor)
{
    for (long call = 0; call < calls; call++)
        lseek(*(const int *)descriptor, call, SEEK_SET);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[MOST_THREADS];
    int descriptors[MOST_THREADS];
    long thread_count = count == 3 ? strtol(arguments[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS) {
        fputs("usage: flood THREADS CALLS\n", stderr);
        return 2;
    }
    calls = strtol(arguments[2], NULL, 10);
    for (int i = 0; i < thread_count; i++) {
        descriptors[i] = -1 - i;
        if (pthread_create(&threads[i], NULL, flood, &descriptors[i]) != 0)
            return 1;
    }
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
