"""The operator that stands for a partition in a graph, and what it does when the graph runs.

The operator carries its reference's whole text, so a graph from PyTorch's cache needs nothing else.
"""

from __future__ import annotations

import base64
import ctypes
import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import devices, search
from .layout import span
from .outcome import OUTCOMES, Outcome, say

ALIGNMENT = 16
Layout = tuple[torch.dtype, tuple[int, ...], tuple[int, ...]]


def pack(text: str) -> str:
    """One plain word, since Inductor pastes an operator's arguments into comments in its code."""
    return base64.b64encode(zlib.compress(text.encode())).decode()


@functools.cache
def unpack(word: str) -> str:
    return zlib.decompress(base64.b64decode(word)).decode()


@functools.cache
def names_in(text: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(compile(text, "<partition>", "exec"), names)
    return names


def _describe(layouts: Sequence[Layout]) -> str:
    kinds = [f"{str(dtype).removeprefix('torch.')}{list(shape)}" for dtype, shape, _ in layouts]
    return ", ".join(dict.fromkeys(kinds))


def laid_out(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    """The tensor with these strides and an aligned start, copied if need be."""
    axes = list(zip(tensor.shape, tensor.stride(), strides))
    if tensor.data_ptr() % ALIGNMENT == 0 and all(n == 1 or a == b for n, a, b in axes):
        return tensor
    copy = tensor.new_empty(span(tensor.shape, strides)).as_strided(tensor.shape, strides)
    once = tuple(slice(None if stride else 1) for stride in strides)
    copy[once].copy_(tensor[once])
    return copy


class Kernel:
    def __init__(self, text: str, device: devices.Device) -> None:
        self.text, self.device, self.names = text, device, names_in(text)
        self.example = tuple(example for _, example, _ in self.names["SIZES"].values())
        self.layouts = functools.lru_cache(1024)(self._layouts)
        self.library: Any = None
        self.found: search.Found | None = None
        shapes = _describe(self.layouts(self.example)[0])
        outcome = Outcome(
            self.names["NAME"], shapes, str(search.reference_path(text)), "no verdict"
        )
        self.outcome = OUTCOMES.setdefault((device.product, text), outcome)
        guards = torch._C._dynamo.guards
        self.empty = getattr(guards, f"_empty_strided_{device.place.type}")

    def load(self, jobs: int | None = None) -> search.Found:
        try:
            found = search.find(self.text, self.device, jobs)
        except OSError as error:
            found = search.Found(why_not=str(error), settled=False)
        self.outcome.searched |= found.searched
        if library := found.library:
            sizes = [ctypes.c_long] * len(self.example)
            pointers = [ctypes.c_void_p] * sum(map(len, self.layouts(self.example)[:2]))
            library.partition_launch.argtypes = [*pointers, *sizes, ctypes.c_void_p]
            library.partition_check.argtypes = sizes
            library.partition_check.restype = ctypes.c_char_p
            library.gaia_set_allocator(self.device.allocator)
        self.found, self.library = found, library
        self.layouts.cache_clear()
        return found

    def _layouts(self, sizes: tuple[int, ...]) -> tuple[list[Layout], list[Layout], str]:
        """Those of the inputs and the outputs, and why the kernel may not run at these sizes."""
        inputs, outputs = (
            [(dtype, tuple(shape), tuple(strides)) for dtype, shape, strides in part]
            for part in self.names["get_tensors"](*sizes)
        )
        refusal = self.library.partition_check(*sizes) if self.library else b"it has no kernel"
        return inputs, outputs, (refusal or b"").decode()

    def launch(self, inputs: Sequence[Any], sizes: tuple[int, ...]) -> tuple[list[Any], str]:
        """The results, or else why there are none."""
        given, made, refusal = self.layouts(sizes)
        if refusal:
            return [], refusal
        inputs = [
            x if x.stride() == strides and not x.data_ptr() % ALIGNMENT else laid_out(x, strides)
            for x, (_, _, strides) in zip(inputs, given)
        ]
        outputs = [self.empty(shape, strides, dtype) for dtype, shape, strides in made]
        error = self.device.launch(self.library.partition_launch, inputs, outputs, sizes)
        return (
            ([], f"its launch failed with the runtime's error {error}") if error else (outputs, "")
        )

    @functools.cached_property
    def reference(self) -> Any:
        """On a GPU it is compiled, since eager PyTorch would store every temporary."""
        function = self.names["partition"]
        return (
            torch.compile(function, dynamic=True) if self.device.place.type == "cuda" else function
        )

    def by_pytorch(self, inputs: Sequence[Any], sizes: tuple[int, ...]) -> list[Any]:
        given, made, _ = self.layouts(sizes)
        buffers = [
            laid_out(x.detach(), strides).as_strided([span(shape, strides)], [1]).view(extents)
            for x, (_, shape, strides), (_, extents) in zip(
                inputs, given, self.names["get_buffers"](*sizes)
            )
        ]
        with torch.no_grad(), torch.autocast(self.device.place.type, enabled=False):
            results = self.reference(*buffers, *sizes)
        outputs = [self.empty(shape, strides, dtype) for dtype, shape, strides in made]
        for output, result in zip(outputs, results):
            output.as_strided([output.numel()], [1]).copy_(result.flatten())
        return outputs

    def __call__(self, inputs: Sequence[Any], sizes: tuple[int, ...]) -> list[Any]:
        if self.found is None:
            self.outcome.why_left = self.load().why_not
        outputs, why_not = self.launch(inputs, sizes)
        if outputs:
            self.outcome.launches += 1
            return outputs
        if not self.outcome.outside:
            why = self.outcome.why_left or why_not
            say(f"{self.outcome.name}: PyTorch serves some calls: {why}")
        self.outcome.outside += 1
        return self.by_pytorch(inputs, sizes)


@functools.cache
def kernel_for(text: str, place: torch.device, simulated: str) -> Kernel:
    return Kernel(text, devices.find(place, simulated))


def run(packed: str, simulated: str, inputs: Sequence[Any], sizes: Sequence[int]) -> list[Any]:
    place = inputs[0].device
    kernel = kernel_for(unpack(packed), place, simulated)
    if simulated or torch._C._cuda_getDevice() == place.index:
        return kernel(inputs, tuple(sizes))
    with torch.cuda.device(place):
        return kernel(inputs, tuple(sizes))


def _fake(packed: str, simulated: str, inputs: Sequence[Any], sizes: Any) -> list[Any]:
    layouts = names_in(unpack(packed))["get_tensors"](*sizes)[1]
    return [inputs[0].new_empty_strided(shape, strides, dtype=t) for t, shape, strides in layouts]


def _write_call(node: Any, write: Callable[[str], None]) -> None:
    call = f"__import__('{__name__}').kernel.run({', '.join(node.codegen_args())})"
    write(f"{node.get_name()} = {call}")


def _skip_dispatcher() -> None:
    """PyTorch's dispatcher takes longer than a launch. From 2.11, Inductor can go around it."""
    try:
        from torch._inductor.codegen import custom_extern_kernel_codegen as hooks
    except ImportError:
        return
    hooks.CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.{OPERATOR}"] = hooks.CustomCodegen(_write_call)


_library = torch.library.Library("gaia", "DEF")
_library.define(
    "run(str packed, str simulated, Tensor[] inputs, SymInt[] sizes) -> Tensor[]",
    tags=[torch.Tag.needs_exact_strides],
)
_library.impl("run", run, "CompositeExplicitAutograd")
torch.library.register_fake("gaia::run", _fake, lib=_library)
OPERATOR = torch.ops.gaia.run.default
_skip_dispatcher()
