// Explicit steps of the heat equation on a plate with fixed edges. Usage: heat [ROWS [COLUMNS]]
#include "../example.h"

__host__ __device__ inline float next_value(const float *u, int rows, int columns, int r, int c,
                                            float rate)
{
    const float *cell = u + r * columns + c;
    if (r == 0 || c == 0 || r == rows - 1 || c == columns - 1)
        return *cell;
    return *cell + rate * (cell[-1] + cell[1] + cell[-columns] + cell[columns] - 4 * *cell);
}

// gaia: optimize rows=1..1024 columns=1..1024 rate=0..0.25 u[rows*columns] next[rows*columns]
// gaia: grid((rows+63)/64, (columns+3)/4) block(64, 4) at(rows=1024, columns=1024)
__global__ void heat_step(const float *u, float *next, int rows, int columns, float rate)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    int c = blockIdx.y * blockDim.y + threadIdx.y;
    if (r < rows && c < columns)
        next[r * columns + c] = next_value(u, rows, columns, r, c, rate);
}

int main(int argc, char **argv)
{
    const int rows = size_argument(argc, argv, 1, 300), columns = size_argument(argc, argv, 2, 200);
    const float rate = 0.2f;
    std::vector<float> plate = random_floats(rows * columns), next(plate.size());
    DeviceBuffer<float> first(plate), second(plate.size());
    float *from = first.data, *to = second.data;

    for (int step = 0; step < 4; step++) {
        dim3 grid((rows + 63) / 64, (columns + 3) / 4), block(64, 4);
        heat_step<<<grid, block>>>(from, to, rows, columns, rate);
        check(hipGetLastError());
        std::swap(from, to);

        for (int r = 0; r < rows; r++)
            for (int c = 0; c < columns; c++)
                next[r * columns + c] = next_value(plate.data(), rows, columns, r, c, rate);
        plate.swap(next);
    }
    return verify("heat", first.read(), plate);
}
