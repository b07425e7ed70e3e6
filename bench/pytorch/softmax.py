import torch


def forward(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(64, 256)]
