"""A kernel from Gaia."""

import json
from typing import Any

import torch

# The compiled half of the extension has set these.
_check, _launch = globals()["_check"], globals()["_launch"]
_spec = json.loads(globals()["_INTERFACE"])
_given, _made = _spec["inputs"] + _spec["weights"], _spec["outputs"]
_leading = _spec["padding"] == "leading"
# For each size, the first tensor and axis that have it.
_sizes: dict[str, tuple[int, int]] = {}
for _n, _buffer in enumerate(_given + _made):
    _buffer["dtype"] = getattr(torch, _buffer["type"])
    for _axis, _extent in enumerate(_buffer["shape"]):
        if _extent.isidentifier():
            _sizes.setdefault(_extent, (_n, _axis))
_extents = ", ".join(f"[{', '.join(buffer['shape'])}]" for buffer in _given + _made)
_shapes_at = eval(f"lambda {', '.join(_sizes)}: [{_extents.replace('/', '//')}]")


def _shape_of(tensor: Any, buffer: dict[str, Any], device: int) -> list[int]:
    name, rank = buffer["name"], len(buffer["shape"])
    if not isinstance(tensor, torch.Tensor) or tensor.dtype != buffer["dtype"]:
        raise ValueError(f"'{name}' must be a tensor of {buffer['type']}")
    if device < 0 or tensor.get_device() != device:
        raise ValueError(f"'{name}' must be on the GPU, and on the same one as the other tensors")
    missing = rank - tensor.dim()
    if missing < 0 or (missing and ("path" in buffer or not _spec["padding"])):
        raise ValueError(f"'{name}' must have {rank} axes")
    return [1] * missing + [*tensor.shape] if _leading else [*tensor.shape] + [1] * missing


def forward(*tensors: Any) -> Any:
    if len(tensors) != len(_given):
        raise TypeError(f"{forward.__doc__} takes {len(_given)} tensors, not {len(tensors)}")
    device = tensors[0].get_device() if isinstance(tensors[0], torch.Tensor) else -1
    found = [_shape_of(tensor, buffer, device) for tensor, buffer in zip(tensors, _given)]
    sizes = [found[n][axis] for n, axis in _sizes.values()]
    shapes = _shapes_at(*sizes)
    for buffer, own, shape in zip(_given, found, shapes):
        if own != shape:
            raise ValueError(f"'{buffer['name']}' must have the shape {shape}")
    if why := _check(*sizes):
        raise ValueError(f"the kernel is not verified for these sizes: {why}")
    results, edge = [], 0 if _leading else -1
    for buffer, shape in zip(_made, shapes[len(_given) :]):
        # The results lose as many axes as the first input gains.
        for _ in range(len(found[0]) - tensors[0].dim()):
            if shape and shape[edge] == 1:
                del shape[edge]
        results.append(tensors[0].new_empty(shape, dtype=buffer["dtype"]))
    held = [t.clone() if t.data_ptr() % 16 else t for t in (t.contiguous() for t in tensors)]
    stream = torch._C._cuda_getCurrentRawStream(device)
    if error := _launch(device, *[t.data_ptr() for t in held + results], *sizes, stream):
        raise RuntimeError(error)
    return results[0] if len(results) == 1 else tuple(results)


forward.__doc__ = f"forward({', '.join(buffer['name'] for buffer in _given)})"
