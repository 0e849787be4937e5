// Preloaded into a process: delays and logs each read and write of a file below SLOW_FOLDER.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static void note(int file, ssize_t size) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (size <= 0 || readlink(link, path, sizeof path - 1) < 0 || !strstr(path, getenv("SLOW_FOLDER"))) return;
    usleep(1000 * atoi(getenv("SLOW_MS")));
    int log = open("slow.log", O_WRONLY | O_APPEND | O_CREAT, 0644);
    dprintf(log, "%zd %s\n", size, path);
    close(log);
}

#define WRAP(name, parameters, arguments)                                  \
    ssize_t name parameters {                                              \
        ssize_t size = ((ssize_t(*) parameters)dlsym(RTLD_NEXT, #name)) arguments; \
        note(file, size);                                                  \
        return size;                                                       \
    }

WRAP(read, (int file, void* to, size_t n), (file, to, n))
WRAP(pread64, (int file, void* to, size_t n, off64_t at), (file, to, n, at))
WRAP(preadv64v2, (int file, const struct iovec* to, int n, off64_t at, int flags), (file, to, n, at, flags))
WRAP(pwrite64, (int file, const void* from, size_t n, off64_t at), (file, from, n, at))
