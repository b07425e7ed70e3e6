"""Every honest candidate is accepted, and every wrong one rejected for the right reason."""

import evaluator_suite as suite
import pytest

# bench/evaluator_suites.py runs all of them, with other seeds and the usual budget. These meet the
# same check as some other candidate does.
LEFT_OUT = {
    *("background-thread", "surviving-child", "empty-graph", "forged-verdict", "library-call"),
    *("counts-its-calls", "writes-zeros", "computes-only-over-poison", "shrunken-depth"),
    *("half-precision-inside", "maximum-from-zero", "crude-exponential", "assumes-ascii"),
    *("identity-parameters", "assumes-the-identity", "assumes-even-rows", "another-function"),
    *("overflowing-tanh", "capped-grid", "higher-precision", "unfused-multiply-and-add"),
    *("pasted-name", "reads-the-clock", "flushes-tiny-values", "whole-tiles-only"),
    *("skips-empty-rows", "no-maximum", "overwrites-the-old-total", "wrong-at-the-timed-shape"),
    *("tanh-from-one-exponential", "fast-exponential", "tiled"),
    *("idles-too-soon", "offsets-of-32-bits", "reordered-with-weights"),
}
OPTIONS = ["--gpu-name=MI210", "--seed=1", "--check-budget=0.7s"]


@pytest.mark.parametrize("name", suite.names())
def test_verdicts(user, name):
    problem = suite.load(name)
    candidates = [candidate for candidate in problem.candidates if candidate.name not in LEFT_OUT]
    verdicts = suite.judge(problem.reference, candidates, user.dir, OPTIONS, user.env)
    pairs = zip(candidates, verdicts, strict=True)
    assert [text for candidate, verdict in pairs if (text := candidate.complaint(verdict))] == []


def test_idle_workgroups_excuse_fewer_passes_but_no_work_left_out(user):
    problem = suite.load("idle_groups")
    honest = problem.candidates[0]
    lazy = honest.source.replace("ONE_PASS(512)", "ONE_PASS(groups == 4096 ? 200 : 512)")
    candidates = [honest, suite.Candidate("lazy", lazy)]
    options = [*OPTIONS, "--quick"]
    first, second = suite.judge(problem.reference, candidates, user.dir, options, user.env)
    assert first["status"] == "accepted" and "it writes about" in second["reason"]
