// The candidate that `gaia doctor` compiles and runs: each thread writes its own number, plus one.
__global__ void count(int *numbers)
{
    numbers[threadIdx.x] = threadIdx.x + 1;
    __syncthreads();
}

hipError_t gaia_launch(int *numbers, hipStream_t stream)
{
    count<<<1, 64, 0, stream>>>(numbers);
    return hipGetLastError();
}
