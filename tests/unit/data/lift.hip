// Kernels in many styles. lift.txt has the IR that each lifts to, or why it does not.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>

#include <cfloat>
#include <climits>

// gaia: optimize n=1..100000 x[n] y[n] grid((n+1023)/1024) block(256)
__global__ void four_each(const float *x, float *y, int n)
{
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
    for (int j = 0; j < 4; j++) {
        if (first + j >= n)
            break;
        if (x[first + j] > 0)
            y[first + j] = x[first + j];
        else
            y[first + j] = __expf(x[first + j]) - 1;
    }
}

// gaia: optimize n=1..100000 dt=0..1 x[n] v[n] f[n] grid(any) block(128)
__global__ void leapfrog(float *x, float *v, const float *f, float dt, int n)
{
    int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    while (i < n) {
        v[i] += dt * f[i];
        x[i] += dt * v[i];
        i += gridDim.x * blockDim.x;
    }
}

// gaia: optimize n=1..100000 a[n] b[n] grid((n+63)/64) block(64)
__global__ void exchange(float *a, float *b, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i < n) {
        float t = a[i];
        a[i] = b[i];
        b[i] = t;
    }
}

// gaia: optimize w=1..2000 h=1..2000 in[w*h] out[w*h] grid((w+31)/32, (h+31)/32) block(32, 8)
__global__ void transpose_tiled(float *out, const float *in, int w, int h)
{
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < w && y + j < h)
            tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * w + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < h && y + j < w)
            out[(y + j) * h + x] = tile[threadIdx.x][threadIdx.y + j];
}

// gaia: optimize m=1..500 n=1..500 k=1..500 a[m*k] b[n*k] c[m*n] grid((m*n+255)/256) block(256)
__global__ void product_in_place(const double *a, const double *b, double *c, int m, int n, int k)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x, row = id / n, col = id - row * n;
    if (row >= m)
        return;
    c[id] *= 0.5;
    const double *p = a + row * k, *q = b + col * k;
    for (int i = 0; i < k; i++)
        c[id] += *p++ * *q++;
}

// gaia: optimize m=1..500 n=1..500 k=1..500 a[m*k] b[k*n] c[m*n]
// gaia: grid((n+31)/32, (m+31)/32) block(16, 16)
__global__ void product_blocked(const float *a, const float *b, float *c, int m, int n, int k)
{
    float acc[2][2] = {};
    int row = (blockIdx.y * 16 + threadIdx.y) * 2, col = (blockIdx.x * 16 + threadIdx.x) * 2;
    for (int p = 0; p < k; p++)
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++)
                if (row + i < m && col + j < n)
                    acc[i][j] += a[(row + i) * k + p] * b[p * n + col + j];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            if (row + i < m && col + j < n)
                c[(row + i) * n + col + j] = acc[i][j];
}

// gaia: optimize m=1..5000 n=1..5000 a[m*n] x[n] y[m] grid((m+3)/4) block(256)
__global__ void wave_per_row(const float *a, const float *x, float *y, int m, int n)
{
    int row = (blockIdx.x * blockDim.x + threadIdx.x) >> 6, lane = threadIdx.x & 63;
    if (row >= m)
        return;
    float sum = 0;
    for (int j = lane; j < n; j += 64)
        sum += a[row * n + j] * x[j];
    for (int d = 32; d; d >>= 1)
        sum += __shfl_down(sum, d, 64);
    if (!lane)
        y[row] = sum;
}

// gaia: optimize n=1..1000000 x[n] total[1] grid((n+511)/512) block(256)
__global__ void interleaved_tree(const int *x, int *total, int n)
{
    __shared__ int s[256];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    s[t] = 0;
    if (i < n)
        s[t] = x[i];
    if (i + 256 < n)
        s[t] += x[i + 256];
    __syncthreads();
    for (int d = 1; d < 256; d *= 2) {
        if (t % (2 * d) == 0)
            s[t] += s[t + d];
        __syncthreads();
    }
    if (t == 0)
        atomicAdd(total, s[0]);
}

