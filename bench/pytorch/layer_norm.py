import torch


def forward(x: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.layer_norm(x, x.shape[-1:], gain, bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(64, 256), torch.randn(256), torch.randn(256)]
