// Runs an original kernel and the code made from it on the same data, and says where they differ.
#pragma once
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <climits>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <vector>

struct Launch {
    int rows, cols, step;
    unsigned seed;
    float alpha;
    unsigned blocks, threads; // where the contract leaves them open
};

template <class T> struct Buffer {
    std::vector<T> host;
    T *device = nullptr;
    template <class F> Buffer(size_t count, F value) : host(count)
    {
        for (T &item : host)
            item = value();
        (void)hipMalloc(&device, count * sizeof(T));
        (void)hipMemcpy(device, host.data(), count * sizeof(T), hipMemcpyHostToDevice);
    }
    Buffer(const Buffer &) = delete;
    ~Buffer()
    {
        (void)hipFree(device);
    }
    operator T *() const
    {
        return device;
    }
    const std::vector<T> &fetch()
    {
        (void)hipMemcpy(host.data(), device, host.size() * sizeof(T), hipMemcpyDeviceToHost);
        return host;
    }
};

// Reals are quarters up to 8, on which the kernels' sums are exact in any order.
struct Draw {
    std::mt19937 bits;
    unsigned style; // 0: plain; 1: with the ends of each type; 2: negative; 3: rarely positive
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
        return style < 2 || (style == 3 && rarely()) ? value : -fabsf(value);
    }
    int integer()
    {
        const int ends[] = {INT_MIN, INT_MAX, -1, 0, 65536};
        if (style == 1)
            return bits() % 4 ? int(bits()) : ends[bits() % 5];
        return style == 2 ? -int(bits() % 9) : int(bits() % 41) - 20;
    }
};

struct Data {
    Draw draw;
    Buffer<float> x;
    Buffer<__half> h;
    Buffer<int> k, p;
    Buffer<unsigned> u;
    Buffer<unsigned char> b;
    Buffer<float> y, v;
    Buffer<double> w;
    Buffer<int> z;
    Data(const Launch &at, unsigned style, size_t n)
        : draw{std::mt19937(at.seed), style}, x(n, [&] { return draw.real(); }),
          h(n, [&] { return __float2half(draw.real()); }), k(n, [&] { return draw.integer(); }),
          p(n, [&] { return int(draw.bits() % at.cols); }), u(n, [&] { return draw.integer(); }),
          b(n, [&] { return (unsigned char)draw.bits(); }), y(n, [&] { return draw.real(); }),
          v(n, [] { return 3.f; }), w(n, [] { return 5.; }), z(n, [&] { return draw.integer(); })
    {
    }
};

#define ARGUMENTS(d, at) \
    d.x, d.h, d.k, d.p, d.u, d.b, d.y, d.v, d.w, d.z, at.rows, at.cols, at.step, at.seed, at.alpha

template <class T> bool agree(const char *name, Buffer<T> &original, Buffer<T> &made, double rtol)
{
    const std::vector<T> &want = original.fetch(), &got = made.fetch();
    for (size_t i = 0; i < want.size(); i++) {
        const double a = want[i], b = got[i];
        if (a == b || (a != a && b != b) || (std::isfinite(a) && fabs(a - b) <= rtol * fabs(a)))
            continue;
        printf("%s[%zu] is %.17g and not %.17g", name, i, b, a);
        return false;
    }
    return true;
}

// Prints one line: "same", or the first difference.
template <class Original, class Made>
void compare(std::vector<Launch> launches, Original original, Made made)
{
    for (size_t i = 0; i < launches.size(); i++) {
        const Launch &at = launches[i];
        Data want(at, i % 4, at.rows * at.cols), got(at, i % 4, at.rows * at.cols);
        original(want, at);
        const bool ran = hipGetLastError() == hipSuccess && made(got, at) == hipSuccess &&
                         hipDeviceSynchronize() == hipSuccess;
        if (ran && agree("y", want.y, got.y, 0) && agree("v", want.v, got.v, 2e-5) &&
            agree("w", want.w, got.w, 0) && agree("z", want.z, got.z, 0))
            continue;
        printf("%s at rows=%d cols=%d step=%d seed=%u alpha=%g, on data of style %zu\n",
               ran ? "" : "a launch failed", at.rows, at.cols, at.step, at.seed, at.alpha, i % 4);
        fflush(stdout);
        return;
    }
    puts("same");
    fflush(stdout);
}
