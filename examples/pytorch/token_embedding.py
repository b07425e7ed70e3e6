"""Two tables, one looked up by the data and one by position."""

import torch
from torch import nn


class TokenEmbedding(nn.Module):
    def __init__(self, words=1000, longest=512, width=64):
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(longest, width)

    def forward(self, tokens):
        return self.words(tokens) + self.positions(
            torch.arange(tokens.size(1), device=tokens.device)
        )


def get_inputs():
    for shape in [(2, 20), (64, 512)]:
        yield [torch.randint(1000, shape)]
