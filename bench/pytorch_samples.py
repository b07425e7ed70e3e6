#!/usr/bin/env python3
"""Checks the translation of each operation against PyTorch, on PyTorch's own test samples (OpInfo).

Each sample runs in the IR's interpreter as it is, and again with NaNs, infinities, zeros and ties
put in. An operation may be refused, but what is translated must agree. This needs a Python with
PyTorch, and a build with the tests.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import math
import random
import re
import struct
import subprocess
import sys
import types
import unittest
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_unflatten

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "agent/frontend/torch/assets"))
# PyTorch's test cases, of which none runs here, derive from a class of this package.
sys.modules["expecttest"] = mock.Mock(TestCase=unittest.TestCase)
from gaia_torch.examples import Examples  # noqa: E402
from gaia_torch.reference import Reference, flatten  # noqa: E402
from gaia_torch.translate import Translation  # noqa: E402
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

Tensors = list[torch.Tensor]
Function = Callable[..., Any]
MOST_ELEMENTS, MOST_SAMPLES = 5000, 300
INF, NAN = math.inf, math.nan
# What is put into a share of the elements of each float tensor.
SPOILERS = {
    "as given": ([], 0.0), "ties": ([0.0, 1.0, -1.0, 0.5], 0.7), "NaN": ([NAN], 0.2),
    "infinities": ([INF, -INF, 0.0], 0.3), "masked": ([-INF] * 4 + [NAN], 1.0),
    "all": ([NAN, INF, -INF, 0.0], 0.6),
}  # fmt: skip


def read_excuses() -> list[tuple[str, str]]:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    return [(line.split()[0], line.split()[1]) for line in lines if line and line[0] != "#"]


class Interpreter:
    def __init__(self, program: Path) -> None:
        self.program = program
        self.start()

    def start(self) -> None:
        self.child: Any = subprocess.Popen(
            self.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def block(self) -> bytes:
        if not (header := self.child.stdout.read(8)):
            self.start()
            raise AssertionError("the interpreter died")
        return bytes(self.child.stdout.read(struct.unpack("q", header)[0]))

    def run(self, text: str, given: Tensors, like: Tensors, sizes: list[int]) -> Tensors:
        flat = [t.detach().flatten().clone(memory_format=torch.contiguous_format) for t in given]
        blocks = [
            text.encode(),
            *(t.view(torch.uint8).numpy().tobytes() if len(t) else b"" for t in flat),
        ]
        blocks += [bytes(t.nbytes) for t in like] + [struct.pack("q", n) for n in sizes]
        request = [struct.pack("q", len(block)) + block for block in blocks]
        self.child.stdin.write(struct.pack("q", len(blocks) - 1) + b"".join(request))
        self.child.stdin.flush()
        fault = self.block()
        assert not fault, fault.decode()
        raw = [bytearray(self.block()) for _ in like]
        return [
            torch.frombuffer(own, dtype=t.dtype).view(t.shape) if own else t
            for own, t in zip(raw, like)
        ]


def as_function(op: Any, sample: Any) -> tuple[Function, Tensors]:
    leaves, tree = tree_flatten((sample.input, sample.args, sample.kwargs))

    def function(*tensors: Any) -> Any:
        rest = iter(tensors)
        own = [next(rest) if isinstance(x, torch.Tensor) else x for x in leaves]
        first, args, options = tree_unflatten(own, tree)
        return op(first, *args, **options)

    return function, [x.detach() for x in leaves if isinstance(x, torch.Tensor)]


def gradient_of(op: Any, sample: Any) -> tuple[Function, Tensors]:
    """The forward and the backward graph, whose last inputs are the results' gradients."""
    function, tensors = as_function(op, sample)
    leaves = tree_flatten((sample.input, sample.args, sample.kwargs))[0]
    learns = [x.requires_grad for x in leaves if isinstance(x, torch.Tensor)]

    def forward(given: Any) -> tuple[Tensors, Tensors]:
        own = [x.clone().requires_grad_(wanted) for x, wanted in zip(given, learns)]
        return own, [y for y in flatten(function(*own)) if y.requires_grad]

    def backward(*given: Any) -> Any:
        own, results = forward(given)
        wanted = [x for x in own if x.requires_grad]
        return torch.autograd.grad(results, wanted, given[len(own) :], allow_unused=True)

    tensors += [torch.randn_like(y) for y in forward(tensors)[1]]
    tensors = [x.clone(memory_format=torch.contiguous_format) for x in tensors]
    return make_fx(backward)(*tensors), tensors


def spoil(x: torch.Tensor, values: list[float], share: float) -> torch.Tensor:
    if not x.is_floating_point() or not values:
        return x.clone()
    odd = torch.tensor(values, dtype=x.dtype)[torch.randint(len(values), x.shape)]
    return torch.where(torch.rand(x.shape) < share, odd, x)


def expect(call: Function, data: Tensors) -> list[Tensors]:
    """Either answer will do for 16-bit data, which kernels compute in float32."""
    results: Tensors = call(data)
    if not any(x.dtype == torch.float16 for x in data):
        return [results]
    finer = call([x.float() if x.dtype == torch.float16 else x for x in data])
    return [results, [fine.to(result.dtype) for fine, result in zip(finer, results)]]


def find_wrong(got: torch.Tensor, expected: torch.Tensor, data: Tensors) -> torch.Tensor:
    """A NaN that PyTorch makes from infinities alone binds nothing, as in the evaluator."""
    if not expected.is_floating_point():
        wrong = got != expected
    else:
        tolerance = (
            2e-4
            if min(x.dtype.itemsize for x in [got, *data] if x.is_floating_point()) > 2
            else 3e-2
        )
        got, expected = got.double(), expected.double()
        finite = expected[expected.isfinite()].abs()
        scale = max(float(finite.median()), 1) if finite.numel() else 1
        wrong = ~torch.isclose(got, expected, tolerance, tolerance * scale, equal_nan=True)
        if any(x.isinf().any() for x in data) and not any(x.isnan().any() for x in data):
            wrong &= ~expected.isnan()
    return wrong


