/* For LD_PRELOAD: lists in the file $RECORD, in order, what is done to the files in $RECORD_HOME.
 *
 * A record is a kind, an inode, an offset, a length, and that many bytes:
 *
 *     W  bytes were written          S  the file was synced         L  the folder's names have changed
 *     T  the file was given a size   O  the last write was synced   D  the folder was synced
 *     M  a mark, which is whatever the program writes to a file called `marks`
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum place { ELSEWHERE, IN_HOME, HOME, MARKS };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void record(uint64_t kind, uint64_t inode, uint64_t offset, const void *data, uint64_t length) {
    static int output = -1;
    uint64_t header[] = {kind, inode, offset, length};
    struct iovec parts[] = {{header, sizeof header}, {(void *)data, length}};
    if (output < 0) output = open(getenv("RECORD"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (syscall(SYS_writev, output, parts, 2) != (long)(sizeof header + length)) abort();
}

/* Each file is held open for good, so that no later one gets its inode. */
static void hold(int folder, const struct dirent *entry) {
    static ino_t held[4096];
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (held[i] == entry->d_ino) return;
    if (count == 4096) abort();
    if (openat(folder, entry->d_name, O_PATH) >= 0) held[count++] = entry->d_ino;
}

static void list_names(void) {
    static char last[16384];
    char names[sizeof last] = "";
    size_t length = 0;
    DIR *folder = opendir(getenv("RECORD_HOME"));
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_REG) {
            hold(dirfd(folder), entry);
            length += sprintf(names + length, "%lu %s\n", (unsigned long)entry->d_ino, entry->d_name);
        }
    closedir(folder);
    if (strcmp(names, last)) record('L', 0, 0, strcpy(last, names), length);
}

static enum place place_of(int descriptor) {
    char link[32], path[4096] = {0};
    const char *home = getenv("RECORD_HOME");
    size_t length = strlen(home);
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || path[0] != '/') return ELSEWHERE;
    if (!strcmp(strrchr(path, '/'), "/marks")) return MARKS;
    if (strncmp(path, home, length)) return ELSEWHERE;
    return !path[length] ? HOME : strrchr(path, '/') == path + length ? IN_HOME : ELSEWHERE;
}

/* Returns the file's inode. No other thread changes a file until `end`. */
static uint64_t begin(int descriptor) {
    struct stat file;
    pthread_mutex_lock(&turn);
    list_names();
    fstat(descriptor, &file);
    return file.st_ino;
}

static long end(long result) {
    pthread_mutex_unlock(&turn);
    return result;
}

/* An offset of -1 is the file's own position. */
ssize_t pwritev(int descriptor, const struct iovec *parts, int count, off_t offset) {
    enum place place = place_of(descriptor);
    if (place == ELSEWHERE) return syscall(SYS_pwritev2, descriptor, parts, count, offset, 0, 0);
    uint64_t inode = begin(descriptor);
    ssize_t written = syscall(SYS_pwritev2, descriptor, parts, count, offset, 0, 0);
    if (written < 0) abort();
    if (offset < 0) offset = lseek(descriptor, 0, SEEK_CUR) - written;
    for (int i = 0; i < count; offset += parts[i++].iov_len)
        record(place == MARKS ? 'M' : 'W', inode, offset, parts[i].iov_base, parts[i].iov_len);
    if (fcntl(descriptor, F_GETFL) & O_DSYNC) record('O', inode, 0, NULL, 0);
    return end(written);
}

ssize_t pwrite(int descriptor, const void *data, size_t length, off_t offset) {
    return pwritev(descriptor, &(struct iovec){(void *)data, length}, 1, offset);
}

ssize_t pwrite64(int d, const void *data, size_t length, off64_t at) { return pwrite(d, data, length, at); }
ssize_t pwritev64(int d, const struct iovec *parts, int count, off64_t at) { return pwritev(d, parts, count, at); }
ssize_t write(int descriptor, const void *data, size_t length) { return pwrite(descriptor, data, length, -1); }
ssize_t writev(int descriptor, const struct iovec *parts, int count) { return pwritev(descriptor, parts, count, -1); }

int ftruncate(int descriptor, off_t size) {
    if (place_of(descriptor) != IN_HOME) return syscall(SYS_ftruncate, descriptor, size);
    record('T', begin(descriptor), size, NULL, 0);
    return end(syscall(SYS_ftruncate, descriptor, size));
}

int ftruncate64(int descriptor, off64_t size) { return ftruncate(descriptor, size); }

int fsync(int descriptor) {
    enum place place = place_of(descriptor);
    if (place == ELSEWHERE) return 0;
    record(place == HOME ? 'D' : 'S', begin(descriptor), 0, NULL, 0);
    return end(0);
}

int fdatasync(int descriptor) { return fsync(descriptor); }