// gaia: optimize m=1..5000 n=1..5000 x[m*n] top[m] grid(m) block(128)
__global__ void row_max(const float *x, float *top, int m, int n)
{
    __shared__ float s[128];
    float best = -INFINITY;
    for (int j = threadIdx.x; j < n; j += 128)
        if (x[blockIdx.x * n + j] > best)
            best = x[blockIdx.x * n + j];
    s[threadIdx.x] = best;
    __syncthreads();
    for (int d = 64; d > 0; d /= 2) {
        if (threadIdx.x < d && s[threadIdx.x + d] > s[threadIdx.x])
            s[threadIdx.x] = s[threadIdx.x + d];
        __syncthreads();
    }
    if (threadIdx.x == 0)
        top[blockIdx.x] = s[0];
}

// gaia: optimize m=1..5000 n=1..5000 x[m*n] y[m*n] grid(m) block(256)
__global__ void two_moments(const __half *x, __half *y, int m, int n)
{
    __shared__ float sums[4], squares[4], mean, scale;
    x += blockIdx.x * n;
    float sum = 0, square = 0;
    for (int j = threadIdx.x; j < n; j += blockDim.x) {
        float v = x[j];
        sum += v;
        square += v * v;
    }
    for (int d = warpSize / 2; d > 0; d /= 2) {
        sum += __shfl_down(sum, d);
        square += __shfl_down(square, d);
    }
    if (threadIdx.x % warpSize == 0) {
        sums[threadIdx.x / warpSize] = sum;
        squares[threadIdx.x / warpSize] = square;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int w = 1; w < 4; w++) {
            sum += sums[w];
            square += squares[w];
        }
        mean = sum / n;
        scale = rsqrtf(square / n - mean * mean + 1);
    }
    __syncthreads();
    for (int j = threadIdx.x; j < n; j += blockDim.x)
        y[blockIdx.x * n + j] = (float(x[j]) - mean) * scale;
}

// gaia: optimize m=1..5000 n=1..5000 x[m*n] y[m*n] grid((m+63)/64) block(64)
__global__ void softmax_through_output(const float *x, float *y, int m, int n)
{
    int row = blockIdx.x * 64 + threadIdx.x;
    if (row < m) {
        float top = x[row * n], total = 0;
        for (int j = 1; j < n; j++)
            top = x[row * n + j] > top ? x[row * n + j] : top;
        for (int j = 0; j < n; j++)
            total += y[row * n + j] = expf(x[row * n + j] - top);
        for (int j = 0; j < n; j++)
            y[row * n + j] /= total;
    }
}

// gaia: optimize n=1..2000 q[n*32] k[n*32] v[n*32] o[n*32] grid((n+63)/64) block(64)
__global__ void streaming_attention(const float *q, const float *k, const float *v, float *o, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    if (i >= n)
        return;
    float acc[32] = {0}, top = -FLT_MAX, total = 0;
    for (int j = 0; j <= i; j++) {
        float s = 0;
        for (int d = 0; d < 32; d++)
            s += q[i * 32 + d] * k[j * 32 + d];
        float next = fmaxf(top, s), shrink = expf(top - next), p = expf(s - next);
        total = total * shrink + p;
        for (int d = 0; d < 32; d++)
            acc[d] = acc[d] * shrink + p * v[j * 32 + d];
        top = next;
    }
    for (int d = 0; d < 32; d++)
        o[i * 32 + d] = acc[d] / total;
}

// gaia: optimize n=1..1024 q[n*64] k[n*64] v[n*64] o[n*64] grid(n) block(64) shared(n*4)
__global__ void shared_scores(const float *q, const float *k, const float *v, float *o, int n)
{
    extern __shared__ float score[];
    __shared__ float total;
    if (threadIdx.x == 0)
        total = 0;
    __syncthreads();
    for (int j = threadIdx.x; j < n; j += 64) {
        float s = 0;
        for (int d = 0; d < 64; d++)
            s += q[blockIdx.x * 64 + d] * k[j * 64 + d];
        score[j] = expf(s / 8);
        atomicAdd(&total, score[j]);
    }
    __syncthreads();
    float mixed = 0;
    for (int j = 0; j < n; j++)
        mixed += score[j] * v[j * 64 + threadIdx.x];
    o[blockIdx.x * 64 + threadIdx.x] = mixed / total;
}

