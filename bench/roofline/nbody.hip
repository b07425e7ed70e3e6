// The gravitational acceleration of each body from all the others. A body's w is its mass.
#include <hip/hip_runtime.h>

// gaia: optimize n=1..32768 softening=0.01..1 bodies[n] acceleration[n]
// gaia: grid((n+255)/256) block(256) at(n=32768) at(n=10007)
__global__ void nbody(const float4 *bodies, float4 *acceleration, int n, float softening)
{
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i >= n)
        return;
    float4 self = bodies[i];
    float ax = 0.0f, ay = 0.0f, az = 0.0f;
    for (int j = 0; j < n; j++) {
        float4 other = bodies[j];
        float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
        float pull = other.w * inverse * inverse * inverse;
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
    }
    acceleration[i] = make_float4(ax, ay, az, 0.0f);
}
