import torch

TILE = 1024


def run(x):
    # The mistake: the last, partial tile is never computed.
    whole = x.shape[-1] // TILE * TILE
    y = torch.zeros_like(x)
    y[:, :whole] = x.softmax(-1)[:, :whole]
    return y
