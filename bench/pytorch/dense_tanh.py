import torch


def forward(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.tanh(x @ w + bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(32, 64), torch.randn(64, 48), torch.randn(48)]
