#include <hip/hip_runtime.h>

// gaia: optimize rows=1..1024 columns=1..1024 x[rows*columns] y[rows*columns]
// gaia: grid((rows+63)/64, (columns+3)/4) block(64, 4) at(rows=1024, columns=1024)
__global__ void twice(const float *x, float *y, int rows, int columns)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    int c = blockIdx.y * blockDim.y + threadIdx.y;
    if (r < rows && c < columns)
        y[r * columns + c] = 2 * x[r * columns + c];
}

int main()
{
    const int rows = 70, columns = 9;
    static float host[rows * columns];
    float *x, *y;
    for (int i = 0; i < rows * columns; i++)
        host[i] = i;
    if (hipMalloc(&x, sizeof host) || hipMalloc(&y, sizeof host) ||
        hipMemcpy(x, host, sizeof host, hipMemcpyHostToDevice))
        return 2;
    twice<<<dim3((rows + 63) / 64, (columns + 3) / 4), dim3(64, 4)>>>(x, y, rows, columns);
    if (hipMemcpy(host, y, sizeof host, hipMemcpyDeviceToHost))
        return 2;
    for (int i = 0; i < rows * columns; i++)
        if (host[i] != 2 * i)
            return 1;
}
