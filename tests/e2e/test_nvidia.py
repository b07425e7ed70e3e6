"""CUDA references and NVIDIA targets on a machine with no such GPU."""

from scripted import GOOD, QUICK, REFERENCE, Scripted, compile_reference, fenced

CUDA_REFERENCE = REFERENCE.replace("#include <hip/hip_runtime.h>", "")
WRONG_CUDA = GOOD.replace("hip", "cuda").replace("+ 1;\n}", "+ 7;\n}")

ROW_SUMS = """\
#include <cuda_runtime.h>

// gaia: optimize m=1..300 n=1..300 x[m*n] y[m] grid((m+1)/2) block(64) at(m=300, n=300)
__global__ void row_sums(const float *x, float *y, int m, int n)
{
    int row = blockIdx.x * 2 + threadIdx.x / warpSize;
    float sum = 0;
    for (int j = threadIdx.x % warpSize; j < n && row < m; j += warpSize)
        sum += x[row * n + j];
    for (int step = warpSize / 2; step > 0; step /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, step);
    if (threadIdx.x % warpSize == 0 && row < m)
        y[row] = sum;
}
"""

PLAIN_ROW_SUMS = """\
__global__ void plain(const float *x, float *y, int n)
{
    float sum = 0;
    for (int j = 0; j < n; j++)
        sum += x[blockIdx.x * n + j];
    y[blockIdx.x] = sum;
}

hipError_t gaia_launch(const float *x, float *y, int m, int n, hipStream_t stream)
{
    plain<<<m, 1, 0, stream>>>(x, y, n);
    return hipGetLastError();
}
"""

HEADERS = """\
// gaia: optimize n=1..256 from[4*n] to[4*n] grid(1) block(256) at(n=256)
__global__ void add_one(const unsigned char *from, unsigned char *to, int n)
{
    unsigned word;
    if (threadIdx.x >= n) return;
    memcpy(&word, from + 4 * threadIdx.x, 4);
    word += 0x1ff;
    memcpy(to + 4 * threadIdx.x, &word, 4);
}
"""


def test_cuda_is_compiled_and_checked_and_no_speedup_is_claimed(user):
    user.write("affine.cu", CUDA_REFERENCE)
    model = Scripted(user, fenced(WRONG_CUDA, "cuda"))
    env = {**model.env, "GAIA_GENERATORS": "all", "GAIA_MAX_CANDIDATES": "3"}
    log, report = compile_reference(user, "affine.cu", gpu="H100", output="k.cu", env=env)
    assert "cudaError_t gaia_launch(" in model.prompts[0] and "hipStream_t" not in model.prompts[0]
    built_in, models = report["candidates"]
    assert (models["status"], models["stage"]) == ("rejected", "correctness")
    assert (
        built_in["admitted"] and built_in["speedup"] is None and built_in["nvcc"]["registers"] > 0
    )
    assert (report["status"], report["evidence"], report["speedup"]) == ("accepted", "none", None)
    assert "wave32 simulator" in report["notes"][0] and "no speedup is claimed" in log
    assert "faster" not in log and not any(shape["timed"] for shape in report["shapes"])
    user.run("nvcc", "-arch=sm_90", "-cubin", "k.cu")


def test_a_cuda_reference_keeps_its_warps_of_32_on_an_amd_gpu(user):
    user.write("rows.cu", ROW_SUMS)
    user.write("plain.hip", PLAIN_ROW_SUMS)
    argv = ["--reference", "rows.cu", "--candidate", "plain.hip", "--gpu-name", "MI210", "--quick"]
    assert "accepted" in user.gaia("eval", *argv, env=QUICK).stdout


def test_words_in_a_buffer_of_bytes_are_moved_whole_only_where_any_address_will_do(user):
    user.write("k.cu", HEADERS)
    assert "from_as_uint" in user.gaia("ir", "k.cu", "--gpu-name=MI210").stdout
    assert "_as_" not in user.gaia("ir", "k.cu", "--gpu-name=H100").stdout
    user.write("made.cu", user.gaia("ir", "k.cu", "--gpu-name=H100", "--code=1").stdout)
    argv = ["--reference=k.cu", "--candidate=made.cu", "--gpu-name=H100", "--quick"]
    assert "accepted" in user.gaia("eval", *argv, env=QUICK).stdout
