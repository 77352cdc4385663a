/* A slow disk, for LD_PRELOAD. Each sync on the main thread is reported on stderr. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int descriptor) {
    if (syscall(SYS_gettid) == getpid()) fputs("the event loop waited for the disk\n", stderr);
    usleep(20000);
    return (int)syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }
int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
