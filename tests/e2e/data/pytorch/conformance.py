"""Compares PyTorch with the IR's interpreter: conformance.py ASSETS (operations | expressions TEXT... | FIRST LAST).

It prints a line for each disagreement, and last how many cases it ran.
"""

import ast
import re
import subprocess
import sys
import warnings
from pathlib import Path

import graphs
import torch

sys.path.insert(0, sys.argv[1])
from gaia_torch import reference, translate  # noqa: E402

PRELUDE = """
import math, torch, numpy as np
from torch import nn
import torch.nn.functional as F
attend = F.scaled_dot_product_attention
EIGHT_BITS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]
def assign(x, where, value):
    x = x.clone()
    x[where] = value
    return x
def get_inputs():
    for a, b, c in [(2, 5, 3), (3, 6, 7)]:
        x, y, p = torch.randn(a, b, c), torch.randn(a, b, c), torch.rand(a, b, c) + 0.1
        yield [x, y, p, torch.randint(b, (a, c)), torch.randn(a, 4, b, c + 2), torch.randn(a, b, 4)]
"""


class Hoist(ast.NodeTransformer):
    """Moves the making of modules out of an expression."""

    def __init__(self):
        self.lines = []

    def visit_Call(self, node):
        if not re.fullmatch(r"nn\.\w+", ast.unparse(node.func)):
            return self.generic_visit(node)
        self.lines.append(f"layer{len(self.lines)} = {ast.unparse(node)}")
        return ast.Name(f"layer{len(self.lines) - 1}")


def source_of(line):
    hoist = Hoist()
    expression = ast.unparse(hoist.visit(ast.parse(line)))
    return "\n".join(
        [PRELUDE, *hoist.lines, f"def forward(x, y, p, n, image, rows): return {expression}"]
    )


def raw(tensor):
    return bytes(tensor.detach().contiguous().view(-1).view(torch.uint8).tolist())


def compare(source):
    loaded = reference.load(Path("case.py").absolute(), source, None)
    for weight in loaded.weights.values():
        weight.data = (
            weight.data + 0.2 * torch.rand(weight.shape)
            if weight.is_floating_point()
            else weight.data
        )
    translation, text, unsupported = translate.translate(loaded)
    assert not unsupported and not translation.notes, (unsupported, translation.notes)
    Path("case.gir").write_text(text)
    interface = translation.interface
    for example in loaded.examples:
        tensors = example + [loaded.weights[buffer.origin] for buffer in interface.weights]
        expected = interface.call(tensors)
        sizes = {e: n for b, x in zip(interface.inputs, example) for e, n in zip(b.shape, x.shape)}
        shape = ", ".join(f"{name}={sizes[symbol]}" for symbol, name in interface.sizes.items())
        blank = [torch.zeros_like(result) for result in expected]
        command = ["gaia", "ir", "case.gir", "--interpret", shape]
        done = subprocess.run(
            command, input=b"".join(map(raw, tensors + blank)), capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        rest = done.stdout
        for n, (result, buffer) in enumerate(zip(expected, interface.outputs)):
            assert (buffer.dtype, buffer.shape_at(sizes)) == (result.dtype, list(result.shape)), (
                f"result {n}'s form"
            )
            got = torch.frombuffer(bytearray(rest[: result.nbytes]), dtype=result.dtype).view(
                result.shape
            )
            torch.testing.assert_close(
                got.double(),
                result.double(),
                rtol=1e-4,
                atol=1e-4,
                equal_nan=True,
                msg=f"result {n} at {shape}",
            )
            rest = rest[result.nbytes :]


warnings.simplefilter("ignore")
torch.set_num_threads(1)
if sys.argv[2] == "operations":
    lines = Path(__file__).with_name("operations.txt").read_text().splitlines()[1:]
    cases = {line: source_of(line) for line in lines if all(word in line for word in sys.argv[3:])}
elif sys.argv[2] == "expressions":
    cases = {line: source_of(line) for line in sys.argv[3:]}
else:
    cases = {
        f"seed {seed}": graphs.source(seed)
        for seed in range(int(sys.argv[2]), int(sys.argv[3]) + 1)
    }
for label, source in cases.items():
    try:
        compare(source)
    except Exception as error:
        print(f"{label}: {error!r}")
print(len(cases), "cases")