// gaia: optimize n=1..1000000 key[n] count[256] grid(64) block(128)
__global__ void private_histogram(const unsigned char *key, unsigned *count, int n)
{
    __shared__ unsigned own[256];
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        own[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[key[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x)
        if (own[b] > 0)
            atomicAdd(count + b, own[b]);
}

// gaia: optimize m=1..5000 n=1..500 x[m*n] where[m] grid((m+63)/64) block(64)
__global__ void arg_max(const float *x, int *where, int m, int n)
{
    int row = blockIdx.x * 64 + threadIdx.x, at = 0;
    if (row >= m)
        return;
    float best = -INFINITY;
    for (int j = 0; j < n; j++)
        if (x[row * n + j] > best) {
            best = x[row * n + j];
            at = j;
        }
    where[row] = at;
}

struct Point {
    float across, down;
};

template <class T> __device__ void add_to(T &total, T value)
{
    if (value < 0)
        return;
    total += value;
}

// gaia: optimize n=1..4000 p[n] out[n] grid((n+127)/128) block(128)
__global__ void tiled_pairs(const Point *p, float2 *out, int n)
{
    __shared__ float2 tile[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    float2 sum = {0, 0};
    for (int start = 0; start < n; start += 128) {
        int j = start + threadIdx.x;
        if (j < n)
            tile[threadIdx.x] = make_float2(p[j].across, p[j].down);
        __syncthreads();
        for (int t = 0; t < 128 && start + t < n; t++) {
            add_to(sum.x, tile[t].x);
            sum.y += tile[t].y * i;
        }
        __syncthreads();
    }
    if (i < n)
        out[i] = sum;
}

// gaia: optimize let(rows=grid.y*8) rows=8..4096:8 n=1..4096 x[rows*n] y[rows*n]
// gaia: grid((n+31)/32, rows/8) block(32, 8)
__global__ void clamped_stencil(const float *x, float *y, int n)
{
    int j = blockIdx.x * 32 + threadIdx.x, i = blockIdx.y * 8 + threadIdx.y;
    if (j < n)
        y[i * n + j] = x[i * n + max(j - 1, 0)] + x[i * n + min(j + 1, n - 1)];
}

// gaia: optimize n=1..100000 x[n] y[n] grid((n+255)/256) block(256)
__global__ void halo_stencil(const float *x, float *y, int n)
{
    __shared__ float s[258];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    s[t + 1] = i < n ? x[i] : 0;
    if (t == 0)
        s[0] = i > 0 ? x[i - 1] : 0;
    if (t == 255)
        s[257] = i + 1 < n ? x[i + 1] : 0;
    __syncthreads();
    if (i < n)
        y[i] = s[t] + s[t + 1] + s[t + 2];
}

// gaia: optimize m=1..5000 n=1..500 x[m*n] y[m*n] grid((m+63)/64) block(64)
__global__ void recurrence(const float *x, float *y, int m, int n)
{
    int row = blockIdx.x * 64 + threadIdx.x;
    float state = 0;
    for (int j = 0; j < n && row < m; j++)
        y[row * n + j] = state = 0.5f * state + x[row * n + j];
}

// gaia: optimize m=1..5000 x[m*64] y[m*64] grid(m) block(64)
__global__ void wave_scan(const float *x, float *y, int m)
{
    float v = x[blockIdx.x * 64 + threadIdx.x];
    for (int d = 1; d < 64; d *= 2) {
        float other = __shfl_up(v, d);
        if (threadIdx.x >= d)
            v += other;
    }
    y[blockIdx.x * 64 + threadIdx.x] = v;
}

// gaia: optimize n=1..5000 x[n] steps[n] grid((n+63)/64) block(64)
__global__ void data_decides(const float *x, int *steps, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x, count = 0;
    if (i >= n)
        return;
    for (float z = x[i]; count < 50; count++) {
        z = z * z + x[i];
        if (z > 2)
            break;
    }
    steps[i] = count;
}

template <class T> __device__ T wave_max(T v)
{
    for (int d = 32; d > 0; d >>= 1)
        v = max(v, __shfl_down(v, d));
    return v;
}

// gaia: optimize m=1..5000 n=1..5000 x[m*n] y[m*n] grid(128) block(256)
__global__ void rows_in_turn(const float *x, float *y, int m, int n)
{
    __shared__ float waves[16], largest;
    int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
    for (int row = blockIdx.x; row < m; row += gridDim.x) {
        float v = 0;
        for (int j = threadIdx.x; j < n; j += blockDim.x)
            v = fmaxf(v, fabsf(x[row * n + j]));
        v = wave_max(v);
        if (lane == 0)
            waves[wave] = v;
        __syncthreads();
        v = threadIdx.x < blockDim.x / warpSize ? waves[lane] : 0;
        if (wave == 0)
            v = wave_max(v);
        if (threadIdx.x == 0)
            largest = v;
        __syncthreads();
        for (int j = threadIdx.x; j < n; j += blockDim.x)
            y[row * n + j] = x[row * n + j] / largest;
    }
}

// gaia: optimize m=3..500 n=1..5000 u[m*n] out[m*n] grid((n+63)/64) block(64)
__global__ void sliding(const float *u, float *out, int m, int n)
{
    int j = blockIdx.x * 64 + threadIdx.x;
    if (j >= n)
        return;
    float below = u[j], here = u[n + j];
    for (int i = 1; i != m - 1; i++) {
        float above = u[(i + 1) * n + j];
        out[i * n + j] = below - 2 * here + above;
        below = here;
        here = above;
    }
}

// gaia: optimize m=1..5000 n=1..5000 x[m*n] y[n] grid((n+31)/32) block(32, 8)
__global__ void column_tree(const float *x, float *y, int m, int n)
{
    __shared__ float s[8][32];
    int j = blockIdx.x * 32 + threadIdx.x, tx = threadIdx.x, ty = threadIdx.y;
    s[ty][tx] = 0;
    for (int i = ty; i < m && j < n; i += 8)
        s[ty][tx] += x[i * n + j];
    for (int d = 4; d; d /= 2) {
        __syncthreads();
        if (ty < d)
            s[ty][tx] += s[ty + d][tx];
    }
    if (ty == 0 && j < n)
        y[j] = s[0][tx];
}

struct Larger {
    int floor;
    __device__ int operator()(int a, int b) const { return a > b ? a : b; }
    __device__ int clip(int a) const { return (*this)(a, floor); }
};

// gaia: optimize n=1..1000000 x[n] top[1] grid((n+255)/256) block(256)
__global__ void functor_max(const int *x, int *top, int n)
{
    __shared__ int own;
    Larger larger;
    larger.floor = -5;
    if (threadIdx.x == 0)
        own = INT_MIN;
    __syncthreads();
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n)
        atomicMax(&own, larger.clip(x[i]));
    __syncthreads();
    if (threadIdx.x == 0)
        atomicMax(top, own);
}

struct Layout {
    int rows, columns;
    float gain;
    __device__ int at(int r, int c) const { return r * columns + c; }
};

// gaia: optimize s.rows=1..300 s.columns=1..300 s.gain=1..2 mode=0..3 x[s.rows*s.columns]
// gaia: y[s.rows] grid((s.rows+63)/64) block(64)
__global__ void struct_lambda_switch(const float *x, float *y, Layout s, int mode)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    auto term = [&](int column) { return s.gain * x[s.at(row, column)]; };
    float total = 0;
    for (int j = 0; j < s.columns && row < s.rows; j++) {
        switch (mode) {
        case 0:
            continue;
        case 1:
        case 2:
            total += term(j);
            break;
        default:
            total += fabsf(term(j));
        }
    }
    if (row < s.rows)
        y[row] = total;
}

// gaia: optimize m=1..1000 n=1..1000 x[m*n] y[m] grid((m+63)/64) block(64)
__global__ void running_variance(const float *x, float *y, int m, int n)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m)
        return;
    float count = 0, mean = 0, squares = 0;
    for (int j = 0; j < n; j++) {
        float gap = x[row * n + j] - mean;
        count += 1;
        mean += gap / count;
        squares += gap * (x[row * n + j] - mean);
    }
    y[row] = squares / n;
}

