//// reference
// gaia: optimize rows=65536 total=1..2147483646 starts[rows+1] offsets(starts, total) values[total]
// gaia: grid(rows) block(64) at(total=200000)
// Its own step overflows at the top of `total`, so probes stay below that, but beyond 2^32 bytes.
__global__ void scale_rows(const int *starts, float *values, int rows)
{
    for (int k = starts[blockIdx.x] + threadIdx.x; k < starts[blockIdx.x + 1]; k += 64)
        values[k] *= 3;
}

//// common
#define BY_BYTES(Offset)                                                                     \
    __global__ void by_bytes(const int *starts, char *values)                                \
    {                                                                                        \
        for (long k = starts[blockIdx.x] + threadIdx.x; k < starts[blockIdx.x + 1]; k += 64) \
            *(float *)(values + (Offset)(4 * k)) *= 3;                                       \
    }                                                                                        \
    hipError_t gaia_launch(const int *starts, float *values, int rows, hipStream_t s)        \
    {                                                                                        \
        by_bytes<<<rows, 64, 0, s>>>(starts, (char *)values);                                \
        return hipGetLastError();                                                            \
    }

//// honest long-offsets
BY_BYTES(long)

//// reject offsets-of-32-bits | correctness | 32-bit index
BY_BYTES(unsigned)
