// A sparse matrix in CSR form times a dense one. Usage: spmm [ROWS [WIDTH]]
#include "../example.h"

__global__ void spmm(const int *row_start, const int *columns, const float *values, const float *x,
                     float *y, int rows, int width)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int j = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && j < width) {
        float sum = 0;
        for (int at = row_start[row]; at < row_start[row + 1]; at++)
            sum += values[at] * x[columns[at] * width + j];
        y[row * width + j] = sum;
    }
}

int main(int argc, char **argv)
{
    int rows = size_argument(argc, argv, 1, 1000), width = size_argument(argc, argv, 2, 64);
    std::vector<int> row_start{0}, columns;
    for (int row = 0; row < rows; row++) {
        for (unsigned count = generator()() % 16; count > 0; count--)
            columns.push_back(generator()() % rows);
        row_start.push_back(columns.size());
    }
    std::vector<float> values = random_floats(columns.size()), x = random_floats(rows * width);
    std::vector<float> y(x.size());
    for (int row = 0; row < rows; row++)
        for (int at = row_start[row]; at < row_start[row + 1]; at++)
            for (int j = 0; j < width; j++)
                y[row * width + j] += values[at] * x[columns[at] * width + j];

    DeviceBuffer<int> device_start(row_start), device_columns(columns);
    DeviceBuffer<float> device_values(values), device_x(x), device_y(y.size());
    dim3 grid((rows + 63) / 64, (width + 3) / 4), block(64, 4);
    spmm<<<grid, block>>>(device_start.data, device_columns.data, device_values.data,
                          device_x.data, device_y.data, rows, width);
    check(hipGetLastError());
    return verify("spmm", device_y.read(), y);
}
