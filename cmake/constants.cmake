# Generates the table of constants that lets a script use AF_INET or O_DIRECT with no headers.

# The kernel's come first: its O_LARGEFILE is the one that probes see, while libc's is 0.
set(constant_headers
    asm/unistd.h asm/signal.h asm/siginfo.h asm/socket.h asm/ioctls.h asm/prctl.h
    linux/errno.h linux/fcntl.h linux/stat.h linux/fs.h linux/mman.h linux/capability.h
    linux/sched.h linux/wait.h linux/resource.h linux/limits.h linux/time.h linux/poll.h
    linux/eventpoll.h linux/futex.h linux/prctl.h linux/ptrace.h linux/magic.h linux/major.h
    linux/falloc.h linux/fadvise.h linux/mount.h linux/openat2.h linux/xattr.h linux/inotify.h
    linux/fanotify.h linux/memfd.h linux/oom.h linux/ioprio.h linux/aio_abi.h linux/io_uring.h
    linux/ipc.h linux/shm.h linux/seccomp.h linux/loop.h linux/virtio_blk.h
    linux/in.h linux/in6.h linux/ip.h linux/tcp.h linux/udp.h linux/icmp.h linux/icmpv6.h
    linux/if.h linux/if_ether.h linux/if_packet.h linux/if_arp.h linux/netlink.h linux/netfilter.h
    linux/sockios.h linux/un.h
    errno.h limits.h stdint.h stdio.h signal.h unistd.h fcntl.h dirent.h sys/socket.h sys/stat.h
    sys/mman.h sys/file.h sys/syscall.h sys/eventfd.h netinet/in.h netinet/ip.h netinet/tcp.h
    ${CMAKE_CURRENT_LIST_DIR}/kernel_constants.h)

file(GLOB generator_sources CONFIGURE_DEPENDS src/lang/c/*.c)
list(FILTER generator_sources EXCLUDE REGEX "/constants\\.c$")
foreach(module arena escape file memory table text vector)
  list(APPEND generator_sources src/base/${module}.c)
endforeach()
add_executable(generate_constants cmake/generate_constants.c src/lang/diagnostic.c src/lang/type.c
                                  ${generator_sources})
target_include_directories(generate_constants PRIVATE src)
# It runs once, for less time than optimising it would take.
target_compile_options(generate_constants PRIVATE -O0)

set(constant_directory ${CMAKE_BINARY_DIR}/constants)
file(MAKE_DIRECTORY ${constant_directory})
# The compiler's own headers are left out, as they are when sonde runs.
set(header_directories ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER header_directories EXCLUDE REGEX "/lib[^/]*/(gcc|clang|llvm)")
list(TRANSFORM header_directories PREPEND -I)
add_custom_command(
  OUTPUT ${constant_directory}/constant_table.inc
  COMMAND generate_constants ${constant_directory}/constant_table.inc ${header_directories}
          ${constant_headers}
  DEPENDS generate_constants ${CMAKE_CURRENT_LIST_DIR}/kernel_constants.h
  COMMENT "Generating the table of constants"
  VERBATIM)
target_sources(sonde_core PRIVATE ${constant_directory}/constant_table.inc)
set_source_files_properties(src/lang/c/constants.c PROPERTIES INCLUDE_DIRECTORIES
                                                              ${constant_directory})
