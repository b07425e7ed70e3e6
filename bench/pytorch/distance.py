import torch


def forward(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return ((x - y) ** 2).mean(-1).sqrt()


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(64, 256), torch.randn(64, 256)]
