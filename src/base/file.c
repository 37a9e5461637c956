#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

bool file_read_descriptor(int descriptor, size_t limit, struct text *contents)
{
    for (size_t total = 0; total <= limit;) {
        char *end = text_reserve(contents, 4096);
        ssize_t size = read(descriptor, end, contents->capacity - contents->length - 1);
        if (size == 0)
            return true;
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return false;
        contents->length += (size_t)size;
        total += (size_t)size;
    }
    errno = EFBIG;
    return false;
}

bool file_read_at(int directory, const char *path, size_t limit, struct text *contents)
{
    AUTO_CLOSE int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && file_read_descriptor(descriptor, limit, contents);
}

bool file_read(const char *path, struct text *contents)
{
    return file_read_at(AT_FDCWD, path, SIZE_MAX, contents);
}

bool file_create(const char *path, unsigned mode, const void *bytes, size_t size)
{
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return descriptor >= 0 && file_write_all(descriptor, bytes, size);
}

bool file_make_directories(const char *path)
{
    AUTO_FREE char *partial = memory_format("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0755) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

bool file_write_all(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* another process may have made a shared pipe non-blocking */
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}
