"""Kernels as real projects declare and launch them, and the command lines that build them."""

import itertools
import os
import re
import signal

import pytest
from builds import ARCH, HELPER, KERNEL, MAIN, MARK, QUICK, agent_runs, trace, write_program
from conftest import BUILD, DATA, ROCM7, clang_folder
from scripted import GOOD, REFERENCE, Scripted, fenced

REQUIRE = {"GAIA_MODE": "require"}
TUNED = ["affine: tuned"]
PROTOTYPE = KERNEL.splitlines()[0] + ";\n"


@pytest.fixture(scope="module")
def tuned(module_user):
    """Has affine() in the cache, in kernel.o, and its caller in main.o, which plain hipcc made."""
    user = module_user
    write_program(user)
    user.write("kernel.hip", f'#include "helper.h"\n{MARK}{KERNEL}')
    user.write("main.hip", f'#include "helper.h"\n{PROTOTYPE}{MAIN}')
    user.run("gaia-cc", ARCH, "-fPIC", "-c", "kernel.hip", "main.hip")
    return user


VARIED_HEADER = """\
#include <hip/hip_runtime.h>
struct Extent { int rows, columns; };
#define PLACE int r = blockIdx.x * 64 + threadIdx.x, c = blockIdx.y
namespace image {
/* gaia: optimize e.rows=512 e.columns=512 x[e.rows*e.columns] grid(8, 512) block(64) */
template <typename T, int Step> __global__ void bump(T *x, Extent e)
{
    PLACE;
    x[r * e.columns + c] += Step;
}
}
"""

VARIED = """\
// gaia: optimize x[512*512] by.x=0..4 by.y=0..4 grid(8, 512) block(64)
static __global__ void scale(float2 *x, float2 by) { PLACE; x[r * 512 + c] *= by; }
__global__ void scale(float *x, float by) { *x *= by; }
//gaia:optimize x[512*512] grid(8,512) block(64) shared(64*sizeof(int))
extern "C" __global__ void mirror(int *x)
{
    extern __shared__ int stage[];
    PLACE;
    stage[threadIdx.x] = x[r * 512 + c];
    __syncthreads();
    x[r * 512 + c] = stage[63 - threadIdx.x];
}
int main()
{
    dim3 grid(8, 512), block(64);
    int *whole, n = 512 * 512;
    float *real;
    if (hipMallocManaged(&whole, n * sizeof(int)) || hipMallocManaged(&real, n * sizeof(float2)))
        return 2;
    for (int i = 0; i < n; i++)
        real[2 * i] = real[2 * i + 1] = whole[i] = i / 512;
    image::bump<int, 2><<<grid, block>>>(whole, Extent{512, 512});
    hipLaunchKernelGGL((image::bump<float, 1>), grid, block, 0, 0, real, Extent{512, 512});
    scale<<<grid, block>>>((float2 *)real, float2(2, 3));
    scale<<<1, 1>>>(real, 5);
    void *arguments[] = {&whole};
    if (hipLaunchKernel((void *)mirror, grid, block, arguments, 256, 0) || hipDeviceSynchronize())
        return 2;
    return real[0] != 10 || real[1] != 3 || real[2 * n - 1] != 3 * 511 || whole[0] != 65;
}
"""


def test_templates_overloads_namespaces_structs_and_shared_memory(user):
    user.env.update({**QUICK, "GAIA_MAX_CANDIDATES": "1"})
    user.write("forced.h", VARIED_HEADER)
    user.write("varied.cu", VARIED)
    user.run(
        "gaia-cc",
        ARCH,
        "-O0",
        "-Xarch_device",
        "-O3",
        "-include",
        "forced.h",
        "varied.cu",
        "-o",
        "varied",
    )
    launches = trace(user, "./varied")
    assert launches[:3] == [
        "image::bump<int, 2>: tuned",
        "image::bump<float, 1>: tuned",
        "scale: tuned",
    ]
    [mirror] = launches[3:]
    assert re.match(r"mirror: (tuned|original \((nothing faster|its gain is too small))", mirror)
    assert agent_runs(user) == 4


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_a_launch_from_another_file_and_a_static_library(tuned, linker):
    tuned.run("ar", "rcs", "libkernel.a", "kernel.o")
    flags = [f"-fuse-ld={linker}", "-Wl,--gc-sections", "-L.", "-lkernel", "-lamdhip64"]
    flags += ["-Wl,-z,start-stop-gc"] if linker == "bfd" else []
    tuned.run("g++", "main.o", *flags, "-o", "static")
    assert trace(tuned, "./static") == TUNED


def test_a_shared_library(tuned):
    tuned.run("gaia-cc", ARCH, "-shared", "kernel.o", "-o", "libshared.so")
    tuned.run(
        "g++", "main.o", "-L.", "-lshared", "-lamdhip64", "-Wl,-rpath,$ORIGIN", "-o", "shared"
    )
    assert trace(tuned, "./shared") == TUNED