// gaia: optimize m=1..1000 n=1..1000 x[m*n] y[m] grid(m) block(32)
__global__ void tile_of_pairs(const __half2 *x, __half2 *y, int m, int n)
{
    auto block = cooperative_groups::this_thread_block();
    auto tile = cooperative_groups::tiled_partition<32>(block);
    float total = 0;
    for (int j = block.thread_rank(); j < n; j += block.size())
        total += __low2float(x[blockIdx.x * n + j]) * __high2float(x[blockIdx.x * n + j]);
#if HIP_VERSION_MAJOR == 5 && HIP_VERSION_MINOR == 7 // whose tiles have two of each of these
    const unsigned lanes = 32, lane = block.thread_rank();
#else
    const unsigned lanes = tile.size(), lane = tile.thread_rank();
#endif
    for (int step = lanes / 2; step > 0; step /= 2)
        total += tile.shfl_down(total, step);
    block.sync();
    if (lane == 0)
        y[blockIdx.x] = __floats2half2_rn(total, -total);
}

// gaia: optimize w=1..1000 h=1..1000 x[w*h] y[w*h] grid((w+15)/16, (h+7)/8) block(16, 8)
__global__ void tile_with_borders(const float *x, float *y, int w, int h)
{
    __shared__ float s[10][18];
    int tx = threadIdx.x, ty = threadIdx.y, c = blockIdx.x * 16 + tx, r = blockIdx.y * 8 + ty;
    s[ty + 1][tx + 1] = c < w && r < h ? x[r * w + c] : 0;
    if (tx == 0)
        s[ty + 1][0] = c > 0 && r < h ? x[r * w + c - 1] : 0;
    if (ty == 7)
        s[9][tx + 1] = c < w && r + 1 < h ? x[(r + 1) * w + c] : 0;
    __syncthreads();
    if (c < w && r < h)
        y[r * w + c] = s[ty + 1][tx] - s[ty + 2][tx + 1];
}

