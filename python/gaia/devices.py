"""Where a kernel runs: on the GPU that holds its tensors, or on the simulator."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from . import programs
from .layout import span

_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
Launch = Callable[..., int]


class Device:
    """`name` is for `--gpu-name`, and `product` tells the GPUs of one target apart."""

    def __init__(self, place: torch.device, name: str, product: str) -> None:
        self.place, self.name, self.product = place, name, product
        self.environment: dict[str, str] = {}  # that shows a search this GPU alone
        # Scratch memory comes from here, and is given back when the launch has been queued.
        self.borrowed = threading.local()
        self.allocator = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(self._lend)

    def _lend(self, size: int) -> int | None:
        try:
            return self.allocate(max(size, 1))
        except RuntimeError:
            return None

    def allocate(self, size: int) -> int:
        raise NotImplementedError

    def launch(self, function: Launch, given: list[Any], made: list[Any], sizes: Any) -> int:
        """Returns the runtime's error code. A GPU must be the current one."""
        raise NotImplementedError


class Gpu(Device):
    def __init__(self, place: torch.device) -> None:
        about = self.about = torch.cuda.get_device_properties(place)
        target = about.gcnArchName if torch.version.hip else f"sm_{about.major}{about.minor}"
        super().__init__(place, target.partition(":")[0], about.name)
        self.index = place.index
        variable = f"{'HIP' if torch.version.hip else 'CUDA'}_VISIBLE_DEVICES"
        visible = os.environ.get(variable) or os.environ.get("CUDA_VISIBLE_DEVICES")
        own = visible.split(",")[self.index :] if visible else [str(self.index)]
        self.environment = {variable: own[0]} if own else {}
        if torch.version.hip:
            # A kernel's library leaves HIP's functions undefined, to get those that PyTorch uses.
            maps = Path("/proc/self/maps").read_text().splitlines()
            for path in {line[line.index("/") :] for line in maps if "/libamdhip64" in line}:
                ctypes.CDLL(path, os.RTLD_GLOBAL | os.RTLD_NOLOAD)

    def allocate(self, size: int) -> int:
        block = torch.empty(size, dtype=torch.uint8, device=self.place)
        vars(self.borrowed).setdefault("blocks", []).append(block)
        return int(block.data_ptr())

    def launch(self, function: Launch, given: list[Any], made: list[Any], sizes: Any) -> int:
        stream = torch._C._cuda_getCurrentRawStream(self.index)
        error = function(*[x.data_ptr() for x in given + made], *sizes, stream)
        # PyTorch hands a block out again only to later work on the same stream.
        vars(self.borrowed).clear()
        return error

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps Gaia's other measurements off the GPU, through the lock that they take."""
        parts = [getattr(self.about, f"pci_{part}_id", 0) for part in ("domain", "bus", "device")]
        bus = "{:04x}:{:02x}:{:02x}.0".format(*parts)
        path = f"/tmp/gaia-gpu-{bus if torch.version.hip else bus.upper()}.lock"
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            handle = os.open(path, flags | os.O_CREAT | os.O_EXCL)
            os.fchmod(handle, 0o444)
        except FileExistsError:
            handle = os.open(path, flags)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


@functools.cache
def _simulated_runtime() -> Any:
    if torch.version.hip:
        raise RuntimeError("the simulator cannot share a process with a ROCm build of PyTorch")
    path = programs.gaia().parents[1] / "lib/gaia/sim/libamdhip64.so"
    return ctypes.CDLL(str(path), os.RTLD_GLOBAL)


class Simulator(Device):
    """Its memory is its own, so each launch copies the tensors there and back, as they lie."""

    def __init__(self, name: str) -> None:
        super().__init__(torch.device("cpu"), name, name)
        if os.environ.setdefault("GAIA_SIM_GPU", name) != name:
            raise RuntimeError(f"this process already simulates {os.environ['GAIA_SIM_GPU']}")
        self.runtime = _simulated_runtime()

    def allocate(self, size: int) -> int:
        address = ctypes.c_void_p()
        if self.runtime.hipMalloc(ctypes.byref(address), ctypes.c_size_t(size)):
            raise RuntimeError("the simulated GPU is out of memory")
        vars(self.borrowed).setdefault("blocks", []).append(address)
        return address.value or 0

    def _copy(self, pairs: Sequence[tuple[Any, int]], direction: int) -> None:
        for tensor, address in pairs:
            ends = [ctypes.c_void_p(address), ctypes.c_void_p(tensor.data_ptr())]
            ends = ends if direction == _HOST_TO_DEVICE else ends[::-1]
            if self.runtime.hipMemcpy(*ends, ctypes.c_size_t(_bytes(tensor)), direction):
                raise RuntimeError("the simulator refused a copy")

    def launch(self, function: Launch, given: list[Any], made: list[Any], sizes: Any) -> int:
        try:
            pairs = [(x, self.allocate(_bytes(x))) for x in given + made]
            self._copy(pairs[: len(given)], _HOST_TO_DEVICE)
            error = function(*[address for _, address in pairs], *sizes, None)
            self._copy(pairs[len(given) :], _DEVICE_TO_HOST)
            return error
        finally:
            for address in vars(self.borrowed).pop("blocks", []):
                self.runtime.hipFree(address)


def _bytes(tensor: torch.Tensor) -> int:
    return int(span(tensor.shape, tensor.stride()) * tensor.itemsize)


@functools.cache
def find(place: torch.device, simulated: str) -> Device:
    return Simulator(simulated) if place.type == "cpu" else Gpu(place)
