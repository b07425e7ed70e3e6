"""Cross entropy against class numbers, whose result is a single value."""

import torch


def classifier_loss(logits, labels):
    return torch.nn.functional.cross_entropy(logits, labels)


def get_inputs():
    for rows, classes in [(64, 10), (4096, 1000)]:
        yield [torch.randn(rows, classes), torch.randint(classes, (rows,))]
