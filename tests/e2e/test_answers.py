"""What becomes of scripted answers that are right, or fast, only in a part of the contract."""

import pytest
from evaluator_suite import Candidate, judge
from scripted import QUICK, Scripted, compile_reference, fenced

REFERENCE = """\
#include <hip/hip_runtime.h>

// gaia: optimize n=1..20000 k=1..64 x[n] y[n] grid(n) block(1) at(n=16384, k=4)
__global__ void scale(const float *x, float *y, int n, int k)
{
    y[blockIdx.x] = k * x[blockIdx.x];
}
"""


def answer(flaw=""):
    return f"""\
__global__ void wide(const float *x, float *y, int n, int k)
{{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i >= n)
        return;
    float v = x[i];
    {flaw}
    y[i] = k * v;
}}

hipError_t gaia_launch(const float *x, float *y, int n, int k, hipStream_t stream)
{{
    wide<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n, k);
    return hipGetLastError();
}}
"""


def spin(condition, turns):
    return f'if ({condition}) for (long t = 0; t < {turns}; t++) asm volatile("s_nop 0");'


@pytest.fixture(autouse=True)
def reference(user):
    user.write("scale.hip", REFERENCE)


def search(user, *answers, seed=1):
    model = Scripted(user, *map(fenced, answers))
    env = {**model.env, "GAIA_MAX_CANDIDATES": len(answers), "GAIA_SEED": seed}
    return *compile_reference(user, "scale.hip", env=env), model


def test_a_corner_that_takes_too_long_is_left_to_the_original(user):
    slow = Candidate("slow", answer(spin("k > 40 && i == 0", "(long)n * n * n * n * n")))
    (verdict,) = judge(
        REFERENCE, [slow], user.dir, ["--gpu-name=MI210", "--seed=1"], user.env | QUICK
    )
    assert verdict["status"] == "accepted", verdict
    assert "where(k<=40)" in user.read_json("report.json")["verified_contract"]


def test_a_corner_that_only_a_probe_meets_does_not_cost_the_timed_shape(user):
    slow = Candidate("slow", answer(spin("k > 40 && n > 2000000", "n")))
    options = ["--gpu-name=MI210", "--contract=n=1..3000000 at(n=3000000, k=4)", "--seed=1"]
    judge(REFERENCE, [slow], user.dir, options, user.env | QUICK | {"GAIA_CHECK_BUDGET": "0.3s"})
    assert "where(k<=40) at(n=3000000" in user.read_json("report.json")["verified_contract"]


def test_an_answer_that_cannot_be_timed_is_not_called_wrong(user):
    _, report, model = search(user, answer(spin("n == 16384 && k == 4", "1L << 60")), "no code")
    candidate = report["candidates"][0]
    assert (candidate["status"], candidate["stage"]) == ("failed", "benchmark")
    assert report["winner"] is None and "shorter workgroups" in model.prompts[1]


def test_an_answer_that_is_wrong_in_a_region_is_kept_for_the_rest(user):
    log, report, model = search(user, answer("if (i >= n / 4 * 4) return;"), "no code")
    assert "passed every test with n % 4 == 0" in model.prompts[1]
    assert report["winner"] == 1 and "where(n%4==0)" in report["verified_contract"]
    assert "left unchanged" in report["candidates"][0]["wrong_elsewhere"]
    assert "narrowed to n % 4 == 0" in log

    again = compile_reference(user, "scale.hip", "--contract", "at(n=8192, k=4)", env=QUICK)[1]
    assert again["cached"] and "where(n%4==0)" in again["verified_contract"]


def test_a_failure_that_no_region_explains_is_told_in_full_and_tested_again(user):
    # Each is wrong only in the final checks: at one size, and on one kind of data.
    rare = answer("if (n == 777) v = 0;")
    tiny = [answer(f"v = fabsf(v) < 1e-{30 + i}f ? 0 : v;") for i in range(2)]
    log, report, model = search(user, rare, *tiny)
    assert report["winner"] is None and "3 of the model's 3 answers were refused" in log
    for candidate, prompt in zip(report["candidates"], model.prompts[1:], strict=False):
        assert "region" not in candidate and candidate["reason"] in prompt
        assert candidate["reason"][:60] in log and "is correct" not in prompt
    assert report["reason"].startswith("2 of 3 candidates reached the final checks")
