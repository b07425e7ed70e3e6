// What the programs of the cost model's benchmark share. They print one line for each case:
// its name, a tab, and the time in microseconds between two events.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

inline void require(hipError_t status)
{
    if (status != hipSuccess) {
        std::fprintf(stderr, "%s\n", hipGetErrorString(status));
        std::exit(1);
    }
}

// The contents do not matter: no kernel here has a time that depends on them.
template <class T> T *device_array(size_t count)
{
    T *array;
    require(hipMalloc(&array, count * sizeof(T)));
    return array;
}

// Runs only the cases whose name holds the environment variable ONLY, where that is set.
template <class Launch> void report(const std::string &name, Launch launch)
{
    const char *only = std::getenv("ONLY");
    if (only && name.find(only) == std::string::npos)
        return;
    hipEvent_t start, stop;
    require(hipEventCreate(&start));
    require(hipEventCreate(&stop));
    require(hipEventRecord(start));
    launch();
    require(hipGetLastError());
    require(hipEventRecord(stop));
    require(hipEventSynchronize(stop));
    float milliseconds;
    require(hipEventElapsedTime(&milliseconds, start, stop));
    std::printf("%s\t%.3f\n", name.c_str(), milliseconds * 1e3);
    std::fflush(stdout);
    require(hipEventDestroy(start));
    require(hipEventDestroy(stop));
}