def compare(got: torch.Tensor, answers: Tensors, data: Tensors) -> None:
    wrong, expected = torch.stack([find_wrong(got, y, data) for y in answers]).all(0), answers[0]
    if wrong.any():
        at = tuple(wrong.nonzero()[0].tolist())
        same = [x[at].item() for x in data if x.shape == got.shape]
        raise AssertionError(f"{got[at].item()}, not {expected[at].item()}, from {same}")


class Checker:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.excuses = options, read_excuses()
        self.interpreter = Interpreter(options.build / "bench/interpreter")
        self.counts: collections.Counter[str] = collections.Counter()
        self.names: dict[str, dict[str, str]] = {"translated": {}, "refused": {}, "wrong": {}}

    def note(self, outcome: str, name: str, why: str = "") -> None:
        self.counts[outcome] += 1
        if name not in self.names[outcome] and why:
            print(f"{outcome}: {name}: {why}"[: self.options.width], flush=True)
        self.names[outcome][name] = why

    def run(
        self, translation: Translation, text: str, data: Tensors, answers: list[Tensors]
    ) -> None:
        interface, expected = translation.interface, answers[0]
        pairs = [zip(b.shape, x.shape) for b, x in zip(interface.inputs, data)]
        sizes = {extent: n for extent, n in itertools.chain(*pairs) if extent.is_Symbol}
        forms = [(b.dtype, b.shape_at(sizes)) for b in interface.outputs]
        assert forms == [(y.dtype, list(y.shape)) for y in expected], f"its results are {forms}"
        results = self.interpreter.run(text, data, expected, [sizes[s] for s in interface.sizes])
        for got, *wanted in zip(results, *answers):
            compare(got, wanted, data)

    def check(self, name: str, function: Function, tensors: Tensors, label: str) -> None:
        names = [f"x{n}" for n in range(len(tensors))]
        reference = Reference("sample", function, names, [tensors], {}, [__file__])
        try:
            examples = Examples([tensors], "", [])
            translation = Translation(reference, examples, tensors, self.options.symbolic)
            translation.trace()
            text = translation.kernel_text([])
        except Exception as error:
            why = f"{type(error).__name__}: {error}".splitlines()[0]
            self.note("refused", name, f"{why}; {label}" * self.options.refusals)
            return
        self.note("translated", name)
        for kind, (values, share) in SPOILERS.items():
            is_finite = all(map(math.isfinite, values))
            data = [spoil(x, values, share) for x in tensors]
            if (values and not any(x.is_floating_point() for x in data)) or any(
                re.fullmatch(a, name) and re.fullmatch(b, kind) for a, b in self.excuses
            ):
                continue
            try:
                expected = expect(translation.interface.call, data)
            except Exception:
                continue
            try:
                if is_finite or translation.graph.exact_on_nan:
                    self.counts["compared"] += 1
                    self.run(translation, text, data, expected)
            except AssertionError as error:
                self.note("wrong", name, f"{kind}: {' '.join(str(error).split())}; {label}")
                return

    def samples(
        self, op: Any, dtype: torch.dtype, gradients: bool
    ) -> Iterator[tuple[Function, Tensors, str]]:
        if dtype not in op.supported_dtypes("cpu") or (gradients and dtype != torch.float32):
            return
        made = op.sample_inputs("cpu", dtype, requires_grad=gradients, set_seed=False)
        samples = list(itertools.islice(made, MOST_SAMPLES))
        random.shuffle(samples)
        for sample in samples[: self.options.each]:
            try:
                function, tensors = as_function(op, sample)
                if not tensors or sum(x.numel() for x in tensors) > MOST_ELEMENTS:
                    continue
                function, tensors = gradient_of(op, sample) if gradients else (function, tensors)
                assert flatten(function(*(x.clone() for x in tensors)))
            except Exception:
                continue
            parts = (sample.input, *sample.args, sample.kwargs)
            leaves, tree = tree_flatten(parts)
            shown = [f"T{list(x.shape)}" if isinstance(x, torch.Tensor) else x for x in leaves]
            yield function, tensors, f"{dtype} {tree_unflatten(shown, tree)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="patterns of operations, with ' for gradients; by default all"
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--types", default="float32,int64,bool,uint8,float16")
    parser.add_argument("--each", type=int, default=MOST_SAMPLES, help="samples for each type")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--symbolic", action="store_true", help="trace with free sizes")
    parser.add_argument("--refusals", action="store_true", help="say why each is refused")
    parser.add_argument("--width", type=int, default=300, help="of a line of output")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    sys.modules["gaia_reference"] = types.ModuleType("gaia_reference")
    checker = Checker(options)
    for op, dtype, mark in itertools.product(op_db, options.types.split(","), ("", "'")):
        name = op.full_name + mark
        if any(re.fullmatch(pattern, name) for pattern in options.names or [".*"]):
            random.seed(options.seed)
            torch.default_generator.manual_seed(options.seed)
            for case in checker.samples(op, getattr(torch, dtype), bool(mark)):
                checker.check(name, *case)
    for outcome, names in checker.names.items():
        print(f"{outcome}: {checker.counts[outcome]} samples of {len(names)} operations")
    print(f"comparisons: {checker.counts['compared']}")
    return bool(checker.counts["wrong"])


if __name__ == "__main__":
    sys.exit(main())
