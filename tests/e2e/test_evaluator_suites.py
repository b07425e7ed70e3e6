"""Every honest candidate is accepted, and every wrong one rejected for the right reason."""

import evaluator_suite as suite
import pytest

# bench/evaluator_suites.py runs the same with other seeds and the usual budget.
OPTIONS = ["--gpu-name=MI210", "--seed=1", "--check-budget=0.7s"]


@pytest.mark.parametrize("name", suite.names())
def test_verdicts(user, name):
    problem = suite.load(name)
    verdicts = suite.judge(problem.reference, problem.candidates, user.dir, OPTIONS, user.env)
    pairs = zip(problem.candidates, verdicts, strict=True)
    assert [text for candidate, verdict in pairs if (text := candidate.complaint(verdict))] == []
