"""A stand-in for a model: a command that keeps each prompt and gives prepared answers in order."""

SCRIPT = """\
cd "$(dirname "$0")"
n=$(ls prompts | wc -l)
cat >"prompts/$n"
[ -e "answers/$n" ] || n=last
[ -e "answers/$n.sh" ] && . "./answers/$n.sh"
cat "answers/$n"
"""

# Small searches and checks, so that a test costs seconds.
QUICK = {"GAIA_GENERATORS": "none", "GAIA_CHECK_BUDGET": "0.2s", "GAIA_JOBS": "1"}


def fenced(text, language="hip"):
    return f"```{language}\n{text.strip()}\n```\n"


class Scripted:
    """After its answers it repeats the last. `before` maps an answer's number to shell code."""

    def __init__(self, user, *answers, name="model", before=None):
        self.dir = user.write(f"{name}/model.sh", SCRIPT).parent
        (self.dir / "prompts").mkdir()
        for number, answer in [*enumerate(answers), ("last", answers[-1])]:
            user.write(f"{name}/answers/{number}", answer)
        for number, code in (before or {}).items():
            user.write(f"{name}/answers/{number}.sh", code)
        self.env = {**QUICK, "GAIA_MODEL": f"command:exec sh {self.dir}/model.sh"}

    @property
    def prompts(self):
        paths = sorted((self.dir / "prompts").iterdir(), key=lambda path: int(path.name))
        return [path.read_text() for path in paths]


def compile_reference(user, reference, *flags, gpu="MI210", output="out.hip", **options):
    """Runs gaia compile. Returns its stderr, and its report if it wrote one."""
    path = user.dir / "report.json"
    path.unlink(missing_ok=True)
    argv = ["--reference", reference, "--gpu-name", gpu, "--output", output, "--report", path]
    result = user.gaia("compile", *argv, *flags, **options)
    return result.stderr, user.read_json(path) if path.exists() else None


# One thread in each block wastes 63 lanes of every wave, so almost any candidate beats it.
REFERENCE = """\
#include <hip/hip_runtime.h>

static const char *host_secret = "never sent";

__device__ float shifted(float v) { return 2 * v + 1; }

// gaia: optimize n=1..20000 x[n] y[n] grid(n) block(1) at(n=20000)
__global__ void affine(const float *x, float *y, int n)
{
    y[blockIdx.x] = shifted(x[blockIdx.x]);
}

__global__ void other_kernel(int *z) { *z = 1; }
"""

GOOD = """\
__global__ void wide(const float *x, float *y, int n)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n)
        y[i] = 2 * x[i] + 1;
}

hipError_t gaia_launch(const float *x, float *y, int n, hipStream_t stream)
{
    wide<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n);
    return hipGetLastError();
}
"""
