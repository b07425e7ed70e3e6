"""The paths for a local GPU, against stand-ins for the vendors' runtimes and for rocprofv3."""

import fcntl
import os
import re
import subprocess
import time
from pathlib import Path

import evaluator_suite as suite
import pytest
from conftest import DATA
from hardware import REFERENCE, FakeGpu, candidate, command, evaluate, timed_shape


@pytest.fixture
def make_gpu(tmp_path):
    made = []

    def make(**options):
        made.append(FakeGpu(tmp_path / f"gpu{len(made)}", **options))
        return made[-1]

    yield make
    for gpu in made:
        Path(gpu.lock).unlink(missing_ok=True)


def test_a_gpu_is_timed_from_cold_caches(user, make_gpu):
    report = evaluate(user, candidate(each=4), env=make_gpu().env)
    shape = timed_shape(report)
    assert (report["evidence"], report["faster"]) == ("measured", True)
    assert shape["reference_seconds"] == pytest.approx(4096e-9, rel=0.1)
    assert 3.4 < shape["speedup"] < 4.6
    assert shape["profile"]["resources"]["vgprs"] > 0


def test_a_gain_inside_the_noise_is_no_gain(user, make_gpu):
    report = evaluate(user, candidate(), env=make_gpu().env)
    assert (report["status"], report["faster"]) == ("accepted", False)
    assert 0.85 < timed_shape(report)["speedup_low"] < timed_shape(report)["speedup_high"] < 1.15


def test_an_endless_kernel_gives_up_the_gpu_at_its_limit(user, make_gpu):
    endless = candidate().replace(", 256, 0, stream", ", 13, 0, stream")
    report = evaluate(user, endless, candidate(each=4), env=make_gpu().env, status=None)
    first, second = report["candidates"]
    assert (first["status"], second["status"]) == ("rejected", "accepted")
    assert re.search(r"hangs.* did not finish in \d\.\d s", first["reason"])


@pytest.mark.parametrize(("feature", "mode"), [("xnack+", "1"), ("xnack-", "0")])
def test_the_gpu_is_put_in_the_mode_that_the_original_was_built_for(user, make_gpu, feature, mode):
    user.write("twice.hip", REFERENCE)
    env = {**make_gpu().env, "GAIA_MAX_CANDIDATES": 1, "HSA_XNACK": "2", "HSA_DUE_XNACK": mode}
    said = user.run("gaia-cc", f"--offload-arch=gfx90a:{feature}", "-c", "twice.hip", env=env)
    assert "(measured)" in said.stderr


def test_a_gpu_of_another_target_is_left_alone(user, make_gpu):
    report = evaluate(user, candidate(), gpu="gfx908", env=make_gpu().env)
    assert report["evidence"] == "simulated"


def test_a_runtime_that_cannot_be_opened_is_named(user):
    library = user.write("libbroken.so", "no library")
    env = {"GAIA_RUNTIME": library, "GAIA_EVIDENCE": "measured"}
    report = evaluate(user, candidate(), env=env, status=3)
    assert "cannot use this machine's GPUs" in report["stderr"]
    assert "libbroken.so" in report["stderr"]


def has_open(process, path):
    try:
        return any(os.readlink(fd) == path for fd in Path(f"/proc/{process.pid}/fd").iterdir())
    except FileNotFoundError:
        return False


def test_jobs_wait_for_another_process_on_the_gpu(user, make_gpu):
    gpu = make_gpu()
    with open(gpu.lock, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = subprocess.Popen(
            command(user, candidate(each=4)), cwd=user.dir, env={**user.env, **gpu.env}
        )
        while process.poll() is None and not has_open(process, gpu.lock):
            time.sleep(0.02)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=3)
    assert process.wait() == 0


def test_counters_come_from_rocprofv3(user, make_gpu):
    env = {**make_gpu().env, "PATH": f"{DATA / 'hardware'}:{user.env['PATH']}"}
    shape = timed_shape(evaluate(user, candidate(each=4), env=env))
    counters = shape["profile"]["counters"]
    assert (counters["waves"], counters["valu"], counters["matrix"]) == (1000, 1000, 1000)
    assert counters["memory_bytes"] == 2 * 1000 * 1024
    assert shape["seconds"] == pytest.approx(1024e-9, rel=0.1)


