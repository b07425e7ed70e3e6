// Runs an original kernel and the code made from it on the same data, and says where they differ.
#pragma once
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <vector>

// The buffers of one launch. Reals are quarters up to 8, on which sums are exact in any order.
struct Data {
    struct Buffer {
        const char *name;
        double rtol, share; // the error allowed: of each value, and of the buffer's largest
        std::function<std::vector<double>()> fetch;
    };
    std::mt19937 bits;
    unsigned style; // 0: plain; 1: with the ends of each type; 2: negative; 3: rarely positive
    std::vector<Buffer> buffers;
    double outlier; // a value that plain data hold now and then, if it is not 0

    bool rarely()
    {
        return bits() % 61 == 0;
    }
    float real()
    {
        const float ends[] = {NAN, INFINITY, -INFINITY};
        const float value = int(bits() % 65) / 4.f - 8;
        if (style == 1 && rarely())
            return ends[bits() % 3];
        if (style == 0 && outlier && rarely())
            return outlier;
        return style < 2 || (style == 3 && rarely()) ? value : -fabsf(value);
    }
    int integer()
    {
        const int ends[] = {INT_MIN, INT_MAX, -1, 0, 65536};
        if (style == 1)
            return bits() % 4 ? int(bits()) : ends[bits() % 5];
        return style == 2 ? -int(bits() % 9) : int(bits() % 41) - 20;
    }
    template <class T> T *scratch(size_t count)
    {
        T *device = nullptr;
        (void)hipMalloc(&device, count * sizeof(T));
        return device;
    }
    template <class T, class F>
    T *add(const char *name, size_t count, F value, double rtol = 0, double share = 0)
    {
        std::vector<T> host(count);
        std::generate(host.begin(), host.end(), value);
        T *device = scratch<T>(count);
        (void)hipMemcpy(device, host.data(), count * sizeof(T), hipMemcpyHostToDevice);
        buffers.push_back({name, rtol, share, [=]() mutable {
                               (void)hipMemcpy(host.data(), device, count * sizeof(T),
                                               hipMemcpyDeviceToHost);
                               return std::vector<double>(host.begin(), host.end());
                           }});
        return device;
    }
    template <class T> T *reals(const char *name, size_t count, double rtol = 0, double share = 0)
    {
        return add<T>(
            name, count, [&] { return T(real()); }, rtol, share);
    }
    template <class T> T *integers(const char *name, size_t count)
    {
        return add<T>(name, count, [&] { return T(integer()); });
    }
    template <class T> T *below(const char *name, size_t count, unsigned limit)
    {
        return add<T>(name, count, [&] { return T(bits() % limit); });
    }
    int *offsets(const char *name, size_t count, int last)
    {
        size_t i = 0;
        return add<int>(name, count, [&] { return int(last * pow(i++ / (count - 1.), 2)); });
    }
};

inline bool agree(const Data::Buffer &original, const Data::Buffer &made)
{
    const std::vector<double> want = original.fetch(), got = made.fetch();
    double largest = 0;
    for (double a : want)
        largest = std::isfinite(a) ? fmax(largest, fabs(a)) : largest;
    for (size_t i = 0; i < want.size(); i++) {
        const double a = want[i], b = got[i];
        const double allowed = original.rtol * fabs(a) + original.share * largest;
        if (a == b || (a != a && b != b) || (std::isfinite(a) && fabs(a - b) <= allowed))
            continue;
        printf("%s[%zu] is %.17g and not %.17g", original.name, i, b, a);
        return false;
    }
    return true;
}

// Prints one line: "same", or the first difference.
inline void compare(const char *names, std::vector<std::vector<double>> launches,
                    hipError_t (*launch)(Data &, const double *, bool made))
{
    for (unsigned i = 0; i < launches.size(); i++) {
        Data want{std::mt19937(i), i % 4}, got = want;
        const bool ran = launch(want, launches[i].data(), false) == hipSuccess &&
                         launch(got, launches[i].data(), true) == hipSuccess &&
                         hipDeviceSynchronize() == hipSuccess;
        if (ran && std::equal(want.buffers.begin(), want.buffers.end(), got.buffers.begin(), agree))
            continue;
        printf("%s on data of style %u, with %s =", ran ? "" : "a launch failed", i % 4, names);
        for (double number : launches[i])
            printf(" %.10g", number);
        puts("");
        return;
    }
    puts("same");
}
