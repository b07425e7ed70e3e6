"""The OpenAI path against a real llama-server. It runs where GAIA_TEST_GGUF names a model."""

import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from scripted import GOOD, QUICK, REFERENCE, compile_reference, fenced

WEIGHTS = os.environ.get("GAIA_TEST_GGUF")
BUDGET_SECONDS = 600
MAIN = """
int main()
{
    float x[1000], y[1000], *on_gpu;
    for (int i = 0; i < 1000; i++)
        x[i] = i;
    hipMalloc(&on_gpu, 2 * sizeof(x));
    hipMemcpy(on_gpu, x, sizeof(x), hipMemcpyHostToDevice);
    affine<<<1000, 1>>>(on_gpu, on_gpu + 1000, 1000);
    hipMemcpy(y, on_gpu + 1000, sizeof(y), hipMemcpyDeviceToHost);
    for (int i = 0; i < 1000; i++)
        if (y[i] != 2 * i + 1)
            return 1;
}
"""

pytestmark = pytest.mark.skipif(not WEIGHTS, reason="GAIA_TEST_GGUF names no model")


def is_ready(url):
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=5):
            return True
    except (urllib.error.URLError, OSError):
        return False


@pytest.fixture
def model_env(user):
    """A small model writes no kernel by itself, so a grammar leaves it only one answer."""
    grammar = user.write("answer.gbnf", f"root ::= {json.dumps(fenced(GOOD))}\n")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    argv = ["llama-server", "-m", WEIGHTS, "--port", str(port), "-c", "2048", "-np", "1", "-t", "1"]
    argv += ["--grammar-file", grammar]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready(f"http://127.0.0.1:{port}"):
                assert server.poll() is None, "llama-server did not start"
                time.sleep(0.5)
            yield {
                **QUICK,
                "GAIA_MODEL": "openai:local",
                "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1",
                "GAIA_MODEL_MAX_TOKENS": "400",
                "GAIA_MODEL_PARALLEL": "1",
                "GAIA_BUDGET": f"{BUDGET_SECONDS}s",
            }
        finally:
            server.kill()


def test_an_answer_from_the_server_is_what_the_program_runs(user, model_env):
    user.write("affine.hip", REFERENCE + MAIN)
    env = {**model_env, "GAIA_MAX_CANDIDATES": "1"}
    build = user.run("gaia-cc", "--offload-arch=gfx90a", "affine.hip", "-o", "affine", env=env)
    run = user.gaia("run", "--", "./affine", env={"GAIA_TRACE": "1"})
    assert "affine: tuned" in run.stderr

    _, report = compile_reference(user, "affine.hip", env={"GAIA_MODE": "require"})
    print(build.stderr, *report["model"]["log"], report["search"], sep="\n")
    (answer,) = report["candidates"]
    assert (answer["generator"], answer["source"].strip()) == ("model", GOOD.strip())
    tokens = report["model"]["tokens"]
    assert 50 < tokens["output"] <= 400 and 500 < tokens["input"] + tokens["cache_read"] < 2048
    # The full prompt does not fit the server's context, so a shorter one must follow.
    outcomes = [request["outcome"] for request in report["model"]["log"]]
    assert set(outcomes[:-1]) == {"context-overflow"} and outcomes[-1] == "answered"