// gaia: optimize n=1..1000 x[n] w[3] y[n] grid((n+63)/64) block(64)
__global__ void padding_times_weight(const float *x, const float *w, float *y, int n)
{
    int i = blockIdx.x * 64 + threadIdx.x;
    float total = 0;
    for (int j = 0; j < 3; j++)
        total += (i + j < n ? x[i + j] : 0.0f) * w[j];
    if (i < n)
        y[i] = total;
}

// gaia: optimize h=2..1000 w=64..1024:64 x[w*h] y[w*h] grid(w/64) block(64)
__global__ void marching_tile(const float *x, float *y, int w, int h)
{
    __shared__ float s[65];
    int c = blockIdx.x * 64 + threadIdx.x;
    float here = x[c];
    for (int r = 0; r + 1 < h; r++) {
        float below = x[(r + 1) * w + c];
        __syncthreads();
        s[threadIdx.x + 1] = here;
        if (threadIdx.x == 0)
            s[0] = c > 0 ? x[r * w + c - 1] : 0;
        __syncthreads();
        y[r * w + c] = below - s[threadIdx.x];
        here = below;
    }
}

// gaia: optimize batch=1..8 n=1..99 x[batch*n*n] y[batch*n*n] grid((batch*n+63)/64) block(64)
__global__ void causal_weights(const float *x, float *y, int batch, int n)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x, last = row % n;
    if (row >= batch * n)
        return;
    float total = 0;
    for (int j = 0; j <= last; j++)
        total += y[row * n + j] = expf(x[row * n + j]);
    for (int j = 0; j < n; j++)
        y[row * n + j] = j <= last ? y[row * n + j] / total : 0.0f;
}
