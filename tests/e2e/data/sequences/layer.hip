// Usage: layer ROWS COLUMNS WAY...; a residual, a norm and an activation as three launches, which it
// makes in each way and checks against the host.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#define REQUIRE(condition) \
    if (!(condition))      \
    fprintf(stderr, "failed: %s\n", #condition), exit(1)

__global__ void residual(const float *x, const float *skip, float *sum, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        sum[i] = x[i] + skip[i];
}

__global__ void rms_norm(const float *in, float *out, int rows, int columns)
{
    __shared__ float parts[256];
    const float *row = in + blockIdx.x * columns;
    float squares = 0;
    for (int c = threadIdx.x; c < columns; c += 256)
        squares += row[c] * row[c];
    parts[threadIdx.x] = squares;
    for (int step = 128; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step)
            parts[threadIdx.x] += parts[threadIdx.x + step];
    }
    __syncthreads();
    float scale = rsqrtf(parts[0] / columns + 1e-5f);
    for (int c = threadIdx.x; c < columns; c += 256)
        out[blockIdx.x * columns + c] = row[c] * scale;
}

__global__ void activate(const float *in, float *out, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = in[i] > 0 ? in[i] : 0.125f * in[i];
}

struct Layer {
    int rows, columns;
    float *x, *skip, *sum, *normal, *y;
};

#define RESIDUAL(stream) residual<<<(n + 255) / 256, 256, 0, stream>>>(l.x, l.skip, l.sum, n)
#define NORM(stream) rms_norm<<<l.rows, 256, 0, stream>>>(l.sum, l.normal, l.rows, l.columns)
#define ACTIVATE(stream) activate<<<(n + 255) / 256, 256, 0, stream>>>(l.normal, l.y, n)

// gaia: optimize scratch(rms_norm.out)
__attribute__((always_inline)) inline void plain(const Layer &l, int n, hipStream_t stream)
{
    RESIDUAL(stream);
    REQUIRE(hipGetLastError() == hipSuccess);
    NORM(stream);
    ACTIVATE(stream);
}

// The compiler makes one call of the last launches of both branches.
__attribute__((noinline)) void either(const Layer &l, int n, hipStream_t stream, bool is_whole)
{
    if (is_whole)
        plain(l, n, stream);
    else
        RESIDUAL(stream);
    REQUIRE(!hipStreamSynchronize(stream));
}

// Each of these returns what it saw of the first sum, between the first two launches.

// gaia: optimize
__attribute__((noinline)) float with_read(const Layer &l, int n)
{
    RESIDUAL(0);
    float seen = l.sum[0];
    NORM(0);
    return seen;
}

// gaia: optimize
__attribute__((noinline)) float with_copy(const Layer &l, int n)
{
    float seen;
    RESIDUAL(0);
    REQUIRE(!hipMemcpy(&seen, l.sum, sizeof seen, hipMemcpyDefault));
    NORM(0);
    return seen;
}

// gaia: optimize
__attribute__((noinline)) void with_event(const Layer &l, int n, hipStream_t stream, hipEvent_t event)
{
    RESIDUAL(stream);
    REQUIRE(!hipEventRecord(event, stream));
    NORM(stream);
}

// gaia: optimize
__attribute__((noinline)) void with_stream(const Layer &l, int n, hipStream_t other)
{
    RESIDUAL(other);
    NORM(0);
}

static void run(Layer l, const std::string &way)
{
    int n = l.rows * l.columns;
    hipStream_t stream;
    hipEvent_t event;
    REQUIRE(!hipStreamCreate(&stream) && !hipEventCreate(&event));
    for (float **buffer : {&l.x, &l.skip, &l.sum, &l.normal, &l.y})
        REQUIRE(!hipMallocManaged(buffer, n * sizeof(float)));
    for (int i = 0; i < n; i++)
        l.x[i] = i % 13 - 5, l.skip[i] = i % 7, l.sum[i] = 99;
    if (way == "in-place")
        l.y = l.x;
    if (way == "read") {
        printf("saw %g\n", with_read(l, n));
    } else if (way == "copy") {
        printf("saw %g\n", with_copy(l, n));
    } else if (way == "event") {
        with_event(l, n, stream, event);
        REQUIRE(!hipEventSynchronize(event));
        printf("saw %g\n", l.sum[0]);
    } else if (way == "stream") {
        with_stream(l, n, stream);
        REQUIRE(!hipStreamSynchronize(stream));
        printf("saw %g\n", l.sum[0]);
    } else if (way == "captured") {
        hipGraph_t graph;
        hipGraphExec_t ready;
        REQUIRE(!hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        plain(l, n, stream);
        REQUIRE(!hipStreamEndCapture(stream, &graph));
        REQUIRE(!hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0) && !hipGraphLaunch(ready, stream));
    } else if (way == "first") {
        either(l, n, stream, false);
        printf("saw %g\n", l.sum[0]);
        return;
    } else {
        either(l, n, stream, true);
    }
    REQUIRE(!hipDeviceSynchronize());
    bool is_whole = way == "plain" || way == "in-place" || way == "captured";
    for (int r = 0; r < l.rows; r++) {
        double squares = 0;
        for (int i = r * l.columns; i < (r + 1) * l.columns; i++)
            squares += pow(i % 13 - 5 + i % 7, 2);
        for (int i = r * l.columns; i < (r + 1) * l.columns; i++) {
            double sum = i % 13 - 5 + i % 7, normal = sum / sqrt(squares / l.columns + 1e-5);
            REQUIRE(l.sum[i] == sum);
            REQUIRE(fabs(is_whole ? l.y[i] - (normal > 0 ? normal : normal / 8) : l.normal[i] - normal) < 1e-4);
        }
    }
}

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++)
        run({atoi(argv[1]), atoi(argv[2])}, argv[i]);
}
