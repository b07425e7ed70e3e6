"""Cuts graphs as the back end does, and runs each partition's reference in place of its kernel.

Prints how many partitions each graph has, and how many different ones.
"""

import copy

import gaia
import torch
from functorch.compile import make_boxed_func
from gaia import rewrite
from gaia.kernel import OPERATOR
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.fx_passes.post_grad import view_to_reshape

gaia.search.find = lambda *_: gaia.search.Found(why_not="this test makes no kernels")
rewrite.Rewriter._judge = lambda *_: rewrite.Verdict()


def cut(module, _):
    view_to_reshape(module)
    settings = {"GAIA_JOBS": "1", "GAIA_MODE": "require"}
    assert rewrite.Rewriter("MI210", True, settings, "", {}).rewrite(module.graph)
    module.graph.lint()
    module.recompile()
    texts = [node.args[0] for node in module.graph.nodes if node.target is OPERATOR]
    print(f" {len(texts)}/{len(set(texts))}", end="")
    return make_boxed_func(module.forward)


def check(name, model, *inputs, dynamic=False, autocast=False):
    print(name, end="")
    torch.compiler.reset()
    backend = aot_autograd(
        fw_compiler=cut, decompositions=select_decomp_table(), keep_inference_input_mutations=True
    )
    results = []
    for compiles in (False, True):
        own, given = copy.deepcopy((model, inputs))
        with torch.autocast("cpu", enabled=autocast):
            y = (torch.compile(own, backend=backend, dynamic=dynamic) if compiles else own)(*given)
        results.append([y, *given])
        if isinstance(own, nn.Module):
            y.float().cos().sum().backward()
            results[-1] += [*own.buffers(), *(weight.grad for weight in own.parameters())]
    for expected, result in zip(*results):
        assert (result.dtype, result.stride()) == (expected.dtype, expected.stride())
        error = (result - expected).float().norm()
        assert error <= (0.03 if autocast else 1e-5) * expected.float().norm() + 1e-4
    print()


def around_a_sort(x):
    y = x.sin() + 1
    return (y.sort().values * y).exp()


def changes_its_input(x):
    y = x.sin() * 2
    x.add_(1)
    return y + x.cos()


torch.manual_seed(0)
x = torch.randn(12, 20)
check("sort", around_a_sort, x)
check("mutation", changes_its_input, x)
check("one", lambda x: x + 1, x)
check("layouts", lambda a, b, c: (a * b).tanh() + c, x.t()[1:, ::2], x[:6, 1:].t(), x[0, :6].expand(19, 6))  # fmt: skip
check("dynamic", lambda x: (x[:, 1:] / x.size(0)).softmax(0).flatten(), x, dynamic=True)
check("large", lambda x: (x * 2).flatten(0, 1).sum(0), torch.randn(48, 48, 48))
layers = [nn.Sequential(nn.Linear(72, 72), nn.LayerNorm(72), nn.GELU()) for _ in range(3)]
check("autocast", nn.Sequential(*layers), torch.randn(5, 72), autocast=True)
images = torch.randn(2, 3, 6, 5).contiguous(memory_format=torch.channels_last)
check("channels_last", nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()), images)
