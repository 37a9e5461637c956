/* Opens each path by the system call open, which libc has given up for openat. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        syscall(SYS_open, arguments[i], O_RDONLY);
    return 0;
}