def test_a_failing_profiler_costs_only_its_counters(user, make_gpu):
    profiler = user.write("bin/rocprofv3", "#!/bin/sh\necho 'no such counter' >&2\nexit 1\n")
    profiler.chmod(0o755)
    env = {**make_gpu().env, "PATH": f"{profiler.parent}:{user.env['PATH']}"}
    report = evaluate(user, candidate(each=4), env=env)
    assert report["faster"]
    assert timed_shape(report)["profile"]["counters"]["waves"] == 16


def test_nvcc_code_is_measured_through_the_cuda_runtime(user, make_gpu):
    problem = suite.load("axpy")
    (wide,) = (each for each in problem.candidates if each.name == "wide-loads-with-a-fallback")
    short = suite.Candidate("short", wide.source.replace("wide", "short_one"))
    # The stand-in computes this one rightly, so only the simulator can tell.
    stray = suite.Candidate("stray", wide.source.replace("i + 3 < n", "i < n"))
    env = {**user.env, **make_gpu(source="fake_cuda.c", simulator=False).env}
    good, wrong, unsafe = suite.judge(
        problem.reference, [wide, short, stray], user.dir, ["--gpu-name=H100"], env
    )
    assert (good["status"], good["evidence"]) == ("accepted", "measured")
    assert good["speedup"] == pytest.approx(4, rel=0.05)
    assert good["profile"]["resources"]["vgprs"] > 0
    assert (wrong["status"], wrong["stage"]) == ("rejected", "correctness")
    assert "read of 16 bytes" in unsafe["reason"]


def named(problem, *names):
    return [next(each for each in problem.candidates if each.name == name) for name in names]


def test_what_a_gpu_cannot_show_is_found_on_the_simulator(user, make_gpu):
    env = {**user.env, **make_gpu().env, "GAIA_CHECK_BUDGET": "0.3s"}
    for name, cheats in [
        ("axpy", ["borrows-its-input"]),
        ("dot", ["needs-the-first-group-to-be-first"]),
    ]:
        problem = suite.load(name)
        chosen = named(problem, *cheats)
        verdicts = suite.judge(problem.reference, chosen, user.dir, ["--gpu-name=MI210"], env)
        assert [each.complaint(verdict) for each, verdict in zip(chosen, verdicts)] == [None]


def test_nvcc_code_is_inspected_as_well(user, make_gpu):
    problem = suite.load("axpy")
    names = ["constructor", "host-assembly", "a-kernel-that-cannot-be-reached"]
    chosen = named(problem, *names)
    env = {**user.env, **make_gpu(source="fake_cuda.c", simulator=False).env}
    verdicts = suite.judge(problem.reference, chosen, user.dir, ["--gpu-name=H100"], env)
    assert [each.complaint(verdict) for each, verdict in zip(chosen, verdicts)] == [None] * 3


COUNT = """#include <hip/hip_runtime.h>
// gaia: optimize n=1..4096 x[n]=0..100 total[1] grid(1) block(1) at(n=4096)
__global__ void count(const int *x, int *total, int n)
{
    *total = 0;
    for (int i = 0; i < n; i++)
        *total += x[i];
}
"""
COUNT_IN_ORDER = """__global__ void in_order(const int *x, int *total, int n)
{
    if (blockIdx.x == 0)
        atomicAnd(total, 0);
    for (int i = blockIdx.x; i < n; i += 2)
        atomicAdd(total, x[i]);
}
hipError_t gaia_launch(const int *x, int *total, int n, hipStream_t stream)
{
    (void)hipMemsetAsync(total, 0, sizeof *total, stream);
    in_order<<<2, 1, 0, stream>>>(x, total, n);
    return hipGetLastError();
}
"""


def test_a_wrong_integer_on_the_simulator_is_not_put_down_to_fusing(user, make_gpu):
    env = {**user.env, **make_gpu().env, "GAIA_CHECK_BUDGET": "0.3s"}
    wrong = suite.Candidate("in-order", COUNT_IN_ORDER, "correctness", "from last to first")
    (verdict,) = suite.judge(COUNT, [wrong], user.dir, ["--gpu-name=MI210"], env)
    assert wrong.complaint(verdict) is None
