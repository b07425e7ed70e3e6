// What the example programs share: buffers, random inputs, and a check against the host's result.
#pragma once

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

inline void check(hipError_t status)
{
    if (status != hipSuccess) {
        std::fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
        std::exit(2);
    }
}

template <typename T> class DeviceBuffer
{
  public:
    explicit DeviceBuffer(const std::vector<T> &values) : count(values.size())
    {
        check(hipMalloc(&data, count * sizeof(T)));
        check(hipMemcpy(data, values.data(), count * sizeof(T), hipMemcpyHostToDevice));
    }
    explicit DeviceBuffer(size_t size) : DeviceBuffer(std::vector<T>(size))
    {
    }
    DeviceBuffer(const DeviceBuffer &) = delete;
    ~DeviceBuffer()
    {
        (void)hipFree(data);
    }

    std::vector<T> read() const
    {
        std::vector<T> values(count);
        check(hipMemcpy(values.data(), data, count * sizeof(T), hipMemcpyDeviceToHost));
        return values;
    }

    T *data = nullptr;
    size_t count;
};

// Every run has new data.
inline std::mt19937 &generator()
{
    static std::mt19937 engine{std::random_device{}()};
    return engine;
}

inline std::vector<float> random_floats(size_t count)
{
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<float> values(count);
    for (float &value : values)
        value = uniform(generator());
    return values;
}

inline int size_argument(int argc, char **argv, int index, int fallback)
{
    int size = index < argc ? static_cast<int>(std::strtol(argv[index], nullptr, 10)) : fallback;
    if (size < 1) {
        std::fprintf(stderr, "'%s' is not a size\n", argv[index]);
        std::exit(2);
    }
    return size;
}

// Returns the program's exit status.
inline int verify(const char *name, const std::vector<float> &got, const std::vector<float> &wanted)
{
    for (size_t i = 0; i < wanted.size(); i++) {
        if (!(std::fabs(got[i] - wanted[i]) <= 1e-4f * (1 + std::fabs(wanted[i])))) {
            std::printf("%s: WRONG at %zu: %g, not %g\n", name, i, got[i], wanted[i]);
            return 1;
        }
    }
    std::printf("%s: all %zu results are right\n", name, wanted.size());
    return 0;
}
