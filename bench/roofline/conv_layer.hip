// A 3 x 3 convolution layer without padding, in NCHW order, with a thread for each output.
#include <hip/hip_runtime.h>

// gaia: optimize batch=1..32 cin=1..64 cout=1..128 h=3..58 w=3..58
// gaia: in[batch*cin*h*w] weights[cout*cin*9] bias[cout] out[batch*cout*(h-2)*(w-2)]
// gaia: grid((batch*cout*(h-2)*(w-2)+255)/256) block(256)
// gaia: at(batch=32, cin=64, cout=128, h=58, w=58) at(batch=19, cin=35, cout=100, h=45, w=39)
__global__ void conv_layer(const float *in, const float *weights, const float *bias, float *out,
                           int batch, int cin, int cout, int h, int w)
{
    int out_h = h - 2, out_w = w - 2;
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= batch * cout * out_h * out_w)
        return;
    int x = index % out_w;
    int y = index / out_w % out_h;
    int k = index / (out_w * out_h) % cout;
    int n = index / (out_w * out_h * cout);

    float acc = bias[k];
    for (int c = 0; c < cin; c++)
        for (int r = 0; r < 3; r++)
            for (int s = 0; s < 3; s++)
                acc += in[((n * cin + c) * h + y + r) * w + x + s] *
                       weights[((k * cin + c) * 3 + r) * 3 + s];
    out[index] = acc;
}
