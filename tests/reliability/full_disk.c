/* A full disk, for LD_PRELOAD. While the file $FULL_FLAG exists, no file in $FULL_HOME can grow. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_refused(int descriptor, off_t offset, size_t length) {
    char link[32], path[4096] = {0};
    const char *home = getenv("FULL_HOME");
    struct stat file;
    if (fstat(descriptor, &file) || !S_ISREG(file.st_mode) || access(getenv("FULL_FLAG"), F_OK)) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, home, strlen(home))) return 0;
    if (offset < 0) offset = lseek(descriptor, 0, SEEK_CUR);
    errno = ENOSPC;
    return offset + (off_t)length > (file.st_size + 4095) / 4096 * 4096;
}

ssize_t write(int descriptor, const void *data, size_t length) {
    return is_refused(descriptor, -1, length) ? -1 : syscall(SYS_write, descriptor, data, length);
}

ssize_t pwrite64(int descriptor, const void *data, size_t length, off64_t offset) {
    if (is_refused(descriptor, offset, length)) return -1;
    return syscall(SYS_pwrite64, descriptor, data, length, offset);
}

ssize_t pwrite(int descriptor, const void *data, size_t length, off_t offset) {
    return pwrite64(descriptor, data, length, offset);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    size_t length = 0;
    for (int i = 0; i < count; i++) length += parts[i].iov_len;
    return is_refused(descriptor, -1, length) ? -1 : syscall(SYS_writev, descriptor, parts, count);
}
