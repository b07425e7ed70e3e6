// Usage: ways KEYS WAY...; launches one kernel in each way, on keys that are "equal" or "distinct".
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

#define REQUIRE(condition) \
    if (!(condition))      \
    fprintf(stderr, "failed: %s\n", #condition), exit(1)

#define LABEL(name, FIRST, SECOND)                                                                     \
    extern "C" __global__ void name(const float *x, float *y, int *first, int *second, int rows, int columns) \
    {                                                                                                  \
        int r = blockIdx.x * blockDim.x + threadIdx.x, c = blockIdx.y, i = r * columns + c;            \
        if (r < rows)                                                                                  \
            y[i] = x[i] + r, first[i] = FIRST, second[i] = SECOND;                                         \
    }

LABEL(label, c, c)
LABEL(reverse_first, columns - 1 - c, c)
LABEL(reverse_second, c, columns - 1 - c)

int main(int argc, char **argv)
{
    int rows = 512, columns = 512, n = rows * columns, *first, *second;
    float *x, *y;
    REQUIRE(!hipMallocManaged(&x, n * 4) && !hipMallocManaged(&y, n * 4));
    REQUIRE(!hipMallocManaged(&first, n * 4) && !hipMallocManaged(&second, n * 4));
    dim3 grid(rows / 64, columns), block(64);
    void *args[] = {&x, &y, &first, &second, &rows, &columns};
    for (int i = 2; i < argc; i++) {
        std::string way = argv[i];
        for (int j = 0; j < n; j++)
            x[j] = argv[1] == std::string("equal") ? 1 : j, y[j] = -1;
        if (way == "extended") {
            hipEvent_t start, stop;
            float milliseconds = 0;
            REQUIRE(!hipEventCreate(&start) && !hipEventCreate(&stop));
            REQUIRE(!hipExtLaunchKernel((void *)label, grid, block, args, 0, 0, start, stop, 0));
            REQUIRE(!hipEventSynchronize(stop) && !hipEventElapsedTime(&milliseconds, start, stop));
            REQUIRE(milliseconds > 0);
        } else if (way == "cooperative") {
            REQUIRE(!hipLaunchCooperativeKernel((void *)label, grid, block, args, 0, 0));
        } else if (way == "node") {
            hipGraph_t graph;
            hipGraphNode_t node;
            hipGraphExec_t ready;
            hipKernelNodeParams own = {block, nullptr, (void *)label, grid, args, 0};
            REQUIRE(!hipGraphCreate(&graph, 0) && !hipGraphAddKernelNode(&node, graph, nullptr, 0, &own));
            REQUIRE(!hipDeviceSynchronize() && y[0] == -1);
            REQUIRE(!hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0) && !hipGraphLaunch(ready, 0));
        } else {
            label<<<grid, block>>>(x, y, first, second, rows, columns);
        }
        REQUIRE(!hipDeviceSynchronize());
        for (int j = 0; j < n; j++)
            REQUIRE(y[j] == x[j] + j / columns);
    }
}
