"""Has Inductor write its code for an AMD GPU that is not there."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

from .sizes import Unsupported

ATTENTION = torch.ops.aten.scaled_dot_product_attention.default
FUSED_ATTENTION = torch.ops.aten._scaled_dot_product_efficient_attention.default


class _Written(BaseException):
    """Ends the compilation, with the module's text and its constants."""


def _fused_attention(*args: Any, scale: Any = None, enable_gqa: bool = False) -> Any:
    query, key, value, *more = args
    mask, dropout, is_causal = more + [None, 0.0, False][len(more) :]
    if query.dim() != 4:
        plain = torch.ops.aten._scaled_dot_product_attention_math
        return plain(*args, scale=scale, enable_gqa=enable_gqa)[0]
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.where(mask, 0.0, -torch.inf).to(query.dtype)
    return FUSED_ATTENTION(query, key, value, mask, False, dropout, is_causal, scale=scale)[0]


def require_triton() -> None:
    if not importlib.util.find_spec("triton"):
        raise Unsupported("Inductor's kernels need Triton: pip install triton")


def _answering(owner: Any, name: str, answer: Any) -> Any:
    return mock.patch.object(owner, name, lambda *_, **__: answer, create=True)


def _allow_switching_devices() -> None:
    """A build for the CPU cannot even index a GPU's tensor without data. This lends it the meta
    device's guard, which does nothing."""
    cuda, meta = 1, 14
    c10 = ctypes.CDLL(torch._C.__file__)
    guards = (ctypes.c_void_p * (meta + 1)).in_dll(c10, "_ZN3c104impl26device_guard_impl_registryE")
    guards[cuda] = guards[meta]


@contextlib.contextmanager
def pretending(gpu: dict[str, Any]) -> Iterator[None]:
    """Makes PyTorch and Triton see the GPU, as far as compiling needs."""
    import triton
    from triton.backends.compiler import GPUTarget

    version = int(gpu["target"][3:-2]), int(gpu["target"][-2])
    properties = types.SimpleNamespace(
        name=gpu["name"], gcnArchName=gpu["target"], major=version[0], minor=version[1],
        multi_processor_count=gpu["units"], warp_size=gpu["wave"], total_memory=gpu["memory"],
        regs_per_multiprocessor=1 << 17, max_threads_per_multi_processor=2048,
        max_threads_per_block=1024, shared_memory_per_block=gpu["shared"], L2_cache_size=gpu["l2"],
    )  # fmt: skip
    answers = {
        "is_available": True, "device_count": 1, "current_device": 0, "set_device": None,
        "_get_device_properties": properties, "get_device_capability": version,
        "get_device_name": gpu["name"], "is_bf16_supported": True, "_lazy_init": None,
        "get_rng_state": torch.zeros(1), "set_rng_state": None, "synchronize": None,
        "_DeviceGuard": contextlib.nullcontext(), "_exchange_device": 0, "_maybe_exchange_device": 0,
    }  # fmt: skip
    target = GPUTarget("hip", gpu["target"], gpu["wave"])
    driver = types.SimpleNamespace(get_current_target=lambda: target, get_current_device=lambda: 0)
    triton.runtime.driver.set_active(driver)
    _allow_switching_devices()
    with contextlib.ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(_answering(torch.cuda, name, answer))
        stack.enter_context(mock.patch.object(torch.version, "hip", "7.2.0"))
        # These read the above when they are imported.
        from torch._inductor import config
        from torch._inductor.runtime import triton_helpers

        key = torch._C.DispatchKey.CompositeImplicitAutograd
        for patch in (
            mock.patch.object(triton_helpers, "set_driver_to_gpu"),
            _answering(torch._C, "_cuda_getCurrentRawStream", 0),
            _answering(torch._C, "_cuda_getDevice", 0),
            mock.patch.object(FakeTensorMode, "avoid_device_init", True),
            mock.patch.dict(ATTENTION.py_kernels, {key: _fused_attention}),
            config.patch(force_disable_caches=True, compile_threads=1, shape_padding=False),
            config.patch(use_static_cuda_launcher=False, alignment_asserts=False),
            config.patch(layout_optimization=False),  # as on ROCm, whenever it was imported
            torch.no_grad(),
        ):
            stack.enter_context(patch)
        yield


def capture(function: Callable[..., Any], inputs: list[Any]) -> tuple[Any, list[torch.Tensor]]:
    """The function's graph for the GPU, and the weights, which have become its further inputs."""
    from torch.fx.experimental.proxy_tensor import make_fx

    with torch.no_grad():
        module = make_fx(
            function, tracing_mode="fake", pre_dispatch=True, _allow_non_fake_inputs=True
        )(*inputs)
    graph, weights, lifted = module.graph, [], {}
    last = graph.find_nodes(op="placeholder")[-1]
    for node in list(graph.nodes):
        parts = (node.args, dict(node.kwargs))
        node.args, node.kwargs = tree_map_only(torch.device, lambda _: torch.device("cuda"), parts)
        if node.op != "get_attr":
            continue
        if node.target not in lifted:
            weights.append(torch.fx.graph_module._get_attr(module, node.target).detach())
            with graph.inserting_after(last):
                last = lifted[node.target] = graph.placeholder(f"weight{len(weights)}")
        node.replace_all_uses_with(lifted[node.target])
        graph.erase_node(node)
    for node in graph.nodes:
        node.meta.clear()
    graph.set_codegen(torch.fx.graph.CodeGen())
    return torch.fx.GraphModule(torch.nn.Module(), graph), weights


def write(module: Any, tensors: list[torch.Tensor]) -> tuple[str, dict[str, torch.Tensor]]:
    """The Python module that Inductor would run, and the values of its constants."""
    from torch._inductor import compile_fx, config, graph
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    def stop(lowering: Any) -> None:
        raise _Written(lowering.codegen()[0].value, lowering.constants)

    with FakeTensorMode(shape_env=ShapeEnv()):
        fakes = [
            torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cuda") for x in tensors
        ]
    try:
        with mock.patch.object(graph.GraphLowering, "compile_to_module", stop):
            compile_fx.compile_fx(module, fakes)
    except _Written as written:
        return written.args[0], written.args[1]
    except NotImplementedError:
        if not config.joint_graph_constant_folding:
            raise
        # That pass computes on the GPU itself, where a graph has constants.
        with config.patch(joint_graph_constant_folding=False):
            return write(module, tensors)
    raise Unsupported("Inductor has nothing to compile")
