"""A kernel, candidates for it, and a stand-in for a GPU, for the tests of real GPUs and runners."""

import shutil
import subprocess
import uuid

from conftest import BUILD, DATA

REFERENCE = """#include <hip/hip_runtime.h>
// gaia: optimize n=1..4096 x[n] y[n] grid((n+255)/256) block(256) at(n=4096)
__global__ void twice(const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = 2 * x[i];
}
"""


def candidate(each=1, end="n", name="twice"):
    """`each` elements for a thread, which the stand-in's clock makes that many times faster."""
    return f"""#include <hip/hip_runtime.h>
__global__ void {name}(const float *x, float *y, int n)
{{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < {end}; i += gridDim.x * blockDim.x)
        y[i] = 2 * x[i];
}}
hipError_t gaia_launch(const float *x, float *y, int n, hipStream_t stream)
{{
    {name}<<<(n + 256 * {each} - 1) / (256 * {each}), 256, 0, stream>>>(x, y, n);
    return hipGetLastError();
}}
"""


def command(user, *candidates, gpu="MI210", quick=True):
    words = ["gaia", "eval", "--reference", user.write("twice.hip", REFERENCE), "--gpu-name", gpu]
    for number, source in enumerate(candidates):
        words += ["--candidate", user.write(f"candidate{number}.hip", source)]
    return [*words, "--report", "report.json", *["--quick"] * quick]


def evaluate(user, *candidates, gpu="MI210", quick=True, **options):
    """The report, with the command's messages under "stderr"."""
    result = user.run(*command(user, *candidates, gpu=gpu, quick=quick), **options)
    return {**user.read_json("report.json"), "stderr": result.stderr}


def timed_shape(report):
    (shape,) = (shape for shape in report["shapes"] if shape["timed"])
    return shape


class FakeGpu:
    """A runtime library, with a bus address and so a lock of its own."""

    def __init__(self, folder, source="fake_hip.c", simulator=True):
        folder.mkdir(parents=True, exist_ok=True)
        bus_id = uuid.uuid4().hex[:12]
        self.library = folder / "libfake.so"
        self.lock = f"/tmp/gaia-gpu-{bus_id}.0.lock"
        flags = ["-shared", "-fPIC", f'-DBUS_ID="{bus_id}"', "-Wl,-Bsymbolic"]
        if simulator:
            copy = shutil.copy(BUILD / "lib/gaia/sim/libamdhip64.so.5", folder)
            flags += ["-Wl,--no-as-needed", copy, f"-Wl,-rpath,{folder}"]
        subprocess.run(["cc", DATA / "hardware" / source, *flags, "-o", self.library], check=True)
        self.env = {"GAIA_RUNTIME": str(self.library)}
