"""Cuts graphs as the back end does, and runs each partition's reference in place of its kernel.

Prints how many partitions each graph has, and how many different ones.
"""

import copy
import functools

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


def judge(_, site, *__):
    """Made-up verdicts: products lose, `tan` is unknown, and all else gains 4 us of 10."""
    if "aten.tan.default" in site.source.text:
        return rewrite.Verdict("the IR cannot express the operation aten::tan")
    return rewrite.Verdict(seconds=[11e-6 if "mm." in site.source.text else 6e-6, 10e-6, 1e-10])


rewrite.Rewriter._judge = judge


def cut(module, _, force, trains):
    view_to_reshape(module)
    settings = {"GAIA_JOBS": "1", "GAIA_MODE": "require"}
    assert rewrite.Rewriter("MI210", force, trains, settings, "", {}).rewrite(module.graph)
    module.graph.lint()
    module.recompile()
    texts = [node.args[0] for node in module.graph.nodes if node.target is OPERATOR]
    # Inductor puts each of these lines behind one "#" in its Triton code.
    assert not any("\n" in node.format_node() for node in module.graph.nodes)
    print(f" {len(texts)}/{len(set(texts))}", end="")
    return make_boxed_func(module.forward)


def check(name, model, *inputs, dynamic=False, autocast=False, force=True):
    print(name, end="")
    torch.compiler.reset()
    backend = aot_autograd(
        fw_compiler=functools.partial(cut, force=force, trains=isinstance(model, nn.Module)),
        decompositions=select_decomp_table(),
        keep_inference_input_mutations=True,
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
        error = (result.float() - expected.float()).norm()
        assert error <= (0.03 if autocast else 1e-5) * expected.float().norm() + 1e-4
    print()


def around_a_sort(x):
    y = x.sin() + 1
    return (y.sort().values * y).exp()


class Pooled(nn.Module):
    def forward(self, x):
        return nn.functional.silu(x).amax(1)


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
check("maximum", nn.Sequential(nn.Linear(20, 72), Pooled()), torch.randn(80, 20))
check("compared", lambda x: (y := x.sin() * 3) == y.amax(1, keepdim=True), x)
wide, thin = torch.randn(100, 20), torch.randn(20, 16)
check("tiny", lambda x: x.sin() + 1, x, force=False)
check("unknown", lambda x: (x.sin() + 1).tan().cos() * 2, wide, force=False)
check("product", lambda x, w: ((x.sin() + 1) @ w).cos() * 2, wide, thin, force=False)
check("forced", lambda x, w: ((x.sin() + 1) @ w).cos() * 2, wide, thin)
check("neighbour", lambda x, n: x[n].sin() + 1, wide, torch.arange(1000) % 100, force=False)