@pytest.mark.parametrize(
    "flags",
    [["-fgpu-rdc"], ["-flto", "-fuse-ld=lld"]],
    ids=["rdc", "lto"],
)
def test_code_that_is_finished_at_the_link(tuned, flags):
    flags = [*flags, f"-B{clang_folder()}"]
    tuned.run(
        "gaia-cc", ARCH, *flags, "kernel.hip", "main.hip", "-o", "late", env={"GAIA_MODE": "cached"}
    )
    assert trace(tuned, "./late") == TUNED


def test_per_thread_streams_and_stream_capture(tuned):
    launch = "affine<<<grid, block>>>(x, y, rows, columns);"
    captured = """
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t runnable;
    (void)hipStreamCreate(&stream);
    (void)hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    affine<<<grid, block, 0, stream>>>(x, y, rows, columns);
    if (hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&runnable, graph, 0, 0, 0))
        return 2;
    affine<<<1, block>>>(x, y, 1, 1);
    (void)hipGraphLaunch(runnable, stream);
    """
    tuned.write("streams.hip", f'#include "helper.h"\n{PROTOTYPE}{MAIN.replace(launch, captured)}')
    tuned.run(
        "gaia-cc",
        ARCH,
        "-fgpu-default-stream=per-thread",
        "kernel.o",
        "streams.hip",
        "-o",
        "streams",
    )
    assert trace(tuned, "./streams") == TUNED * 2

    for call in ("hipGraphKernelNodeGetParams", "hipGraphExecUpdate"):
        tuned.write("edits.c", f"int {call}(void);\nint edit(void) {{ return {call}(); }}\n")
        tuned.run("cc", "-shared", "-fPIC", "edits.c", "-o", "edits.so")
        traced = tuned.gaia(
            "run", "--", "env", "LD_PRELOAD=./edits.so", "./streams", env={"GAIA_TRACE": 1}
        )
        assert "original (the program may edit the graph" in traced.stderr
        assert "1 tuned, 1 original" in traced.stderr


def test_each_gpu_in_one_binary_gets_its_own_winner(tuned):
    compiler = [ROCM7 / "bin/amdclang++", "-O3"]
    targets = "--offload-arch=gfx942,gfx1100"
    main = "int main() { float *x; (void)hipMalloc(&x, 80); affine<<<10, 1>>>(x, x + 10, 10); }"
    tuned.write("both.hip", REFERENCE + main)
    env = {**Scripted(tuned, fenced(GOOD)).env, "GAIA_MAX_CANDIDATES": 1}
    log = tuned.run(
        "gaia-cc",
        *compiler,
        targets,
        "-MD",
        "-MF",
        "both.d",
        "both.hip",
        "-lamdhip64",
        "-o",
        "both",
        env=env,
    ).stderr
    assert (tuned.dir / "both.d").read_text().startswith("both: both.hip")
    assert log.count("faster (simulated)") == 2
    assert [trace(tuned, "./both", gpu=gpu) for gpu in ("gfx942", "gfx1100")] == [TUNED] * 2


def test_odd_files_and_lines_give_the_same_program(tuned):
    folder = "dépôt à moi"
    mark = MARK.replace(" grid", "\n\t//  Gaia:\u00a0grid")
    source = f'#include "helper.h"\n{mark}{KERNEL}'.replace("\n", "\r\n")
    tuned.write(f"{folder}/my kernel.cpp", "\ufeff" + source.rstrip())
    tuned.write(f"{folder}/helper.h", HELPER)
    tuned.write("flags.rsp", f'-Wall -Werror -g -MD -MF odd.d -c "{folder}/my kernel.cpp"\n')
    (tuned.dir / "links").mkdir()
    (tuned.dir / "links/hipcc").symlink_to(BUILD / "bin/gaia-cc")
    env = {
        **REQUIRE,
        "PATH": f"{tuned.dir}/links:{os.environ['PATH']}",
        "HCC_AMDGPU_TARGET": "gfx90a",
    }
    objects = set()
    for _ in range(2):
        assert tuned.run("links/hipcc", "@flags.rsp", "-o", "odd.o", env=env).stderr == ""
        objects.add((tuned.dir / "odd.o").read_bytes())
    assert len(objects) == 1

    tuned.run("g++", "main.o", "odd.o", "-lamdhip64", "-o", "odd")
    assert trace(tuned, "./odd") == TUNED
    files = (tuned.dir / "odd.d").read_text() + tuned.run("readelf", "-wl", "odd.o").stdout
    assert "my\\ kernel.cpp" in files
    assert "my kernel.cpp" in files
    assert "gaia-" not in files.replace(str(tuned.dir), "")


