// C = A B, with one thread for each element of C. Usage: matmul [M [N [K]]]
#include "../example.h"

__global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < m && column < n) {
        float sum = 0;
        for (int i = 0; i < k; i++)
            sum += a[row * k + i] * b[i * n + column];
        c[row * n + column] = sum;
    }
}

int main(int argc, char **argv)
{
    int m = size_argument(argc, argv, 1, 200);
    int n = size_argument(argc, argv, 2, 150);
    int k = size_argument(argc, argv, 3, 100);
    std::vector<float> a = random_floats(m * k), b = random_floats(k * n), c(m * n);
    for (int row = 0; row < m; row++)
        for (int i = 0; i < k; i++)
            for (int column = 0; column < n; column++)
                c[row * n + column] += a[row * k + i] * b[i * n + column];

    DeviceBuffer<float> device_a(a), device_b(b), device_c(c.size());
    dim3 grid((m + 15) / 16, (n + 15) / 16), block(16, 16);
    matmul<<<grid, block>>>(device_a.data, device_b.data, device_c.data, m, n, k);
    check(hipGetLastError());
    return verify("matmul", device_c.read(), c);
}
