// Times a vendor's library as Gaia times a candidate: from cold caches, between two events.
// The arguments are `sum N`, `histogram N`, and under nvcc `sgemm M N K` or `hgemm M N K`.
// It prints the median in seconds, or nothing where this vendor's libraries have no such case.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream> // rocPRIM uses it without including it
#include <random>
#include <string>
#include <vector>

#ifdef __NVCC__
#include <cub/cub.cuh>
#include <cublas_v2.h>
#define RUNTIME(name) cuda##name
#else
#include <hip/hip_runtime.h>
#include <rocprim/device/device_histogram.hpp>
#include <rocprim/device/device_reduce.hpp>
#define RUNTIME(name) hip##name
#endif

static void require(int status)
{
    if (status != 0) {
        std::fprintf(stderr, "the runtime or the library gave error %d\n", status);
        std::exit(1);
    }
}

// As numbers of any floating-point type, bytes under `limit` = 60 are finite.
template <class T> T *random_array(size_t count, unsigned limit = 60)
{
    std::vector<unsigned char> bytes(count * sizeof(T));
    std::mt19937 random;
    std::generate(bytes.begin(), bytes.end(), [&] { return random() % limit; });
    T *array;
    require(RUNTIME(Malloc)(&array, bytes.size()));
    require(RUNTIME(Memcpy)(array, bytes.data(), bytes.size(), RUNTIME(MemcpyHostToDevice)));
    return array;
}

template <class Call> void report(Call call)
{
    const size_t flush_bytes = 512 << 20;
    void *flush;
    RUNTIME(Event_t) start, stop;
    require(RUNTIME(Malloc)(&flush, flush_bytes));
    require(RUNTIME(EventCreate)(&start));
    require(RUNTIME(EventCreate)(&stop));
    std::vector<float> milliseconds(7);
    for (float &time : milliseconds) {
        require(RUNTIME(MemsetAsync)(flush, 0, flush_bytes, 0));
        require(RUNTIME(EventRecord)(start, 0));
        require(call());
        require(RUNTIME(EventRecord)(stop, 0));
        require(RUNTIME(EventSynchronize)(stop));
        require(RUNTIME(EventElapsedTime)(&time, start, stop));
    }
    std::sort(milliseconds.begin(), milliseconds.end());
    std::printf("%g\n", milliseconds[milliseconds.size() / 2] * 1e-3);
}

// These calls say how much work space they need when they are given none.
template <class Call> void report_with_space(Call call)
{
    size_t bytes = 0;
    require(call(nullptr, bytes));
    char *space = random_array<char>(bytes + 1);
    report([&] { return call(space, bytes); });
}

static void sum(int n)
{
    float *x = random_array<float>(n), *total = random_array<float>(1);
    report_with_space([=](void *space, size_t &bytes) {
#ifdef __NVCC__
        return cub::DeviceReduce::Sum(space, bytes, x, total, n);
#else
        return rocprim::reduce(space, bytes, x, total, n, rocprim::plus<float>());
#endif
    });
}

static void histogram(int n)
{
    unsigned char *data = random_array<unsigned char>(n, 256);
    unsigned *bins = random_array<unsigned>(256);
    report_with_space([=](void *space, size_t &bytes) {
#ifdef __NVCC__
        return cub::DeviceHistogram::HistogramEven(space, bytes, data, bins, 257, 0, 256, n);
#else
        return rocprim::histogram_even(space, bytes, data, n, bins, 257, 0, 256);
#endif
    });
}

#ifdef __NVCC__
// cuBLAS is column-major, so it is asked for the transposed product.
template <class T> void product(cudaDataType type, int m, int n, int k)
{
    T *a = random_array<T>(size_t(m) * k), *b = random_array<T>(size_t(k) * n);
    T *c = random_array<T>(size_t(m) * n);
    const float one = 1, zero = 0;
    cublasHandle_t handle;
    require(cublasCreate(&handle));
    report([&] {
        return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type, n, a, type, k,
                            &zero, c, type, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    });
}
#endif

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    auto size = [&](int place) { return place < argc ? std::stoi(argv[place]) : 1; };
    if (name == "sum")
        sum(size(2));
    if (name == "histogram")
        histogram(size(2));
#ifdef __NVCC__
    if (name == "sgemm")
        product<float>(CUDA_R_32F, size(2), size(3), size(4));
    if (name == "hgemm")
        product<short>(CUDA_R_16F, size(2), size(3), size(4));
#endif
}
