/* C11 has no monotonic clock, so this asks the system for its own. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include "base/clock.h"

#ifdef _WIN32
#include <windows.h>

int64_t kd_milliseconds(void) { return (int64_t)GetTickCount64(); }
#else
#include <time.h>

int64_t kd_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
#endif
