"""Every example in the knowledge base compiles, and gives right results on the simulator."""

import re

import pytest
from conftest import DATA, ROOT

KNOWLEDGE = ROOT / "agent/backend/knowledge"
FOLDERS = {
    "gfx90a": ["common", "amd", "cdna", "cdna2"],
    "gfx942": ["common", "amd", "cdna", "cdna3"],
    "gfx1100": ["common", "amd", "rdna"],
    "gfx1201": ["common", "amd", "rdna"],
    "sm_90": ["common", "nvidia"],
}


def applies(text, target):
    targets = re.search(r"^targets: (.*)", text, re.MULTILINE)
    return not targets or target.startswith(tuple(targets[1].split()))


def examples(target):
    entries = [path for name in FOLDERS[target] for path in sorted((KNOWLEDGE / name).glob("*.md"))]
    texts = [text for path in entries if applies(text := path.read_text(), target)]
    blocks = re.findall(r"```(?:hip|cuda)\n(.*?)```", "".join(texts), re.S)
    source = "\n".join(blocks)
    return source, re.findall(r"__global__ .*?void (\w+)\(", source)


def test_every_folder_is_checked_and_every_strategy_has_an_example():
    assert {path.name for path in KNOWLEDGE.iterdir()} == set().union(*FOLDERS.values())
    for path in KNOWLEDGE.glob("*/*.md"):
        text = path.read_text()
        assert ("\nstrategy: " in text) == ("__global__" in text), path


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_examples_give_right_results(user, target):
    source, kernels = examples(target)
    user.write("examples.h", source + "".join(f"#define HAS_{name}\n" for name in kernels))
    check = DATA / "knowledge/check.hip"
    user.hipcc("-std=c++17", "-w", "-I.", check, "-o", "check", target=target)
    words = user.gaia("run", "--check", "--gpu-name", target, "--", "./check").stdout.split()
    assert set(words) == {"right", *kernels}


def test_nvidias_examples_compile(user):
    user.write(
        "examples.cu", "#include <cuda_fp16.h>\n#include <stdint.h>\n" + examples("sm_90")[0]
    )
    user.run("nvcc", "-arch=sm_90", "-std=c++17", "-cubin", "examples.cu")
