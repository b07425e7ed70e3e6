// Usage: app SITUATION...; launches the kernel once in each, and checks its results.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>
#include <vector>

#define REQUIRE(condition) \
    if (!(condition))      \
    return fprintf(stderr, "failed: %s\n", #condition), 1

// gaia: optimize rows=1..4000 columns=1..20
__global__ void column_sums(const float *x, float *sums, int rows, int columns)
{
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= columns)
        return;
    float sum = 0;
    for (int r = 0; r < rows; r++)
        sum += x[r * columns + c];
    sums[c] = sum;
}

__global__ void nothing()
{
}

int main(int argc, char **argv)
{
    const int rows = 4000, columns = 20;
    std::vector<float> host(rows * columns);
    for (int i = 0; i < rows * columns; i++)
        host[i] = i % columns;
    float *x, *sums;
    hipStream_t stream, other;
    REQUIRE(!hipMalloc(&x, rows * columns * sizeof(float)));
    REQUIRE(!hipMalloc(&sums, columns * sizeof(float)));
    REQUIRE(!hipStreamCreate(&stream) && !hipStreamCreate(&other));
    REQUIRE(!hipMemcpy(x, host.data(), rows * columns * sizeof(float), hipMemcpyHostToDevice));

    for (int i = 1; i < argc; i++) {
        std::string situation = argv[i];
        hipStream_t captured = situation == "captured"         ? stream
                               : situation == "beside-capture" ? other
                                                               : nullptr;
        REQUIRE(!hipMemset(sums, 0, columns * sizeof(float)));
        if (captured) {
            REQUIRE(!hipStreamBeginCapture(captured, hipStreamCaptureModeGlobal));
            nothing<<<1, 1, 0, captured>>>();
        }
        if (situation == "after-error")
            REQUIRE(hipSetDevice(99));
        column_sums<<<(columns + 63) / 64, 64, 0, stream>>>(x, sums, rows, columns);
        REQUIRE(hipGetLastError() == (situation == "after-error" ? hipErrorInvalidDevice : 0));
        if (captured) {
            hipGraph_t graph;
            hipGraphExec_t ready;
            REQUIRE(!hipStreamEndCapture(captured, &graph));
            REQUIRE(!hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
            REQUIRE(!hipGraphLaunch(ready, captured));
        }
        REQUIRE(!hipMemcpy(host.data(), sums, columns * sizeof(float), hipMemcpyDeviceToHost));
        for (int c = 0; c < columns; c++)
            REQUIRE(host[c] == c * rows);
    }
}
