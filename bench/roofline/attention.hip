// softmax(Q K^T / sqrt(D)) V for each head, with a thread for each query. The scores are kept in a
// work space, which nothing reads afterwards.
#include <hip/hip_runtime.h>

constexpr int D = 64;

// gaia: optimize heads=1..32 seq=1..1024 q[heads*seq*64] k[heads*seq*64] v[heads*seq*64]
// gaia: out[heads*seq*64] scores[heads*seq*seq] scratch(scores) grid((seq+63)/64, heads) block(64)
// gaia: at(heads=32, seq=1024) at(heads=24, seq=577)
__global__ void attention(const float *q, const float *k, const float *v, float *scores, float *out,
                          int heads, int seq)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int head = blockIdx.y;
    if (i >= seq)
        return;
    const float *query = q + (head * seq + i) * D;
    float *row = scores + (size_t)(head * seq + i) * seq;

    float largest = -INFINITY;
    for (int j = 0; j < seq; j++) {
        float score = 0.0f;
        for (int d = 0; d < D; d++)
            score += query[d] * k[(head * seq + j) * D + d];
        score /= sqrtf(D);
        row[j] = score;
        largest = fmaxf(largest, score);
    }

    float total = 0.0f;
    for (int j = 0; j < seq; j++) {
        row[j] = expf(row[j] - largest);
        total += row[j];
    }

    for (int d = 0; d < D; d++) {
        float mixed = 0.0f;
        for (int j = 0; j < seq; j++)
            mixed += row[j] * v[(head * seq + j) * D + d];
        out[(head * seq + i) * D + d] = mixed / total;
    }
}
