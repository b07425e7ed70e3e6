// The mean of each feature over all samples. Neighbouring threads read neighbouring columns.
#include <hip/hip_runtime.h>

// gaia: optimize samples=1..8192 features=1..4096 data[samples*features] mean[features]
// gaia: grid((features+255)/256) block(256)
// gaia: at(samples=4096, features=4096) at(samples=7001, features=1003)
__global__ void column_mean(const float *__restrict__ data, float *__restrict__ mean, int samples,
                            int features)
{
    int f = blockIdx.x * blockDim.x + threadIdx.x;
    if (f < features) {
        float sum = 0.0f;
        for (int s = 0; s < samples; s++)
            sum += data[s * features + f];
        mean[f] = sum / samples;
    }
}
