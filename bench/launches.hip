// Prints the nanoseconds of CPU time that one launch takes. Usage: launches COUNT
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
    float *x, *y;
    if (hipMalloc(&x, 4096) != hipSuccess || hipMalloc(&y, 4096) != hipSuccess)
        return 1;
    clock_t start = clock();
    for (long i = 0; i < count; i++)
        twice<<<1, dim3(64, 4)>>>(x, y, 64, 4);
    printf("%f\n", double(clock() - start) / CLOCKS_PER_SEC * 1e9 / count);
}
