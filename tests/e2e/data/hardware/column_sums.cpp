// Usage: app SITUATION...; launches the kernel once in each, and checks its results. A number is a
// count of rows for those that follow.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#define REQUIRE(condition) \
    if (!(condition))      \
    fprintf(stderr, "failed: %s\n", #condition), exit(1)

// gaia: optimize rows=1..4000 columns=1..20
__global__ void column_sums(const float *x, float *sums, int rows, int columns)
{
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    if (c >= columns)
        return;
    float sum = 0;
    for (int r = 0; r < rows; r++)
        sum += x[r * columns + c];
    sums[c] += sum;
}

__global__ void nothing()
{
}

__global__ void await_host(volatile int *go)
{
    while (!*go)
        __builtin_amdgcn_s_sleep(100);
}

static void launch(const std::string &situation, int rows)
{
    const int columns = 20;
    std::vector<float> host(rows * columns);
    for (int i = 0; i < rows * columns; i++)
        host[i] = i % columns;
    float *x, *sums, *ballast = nullptr;
    int *go;
    hipStream_t stream, other;
    REQUIRE(!hipMalloc(&x, rows * columns * sizeof(float)));
    REQUIRE(!hipMalloc(&sums, columns * sizeof(float)));
    REQUIRE(!hipHostMalloc(&go, sizeof(int), hipHostMallocCoherent));
    REQUIRE(!hipStreamCreate(&stream) && !hipStreamCreate(&other));
    REQUIRE(!hipMemcpy(x, host.data(), rows * columns * sizeof(float), hipMemcpyHostToDevice));
    REQUIRE(!hipMemset(sums, 0, columns * sizeof(float)) && !hipDeviceSynchronize());

    hipStream_t captured = situation == "captured"         ? stream
                           : situation == "beside-capture" ? other
                                                           : nullptr;
    if (captured) {
        REQUIRE(!hipStreamBeginCapture(captured, hipStreamCaptureModeGlobal));
        nothing<<<1, 1, 0, captured>>>();
    }
    *go = 0;
    if (situation == "behind-a-wait" || situation == "beside-a-wait" || situation == "then-allocate")
        await_host<<<1, 1, 0, situation == "beside-a-wait" ? other : stream>>>(go);
    size_t free_bytes, total_bytes;
    if (situation == "full") {
        REQUIRE(!hipMemGetInfo(&free_bytes, &total_bytes));
        REQUIRE(!hipMalloc(&ballast, free_bytes - 4096));
    }
    if (situation == "after-error")
        REQUIRE(hipSetDevice(99));

    column_sums<<<(columns + 63) / 64, 64, 0, stream>>>(x, sums, rows, columns);

    REQUIRE(hipGetLastError() == (situation == "after-error" ? hipErrorInvalidDevice : 0));
    if (situation == "then-allocate") {
        // More than there is, so it fails; but not before the trial has given its memory back.
        std::thread release([go] { usleep(300000), *(volatile int *)go = 1; });
        REQUIRE(!hipMemGetInfo(&free_bytes, &total_bytes) && hipMalloc(&ballast, 2 * total_bytes));
        REQUIRE(hipGetLastError() == hipErrorOutOfMemory && *(volatile int *)go);
        release.join();
    }
    *(volatile int *)go = 1;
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
    REQUIRE(!hipFree(ballast));
}

int main(int argc, char **argv)
{
    int rows = 4000;
    for (int i = 1; i < argc; i++) {
        std::string word = argv[i];
        std::vector<std::thread> threads;
        if (atoi(argv[i])) {
            rows = atoi(argv[i]);
        } else if (word == "quit") {
            _Exit(0);
        } else if (word == "reset" || word == "second-gpu") {
            REQUIRE(!(word == "reset" ? hipDeviceReset() : hipSetDevice(1)));
        } else if (word != "threads") {
            launch(word, rows);
        }
        while (word == "threads" && threads.size() < 8)
            threads.emplace_back(launch, word, rows);
        for (std::thread &thread : threads)
            thread.join();
    }
}
