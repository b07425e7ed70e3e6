"""Random PyTorch functions of two tensors, [a, b, c] and [a, b, c], and a small layer."""

import random

UNARY = [
    "{}.tanh()", "{}.sigmoid()", "{}.relu()", "F.gelu({})", "{}.abs()", "(-{})", "{}.clamp(-1, 0.5)",
    "({} * 0.5 + 1)", "{}.softmax(-1)", "{}.softmax(1)", "{}.log_softmax(0)", "{}.flip(1)",
    "F.layer_norm({0}, {0}.shape[-1:], eps=0.1)", "({0} - {0}.mean(1, keepdim=True))", "{}.roll(1, 2)",
    "({0} + {0}.amax(-1, keepdim=True))", "({0} - {0}.mean())", "{}.cumsum(2).tanh()", "{}.tril()",
    "F.pad({}, (1, 0))[..., :-1]", "F.avg_pool2d({}, 3, 1, 1)", "{}.transpose(1, 2).contiguous().transpose(1, 2)",
    "{}.flatten(1).softmax(1).view(x.shape)", "torch.cat([{0}, {0}.sin()], 2)[..., 1::2]",
    "layer({0}.unsqueeze(-1).expand(*x.shape, 4)).sum(-1)",
]  # fmt: skip
BINARY = [
    "({} + {})", "({} * {})", "({} - {})", "torch.maximum({}, {})", "torch.where(x > 0, {}, {})",
    "({0} @ {1}.transpose(1, 2)).softmax(-1) @ {0}", "({0} @ {1}.transpose(1, 2) @ {0}).mul(0.1).tanh()",
    "({} * {}.mean(0))", "({} / (1 + {}.square()))",
]  # fmt: skip
ENDINGS = ["{}", "{}.sum(1)", "{}.mean()", "{}.permute(2, 0, 1)", "{}.amax(-1)"]


def source(seed, steps=6):
    rng = random.Random(seed)
    names, lines = ["x", "y"], []
    for step in range(steps):
        operands = [names[-1], rng.choice(names)]
        form = rng.choice(UNARY if rng.random() < 0.6 else BINARY)
        lines.append(f"    t{step} = {form.format(*operands)}")
        names.append(f"t{step}")
    results = [rng.choice(ENDINGS).format(name) for name in (names[-1], rng.choice(names[2:]))]
    return "\n".join([
        "import torch", "import torch.nn.functional as F", "layer = torch.nn.Linear(4, 3)",
        "def forward(x, y):", *lines, f"    return {', '.join(results)}",
        "def get_inputs():",
        "    for shape in [(2, 5, 3), (3, 18, 20)]:",
        "        yield [torch.randn(shape), torch.randn(shape)]",
        "",
    ])  # fmt: skip
