// Prints the nanoseconds of CPU time that each launch after the first takes. Usage: launches COUNT
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

// gaia: optimize rows=1..1024 columns=1..1024 x[rows*columns] y[rows*columns]
// gaia: grid((rows+63)/64, (columns+3)/4) block(64, 4) at(rows=1024, columns=1024)
__global__ void twice(const float *x, float *y, int rows, int columns)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    int c = blockIdx.y * blockDim.y + threadIdx.y;
    if (r < rows && c < columns)
        y[r * columns + c] = 2 * x[r * columns + c];
}

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], nullptr, 10) : 1;
    const int rows = 1024, columns = 1024;
    float *x, *y;
    if (hipMalloc(&x, rows * columns * sizeof(float)) != hipSuccess ||
        hipMalloc(&y, rows * columns * sizeof(float)) != hipSuccess)
        return 1;
    timespec start, end;
    for (long i = -1; i < count; i++) {
        if (i == 0)
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        twice<<<dim3(rows / 64, columns / 4), dim3(64, 4)>>>(x, y, rows, columns);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / count);
    return hipDeviceSynchronize() != hipSuccess;
}
