"""Runs a kernel beside what PyTorch would have run in its place, on the device that it is for."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor.compile_fx import compile_fx
from torch.fx import GraphModule

from .devices import Gpu
from .kernel import Kernel
from .layout import span

ROUNDS, WARM_UPS = 24, 3
FLUSH_BYTES = 256 << 20
# The GPU idles this long before each call, so that the host has queued all of it when it starts.
HEAD_START_CYCLES = 1_000_000
# The evaluator has compared the values closely. This looks for a tensor that was misread.
TOLERANCE, MOST_DIFFERING = 0.05, 0.02


def _draw(kernel: Kernel) -> list[torch.Tensor]:
    place = kernel.device.place
    generator = torch.Generator(place).manual_seed(0)
    tensors = []
    for dtype, shape, strides in kernel.layouts(kernel.example)[0]:
        data = torch.empty(span(shape, strides), dtype=dtype, device=place)
        if dtype.is_floating_point:
            data.uniform_(-1, 2, generator=generator)
        else:
            data.random_(*((0, 2) if dtype == torch.bool else (1, 8)), generator=generator)
        tensors.append(data.as_strided(shape, strides))
    return tensors


def _agree(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return False
    result, expected = result.float(), expected.float()
    typical = float(expected.nan_to_num(0, 0, 0).abs().mean())
    close = torch.isclose(result, expected, TOLERANCE, TOLERANCE * typical, equal_nan=True)
    return bool((~close).sum() <= MOST_DIFFERING * close.numel())


def _seconds(functions: Sequence[Callable[[], Any]], place: torch.device) -> list[float]:
    """The median time of each on the GPU with cold caches, and then that of moving one byte."""
    flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device=place)
    functions = [*functions, flush.zero_]
    marks: list[list[Any]] = [[] for _ in functions]
    for _ in range(WARM_UPS + ROUNDS):
        for function, own in zip(functions, marks):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            torch.cuda._sleep(HEAD_START_CYCLES)
            flush.zero_()
            start.record()
            function()
            end.record()
            own.append((start, end))
        torch.cuda.synchronize()
    times = [statistics.median(a.elapsed_time(b) for a, b in own[WARM_UPS:]) / 1e3 for own in marks]
    return [*times[:-1], times[-1] / FLUSH_BYTES]


def _compare(kernel: Kernel, peer: Callable[..., Any], inputs: list[torch.Tensor]) -> str:
    results, why_not = kernel.launch(inputs, kernel.example)
    if not why_not and not all(map(_agree, results, peer(*inputs))):
        return "its results differ from PyTorch's"
    return why_not


def trial(kernel: Kernel, module: GraphModule, options: dict[str, Any]) -> dict[str, Any]:
    """Gives "fault", and on a GPU "seconds": the kernel's, Inductor's, and those of one byte.

    Call it on a thread of its own, which is free of the state of the compilation that wants it.
    """
    device = kernel.device
    with torch.no_grad():
        if not isinstance(device, Gpu):
            return {"fault": _compare(kernel, module, _draw(kernel))}
        with torch.cuda.device(device.place):
            torch.cuda.set_device(device.place)  # A new thread has no context yet.
            inputs = _draw(kernel)
            peer = compile_fx(module, inputs, config_patches=options)
            with device.turn():
                if fault := _compare(kernel, peer, inputs):
                    return {"fault": fault}
                calls = [lambda: kernel.launch(inputs, kernel.example), lambda: peer(*inputs)]
                return {"fault": "", "seconds": _seconds(calls, device.place)}