def test_an_error_in_a_marked_file_is_the_compilers_own(tuned):
    tuned.write("broken.hip", f'#include "helper.h"\n{MARK}{KERNEL}int f() {{ return missing; }}\n')
    flags = [ARCH, "-c", "broken.hip"]
    ours = tuned.run("gaia-cc", *flags, status=1, env={"GAIA_JOBS": 2})
    assert ours.stderr == tuned.run("hipcc", *flags, status=1).stderr
    assert "broken.hip:9:" in ours.stderr


def test_ccache_serves_after_gaia_and_is_defeated_before_it(tuned):
    env = {"CCACHE_DIR": tuned.dir / "ccache", **REQUIRE}
    flags = [ARCH, "-fPIC", "-c", "kernel.hip", "-o", "cached.o"]
    for _ in range(2):
        tuned.run("gaia-cc", "ccache", "hipcc", *flags, env=env)
        assert b"gaia-entry:" in (tuned.dir / "cached.o").read_bytes()
    assert "direct_cache_hit\t1" in tuned.run("ccache", "--print-stats", env=env).stdout

    for mode in ("off", "require"):
        tuned.run("ccache", "gaia-cc", *flags, env={**env, "GAIA_MODE": mode})
        assert (b"gaia-entry:" in (tuned.dir / "cached.o").read_bytes()) == (mode == "require")


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, signal.SIGTERM, 0], ids=["kill", "term", "full"]
)
def test_a_mishap_at_any_write_leaves_the_next_build_as_good_as_ever(tuned, number):
    tuned.run("cc", "-shared", "-fPIC", DATA / "cache/mishap.c", "-o", "mishap.so")
    rule = f"made.o: kernel.hip ; gaia-cc ccache hipcc {ARCH} -fPIC -MMD -c $< -o $@\n-include made.d\n"
    tuned.write("Makefile", f".PRECIOUS: made.o\n{rule}")
    env = {"CCACHE_DIR": tuned.dir / "ccache", "GAIA_MODE": "cached"}
    made = tuned.dir / "made.o"
    tuned.run("make", "-B", env=env)
    undisturbed = made.read_bytes()
    assert b"gaia-entry:" in undisturbed
    for step in itertools.count(1):
        made.unlink()
        mishap = {"LD_PRELOAD": tuned.dir / "mishap.so", "MISHAP_SIGNAL": int(number)}
        mishap |= {"MISHAP_LOG": (writes := tuned.write("writes", "")), "MISHAP_AT": step}
        log = tuned.run("make", env={**env, **mishap}, status=None).stderr
        tuned.run("make", env=env)
        assert made.read_bytes() == undisturbed, log
        if len(writes.read_bytes().splitlines()) < step:
            break
    assert step > 4


def test_graphs_get_only_so_much_scratch_memory(user):
    main = """int main() {
        float *x; hipStream_t stream; hipGraph_t graph; hipGraphExec_t ready;
        hipMallocManaged(&x, 80), hipStreamCreate(&stream);
        for (int i = 0; i < 3; i++) {
            x[9] = i;
            hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
            affine<<<10, 1, 0, stream>>>(x, x + 10, 10);
            if (hipStreamEndCapture(stream, &graph) || hipGraphInstantiate(&ready, graph, 0, 0, 0) ||
                hipGraphLaunch(ready, stream) || hipDeviceSynchronize() || x[19] != 2 * i + 1)
                return 1;
        }
    }"""
    user.write("app.hip", REFERENCE + main)
    greedy = GOOD.replace(
        "    wide<<<", "    gaia_scratch(n == 10 ? 100 << 20 : 1, stream);\n    wide<<<"
    )
    env = {**Scripted(user, fenced(greedy)).env, "GAIA_MAX_CANDIDATES": 1}
    user.run("gaia-cc", ARCH, "-w", "app.hip", "-o", "app", env=env)
    paths = trace(user, "./app")
    assert paths == [*TUNED * 3, "affine: original after all (no scratch memory)"]


def test_the_original_runs_where_the_tuned_launch_is_refused(user):
    main = """int main() {
        float *x;
        hipMallocManaged(&x, 80);
        x[9] = 3;
        affine<<<10, 1>>>(x, x + 10, 10);
        return hipGetLastError() || hipDeviceSynchronize() || x[19] != 7;
    }"""
    user.write("app.hip", REFERENCE + main)
    # No test of the evaluator's has one buffer straight after the other.
    refused = "    if (y == x + n) wide<<<1, 2048, 0, stream>>>(x, y, n);\n"
    wrong = GOOD.replace("    wide<<<", refused + "    wide<<<")
    env = {**Scripted(user, fenced(wrong)).env, "GAIA_MAX_CANDIDATES": 1}
    user.run("gaia-cc", ARCH, "-w", "app.hip", "-o", "app", env=env)
    paths = trace(user, "./app")
    assert paths == ["affine: tuned", "affine: original after all (the tuned launch was refused)"]
