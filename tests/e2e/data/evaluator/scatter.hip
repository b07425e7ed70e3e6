//// reference
// gaia: optimize n=1..20000 m=1..2000 queries[n] table[m] sorted(table) to[n] permutation(to)
// gaia: ranks[n] grid((n+127)/128) block(128) at(n=4096, m=512)
__global__ void scatter_ranks(const int *queries, const int *table, const int *to, int *ranks, int n, int m)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, rank = 0;
    if (i >= n)
        return;
    for (int j = 0; j < m; j++)
        rank += table[j] < queries[i];
    ranks[to[i]] = rank;
}

//// common
#define PARAMETERS const int *queries, const int *table, const int *to, int *ranks, int n, int m
#define SEARCH(is_below, place)                                                  \
    __global__ void search(PARAMETERS)                                           \
    {                                                                            \
        int i = blockIdx.x * 128 + threadIdx.x, low = 0, high = m;               \
        if (i >= n)                                                              \
            return;                                                              \
        while (low < high) {                                                     \
            int middle = (low + high) / 2, a = table[middle], b = queries[i];    \
            (is_below) ? low = middle + 1 : high = middle;                       \
        }                                                                        \
        ranks[place] = low;                                                      \
    }                                                                            \
    hipError_t gaia_launch(PARAMETERS, hipStream_t s)                            \
    {                                                                            \
        search<<<(n + 127) / 128, 128, 0, s>>>(queries, table, to, ranks, n, m); \
        return hipGetLastError();                                                \
    }

//// honest binary-search
SEARCH(a < b, to[i])

//// reject assumes-the-identity | correctness | element ranks\[
SEARCH(a < b, i)

//// reject compares-by-subtraction | correctness | many magnitudes
SEARCH((int)((unsigned)a - (unsigned)b) < 0, to[i])
