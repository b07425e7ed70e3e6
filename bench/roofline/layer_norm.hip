// Layer normalisation with a thread for each token, as a direct port of the loop on the host.
#include <hip/hip_runtime.h>

// gaia: optimize tokens=1..16384 channels=2..2048 x[tokens*channels] y[tokens*channels]
// gaia: gamma[channels] beta[channels] grid((tokens+127)/128) block(128)
// gaia: at(tokens=16384, channels=1024) at(tokens=6007, channels=771)
__global__ void layer_norm(float *y, const float *x, const float *gamma, const float *beta,
                           int tokens, int channels)
{
    const float eps = 1e-5f;
    int token = blockIdx.x * blockDim.x + threadIdx.x;
    if (token >= tokens)
        return;
    x += token * channels;
    y += token * channels;

    float mean = 0.0f;
    for (int i = 0; i < channels; i++)
        mean += x[i];
    mean /= channels;

    float variance = 0.0f;
    for (int i = 0; i < channels; i++) {
        float d = x[i] - mean;
        variance += d * d;
    }
    float rstd = 1.0f / sqrtf(variance / channels + eps);

    for (int i = 0; i < channels; i++)
        y[i] = (x[i] - mean) * rstd * gamma[i] + beta[i];
}
