// Runs each example of the knowledge base against a plain loop. The test writes examples.h, which
// holds the examples of one backend and a HAS_ macro for each of their kernels.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <vector>

#include "examples.h"

static int failures;

template <class T> struct Array {
    std::vector<T> host;
    T *device;

    explicit Array(size_t count, int range = 0) : host(count)
    {
        static unsigned state = 1;
        for (T &value : host) {
            state = state * 1664525u + 1013904223u;
            value = range ? T((state >> 8) % range) : T(int(state >> 8) % 33 / 8.0f - 2);
        }
        hipMalloc((void **)&device, count * sizeof(T));
        hipMemcpy(device, host.data(), count * sizeof(T), hipMemcpyHostToDevice);
    }
    double operator[](size_t i) const { return double(host[i]); }
};

template <class F> static double sum(int count, F term)
{
    double total = 0;
    for (int i = 0; i < count; i++)
        total += term(i);
    return total;
}

template <class T, class F> static void expect(const char *name, const Array<T> &out, F wanted)
{
    std::vector<T> got(out.host.size());
    bool right = hipMemcpy(got.data(), out.device, got.size() * sizeof(T), hipMemcpyDeviceToHost) ==
                 hipSuccess;
    for (size_t i = 0; i < got.size(); i++)
        right &= std::fabs(got[i] - wanted(int(i))) <= 1e-4 * (1 + std::fabs(wanted(int(i))));
    printf("%s %s\n", right ? "right" : "WRONG", name);
    failures += !right;
}

static int blocks(int count, int size)
{
    return (count + size - 1) / size;
}

template <class T, class K> static void check_gemm(const char *name, K kernel, dim3 block, int tile)
{
    const int m = 70, n = 67, k = 19;
    Array<T> a(m * k), b(k * n);
    Array<float> c(m * n);
    kernel<<<dim3(blocks(n, tile), blocks(m, tile)), block>>>(a.device, b.device, c.device, m, n, k);
    expect(name, c, [&](int i) {
        return sum(k, [&](int p) { return a[i / n * k + p] * b[p * n + i % n]; });
    });
}

static void check_matrices()
{
    const int rows = 37, cols = 70;
    Array<float> x(rows * cols), by_column(cols), by_row(rows), turned(rows * cols);
    column_sums<<<blocks(cols, 64), dim3(64, 4)>>>(x.device, by_column.device, rows, cols);
    expect("column_sums", by_column,
           [&](int c) { return sum(rows, [&](int r) { return x[r * cols + c]; }); });
    row_sums<<<blocks(rows, 4), 256>>>(x.device, by_row.device, rows, cols);
    expect("row_sums", by_row,
           [&](int r) { return sum(cols, [&](int c) { return x[r * cols + c]; }); });
    transpose_tiled<<<dim3(blocks(cols, 32), blocks(rows, 32)), dim3(32, 8)>>>(
        x.device, turned.device, rows, cols);
    expect("transpose_tiled", turned, [&](int i) { return x[i % rows * cols + i / rows]; });

    Array<float> partial(3 * cols), v(rows), y(cols);
    gemv_slices<<<dim3(blocks(cols, 64), 3), 64>>>(v.device, x.device, partial.device, rows, cols);
    gemv_finish<<<blocks(cols, 64), 64>>>(partial.device, y.device, 3, cols);
    expect("gemv_slices gemv_finish", y,
           [&](int c) { return sum(rows, [&](int r) { return v[r] * x[r * cols + c]; }); });

    Array<float> w(cols * 5), bias(5), out(rows * 5);
    linear_relu_scale<<<1, 256>>>(x.device, w.device, bias.device, out.device, 3, rows, cols, 5);
    expect("linear_relu_scale", out, [&](int i) {
        double dot = sum(cols, [&](int p) { return x[i / 5 * cols + p] * w[p * 5 + i % 5]; });
        return 3 * std::fmax(0, dot + bias[i % 5]);
    });
}

static void check_vectors()
{
    const int n = 1103, few = 67;
    Array<float> x(n), y(n), gathered(n), q(few), out(few), applied(few);
    axpy_wide<<<2, 256>>>(2, x.device, y.device, n);
    expect("axpy_wide", y, [&](int i) { return 2 * x[i] + y[i]; });
    Array<int> index(n, n);
    gather_batched<<<blocks(n, 1024), 256>>>(x.device, index.device, gathered.device, n);
    expect("gather_batched", gathered, [&](int i) { return x[index.host[i]]; });

    const float *k = x.device, *v = x.device + few;
    attention_online<<<blocks(few, 64), 64>>>(q.device, k, v, out.device, few);
    expect("attention_online", out, [&](int i) {
        return sum(few, [&](int j) { return std::exp(q[i] * x[j]) * x[few + j]; }) /
               sum(few, [&](int j) { return std::exp(q[i] * x[j]); });
    });
    rank_one_apply<<<1, 256>>>(q.device, k, v, applied.device, few);
    expect("rank_one_apply", applied,
           [&](int i) { return sum(few, [&](int j) { return q[i] * x[j] * x[few + j]; }); });

    Array<unsigned char> bytes(n, 256);
    Array<unsigned> bins(256, 9);
    histogram_private<<<2, 256>>>(bytes.device, bins.device, n);
    expect("histogram_private", bins,
           [&](int bin) { return bins[bin] + sum(n, [&](int i) { return bytes[i] == bin; }); });
}

int main()
{
    check_matrices();
    check_vectors();
    check_gemm<float>("gemm_blocked", gemm_blocked, dim3(16, 16), 64);
#ifdef HAS_gemm_mfma
    check_gemm<float>("gemm_mfma", gemm_mfma, 64, 16);
#endif
#ifdef HAS_gemm_wmma
    check_gemm<_Float16>("gemm_wmma", gemm_wmma, 32, 16);
#endif
    return failures != 0;
}
