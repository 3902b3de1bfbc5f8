"""Problems of our own. Each is a reference, and then the same thing worked out in another order.

The functions are sent to the sandbox as source, so they use only `torch` and `F`. The sizes leave
a ragged last tile.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F  # noqa: N812


@dataclass
class Problem:
    family: str
    shapes: dict[str, tuple[int, ...]]
    reference: Callable
    reordered: Callable | None = None

    @property
    def name(self) -> str:
        return self.reference.__name__

    def otherwise(self, function: Callable) -> Callable:
        self.reordered = function
        return function


PROBLEMS: list[Problem] = []


def problem(family: str, **shapes: tuple[int, ...]) -> Callable[[Callable], Problem]:
    def add(reference: Callable) -> Problem:
        PROBLEMS.append(Problem(family, shapes, reference))
        return PROBLEMS[-1]

    return add


@problem("norms", x=(130, 96), norm_weight=(96,))
def rms_norm(x, norm_weight):
    return x * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6).to(x.dtype) * norm_weight


@rms_norm.otherwise
def _(x, norm_weight):
    squares = sum(part.float().square().sum(-1, keepdim=True) for part in x.split(32, -1))
    return ((x * norm_weight).float() / (squares / 96 + 1e-6).sqrt()).to(x.dtype)


@problem("norms", x=(130, 96), norm_weight=(96,), norm_bias=(96,))
def layer_norm(x, norm_weight, norm_bias):
    centred = x.float() - x.float().mean(-1, keepdim=True)
    scaled = centred / torch.sqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5)
    return scaled.to(x.dtype) * norm_weight + norm_bias


@layer_norm.otherwise
def _(x, norm_weight, norm_bias):
    wide = x.float()
    mean, square = wide.mean(-1, keepdim=True), wide.square().mean(-1, keepdim=True)
    gain = (square - mean * mean + 1e-5).rsqrt() * norm_weight
    return (wide * gain + (norm_bias - mean * gain)).to(x.dtype)


@problem("norms", x=(130, 96), residual=(130, 96), norm_weight=(96,))
def add_rms_norm(x, residual, norm_weight):
    total = x + residual
    scale = torch.rsqrt(total.float().pow(2).mean(-1, keepdim=True) + 1e-6)
    return (total * scale).to(x.dtype) * norm_weight, total


@add_rms_norm.otherwise
def _(x, residual, norm_weight):
    total = residual.float() + x.float()
    return F.rms_norm(total, (96,), norm_weight.float(), 1e-6).to(x.dtype), total.to(x.dtype)


@problem("norms", x=(6, 16, 65), weight=(16,), bias=(16,))
def group_norm_silu(x, weight, bias):
    return F.silu(F.group_norm(x, 4, weight, bias, 1e-5))


@group_norm_silu.otherwise
def _(x, weight, bias):
    groups = x.float().view(6, 4, -1)
    variance, mean = torch.var_mean(groups, -1, correction=0, keepdim=True)
    y = ((groups - mean) * (variance + 1e-5).rsqrt()).view(x.shape) * weight[:, None] + bias[
        :, None
    ]
    return (y / (1 + (-y).exp())).to(x.dtype)


@problem("attention", x=(9, 2050))
def softmax(x):
    shifted = (x.float() - x.float().amax(-1, keepdim=True)).exp()
    return (shifted / shifted.sum(-1, keepdim=True)).to(x.dtype)


@softmax.otherwise
def _(x):
    halves = torch.stack([half.float().logsumexp(-1) for half in x.chunk(2, -1)], -1)
    return (x.float() - halves.logsumexp(-1, keepdim=True)).exp().to(x.dtype)


@problem("attention", q=(3, 65, 32), k=(3, 65, 32), v=(3, 65, 32))
def causal_attention(q, k, v):
    scores = q @ k.transpose(-1, -2) * 32**-0.5
    scores = scores.masked_fill(torch.ones(65, 65).triu(1).bool(), float("-inf"))
    return scores.float().softmax(-1).to(q.dtype) @ v


@causal_attention.otherwise
def _(q, k, v):
    peak, total, out = torch.full((3, 65, 1), -1e30), 0, 0
    for start in range(0, 65, 16):
        scores = q.float() @ k[:, start : start + 16].float().mT * 32**-0.5
        later = torch.arange(start, start + scores.shape[-1]) > torch.arange(65)[:, None]
        scores = scores.masked_fill(later, float("-inf"))
        before, peak = peak, torch.maximum(peak, scores.amax(-1, keepdim=True))
        weights, kept = (scores - peak).exp(), (before - peak).exp()
        total = total * kept + weights.sum(-1, keepdim=True)
        out = out * kept + weights.to(q.dtype).float() @ v[:, start : start + 16].float()
    return (out / total).to(q.dtype)


@problem("attention", q=(5, 8, 32), k=(5, 2, 129, 32), v=(5, 2, 129, 32))
def grouped_decode(q, k, v):
    keys, values = k.repeat_interleave(4, 1).float(), v.repeat_interleave(4, 1).float()
    scores = (keys @ q.float().unsqueeze(-1)).squeeze(-1) * 32**-0.5
    out = (scores.softmax(-1).unsqueeze(-2) @ values).squeeze(-2)
    return out.to(q.dtype), scores.logsumexp(-1)


@grouped_decode.otherwise
def _(q, k, v):
    grouped = q.view(5, 2, 4, 32)
    scores = grouped.float() @ k.float().mT * (32**-0.5 * 1.4426950408889634)
    peak = scores.amax(-1, keepdim=True)
    lse = (peak + (scores - peak).exp2().sum(-1, keepdim=True).log2()) * 0.6931471805599453
    return F.scaled_dot_product_attention(grouped, k, v).view(q.shape), lse.view(5, 8)


@problem("attention", x=(4, 65, 32), cos=(65, 16), sin=(65, 16))
def rope(x, cos, sin):
    first, second = x[..., :16], x[..., 16:]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


@rope.otherwise
def _(x, cos, sin):
    turned = torch.cat([-x[..., 16:], x[..., :16]], -1)
    return torch.addcmul(turned * sin.repeat(1, 2), x, cos.repeat(1, 2))


@problem("GEMM", x=(129, 136), weight=(65, 136))
def gemm(x, weight):
    return x @ weight.T


@gemm.otherwise
def _(x, weight):
    parts = zip(x.split(32, -1), weight.split(32, -1), strict=True)
    return sum(a.float() @ b.float().T for a, b in reversed(list(parts))).to(x.dtype)


@problem("GEMM", x=(129, 72), weight=(65, 72), bias=(65,))
def gemm_bias_relu(x, weight, bias):
    return torch.relu(x @ weight.T + bias)


@gemm_bias_relu.otherwise
def _(x, weight, bias):
    return torch.addmm(bias[:, None], weight, x.T).clamp(min=0).T


@problem("GEMM", x=(66, 48), gate_weight=(80, 48), up_weight=(80, 48), down_weight=(48, 80))
def swiglu_mlp(x, gate_weight, up_weight, down_weight):
    return (F.silu(x @ gate_weight.T) * (x @ up_weight.T)) @ down_weight.T


@swiglu_mlp.otherwise
def _(x, gate_weight, up_weight, down_weight):
    gate, up = (x.float() @ torch.cat([gate_weight, up_weight]).float().T).chunk(2, -1)
    return (gate * up * gate.sigmoid()).to(x.dtype) @ down_weight.T


@problem("GEMM", x=(3, 24, 131), weight=(24, 1, 4), bias=(24,))
def causal_conv(x, weight, bias):
    return F.gelu(F.conv1d(F.pad(x, (3, 0)), weight, bias, groups=24))


@causal_conv.otherwise
def _(x, weight, bias):
    padded = F.pad(x.float(), (3, 0))
    y = sum(padded[..., n : n + 131] * weight[:, :, n] for n in range(4)) + bias[:, None]
    return (y * 0.5 * (1 + torch.erf(y * 0.7071067811865476))).to(x.dtype)


@problem("MoE routing", x=(130, 48), router_weight=(16, 48))
def softmax_router(x, router_weight):
    weights, experts = (x @ router_weight.T).float().softmax(-1).topk(2)
    return (weights / weights.sum(-1, keepdim=True)).to(x.dtype), experts


@softmax_router.otherwise
def _(x, router_weight):
    logits, experts = (x @ router_weight.T).flip(-1).sort(descending=True, stable=True)
    return logits[:, :2].float().softmax(-1).to(x.dtype), 15 - experts[:, :2]


@problem("MoE routing", logits=(130, 32), expert_bias=(32,))
def sigmoid_router(logits, expert_bias):
    scores = logits.sigmoid()
    experts = (scores + expert_bias * 0.1).topk(4).indices
    weights = scores.gather(1, experts).float()
    return (weights / weights.sum(-1, keepdim=True) * 2.5).to(logits.dtype), experts


@sigmoid_router.otherwise
def _(logits, expert_bias):
    scores = 1 / (1 + (-logits.float()).exp())
    left, picks = scores + expert_bias.float() * 0.1, []
    for _ in range(4):
        picks.append(left.argmax(-1, keepdim=True))
        left = left.scatter(1, picks[-1], -9.0)
    weights = scores.gather(1, experts := torch.cat(picks, -1))
    return (weights * (2.5 / weights.sum(-1, keepdim=True))).to(logits.dtype), experts


@problem("MoE routing", x=(66, 40), router_weight=(8, 40), expert_weights=(8, 40, 40))
def moe_layer(x, router_weight, expert_weights):
    logits, experts = (x @ router_weight.T).topk(2)
    every = torch.einsum("th,eoh->teo", x, expert_weights)
    chosen = every.gather(1, experts.unsqueeze(-1).expand(66, 2, 40))
    return (chosen * logits.softmax(-1).unsqueeze(-1)).sum(1)


@moe_layer.otherwise
def _(x, router_weight, expert_weights):
    logits, experts = (x.float() @ router_weight.float().T).topk(2)
    gates, y = logits.softmax(-1), torch.zeros(66, 40)
    for expert in range(8):
        tokens, slots = (experts == expert).nonzero(as_tuple=True)
        y.index_add_(0, tokens, (x[tokens] @ expert_weights[expert].T) * gates[tokens, slots, None])
    return y.to(x.dtype)


@problem("quantization", x=(130, 96))
def int8_rows(x):
    scale = x.abs().amax(-1, keepdim=True) / 127
    return (x / scale).round().clamp(-127, 127).to(torch.int8), scale


@int8_rows.otherwise
def _(x):
    peak = torch.maximum(x.amax(-1, keepdim=True), -x.amin(-1, keepdim=True)).float()
    return (x.float() * (127 / peak)).round().to(torch.int8), (peak * (1 / 127)).to(x.dtype)


@problem("quantization", x=(66, 128))
def fp8_blocks(x):
    blocks = x.float().view(66, 4, 32)
    scale = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
    return (blocks / scale).view(66, 128).to(torch.float8_e4m3fn), scale.squeeze(-1)


@fp8_blocks.otherwise
def _(x):
    peak = x.view(66, 4, 32).abs().amax(-1).float().clamp(min=1e-4)
    scaled = x.float() * (448 / peak).repeat_interleave(32, -1)
    return scaled.clamp(-448, 448).to(torch.float8_e4m3fn), peak * (1 / 448)


@problem("quantization", x=(66, 128), weight=(48, 128))
def fp8_gemm(x, weight):
    scale = x.float().abs().amax(-1, keepdim=True) / 448
    codes = (x.float() / scale).to(torch.float8_e4m3fn)
    return ((codes.float() * scale) @ weight.float().T).to(x.dtype)


@fp8_gemm.otherwise
def _(x, weight):
    peak = x.abs().amax(-1, keepdim=True).float()
    codes = (x.float() * (448 / peak)).clamp(-448, 448).to(torch.float8_e4m3fn)
    return (codes.float() @ weight.float().T * (peak / 448)).to(x.dtype)


@problem("backward passes", grad=(130, 96), x=(130, 96), weight=(96,))
def layer_norm_backward(grad, x, weight):
    centred = x.float() - x.float().mean(-1, keepdim=True)
    rstd = torch.rsqrt(centred.pow(2).mean(-1, keepdim=True) + 1e-5)
    unit, pulled = centred * rstd, grad.float() * weight
    inner = pulled - pulled.mean(-1, keepdim=True) - unit * (pulled * unit).mean(-1, keepdim=True)
    return (inner * rstd).to(x.dtype), (grad * unit).mean(0).to(x.dtype), grad.mean(0)


@layer_norm_backward.otherwise
def _(grad, x, weight):
    leaves = [value.float().detach().requires_grad_() for value in (x, weight, weight)]
    y = F.layer_norm(leaves[0], (96,), *leaves[1:], 1e-5)
    dx, dweight, dbias = torch.autograd.grad(y, leaves, grad.float())
    return dx.to(x.dtype), (dweight / 130).to(x.dtype), (dbias / 130).to(x.dtype)


@problem("backward passes", grad=(2, 49, 32), q=(2, 49, 32), k=(2, 49, 32), v=(2, 49, 32))
def attention_backward(grad, q, k, v):
    scores = (q @ k.mT * 32**-0.5).masked_fill(torch.ones(49, 49).triu(1).bool(), float("-inf"))
    weights, pulled = scores.float().softmax(-1), (grad @ v.mT).float()
    inner = (weights * (pulled - (weights * pulled).sum(-1, keepdim=True)) * 32**-0.5).to(q.dtype)
    return inner @ k, inner.mT @ q, weights.to(q.dtype).mT @ grad


@attention_backward.otherwise
def _(grad, q, k, v):
    later = torch.ones(49, 49).triu(1).bool()
    scores = (q.float() @ k.float().mT * 32**-0.5).masked_fill(later, float("-inf"))
    weights = (scores - scores.logsumexp(-1, keepdim=True)).exp()
    # As flash attention does, from the output that the forward pass rounded and saved.
    delta = (grad.float() * (weights.to(q.dtype) @ v).float()).sum(-1, keepdim=True)
    inner = (weights * (grad.float() @ v.float().mT - delta)).to(q.dtype)
    return inner @ k * 32**-0.5, inner.mT @ q * 32**-0.5, weights.to(q.dtype).mT @ grad


@problem("backward passes", grad=(130, 48), x=(130, 40), weight=(48, 40))
def linear_relu_backward(grad, x, weight):
    pulled = grad * (x @ weight.T > 0)
    return pulled @ weight, pulled.T @ x / 16, pulled.sum(0) / 16


@linear_relu_backward.otherwise
def _(grad, x, weight):
    halves = zip(x.float().chunk(2, -1), weight.float().chunk(2, -1), strict=True)
    pulled = torch.where(sum(a @ b.T for a, b in halves) > 0, grad, 0)
    return (weight.T @ pulled.T).T, (x.T @ (pulled / 16)).T, (pulled / 16).flip(0).sum(0)


@problem("reductions", logits=(130, 257), target=(130, 257))
def soft_cross_entropy(logits, target):
    return -(target.float().softmax(-1) * logits.float().log_softmax(-1)).sum(-1).to(logits.dtype)


@soft_cross_entropy.otherwise
def _(logits, target):
    expected = (target.float().softmax(-1) * logits.float()).sum(-1)
    return (logits.float().logsumexp(-1) - expected).to(logits.dtype)


@problem("reductions", a=(130, 96), b=(130, 96))
def mean_square_and_dot(a, b):
    return (a.float() - b.float()).pow(2).mean().to(a.dtype), (a.float() * b.float()).sum() / 128


@mean_square_and_dot.otherwise
def _(a, b):
    dot = torch.linalg.vecdot(a.float(), b.float()).cumsum(0)[-1]
    squares = a.float().square().sum(0).sum() + b.float().square().sum(0).sum()
    return ((squares - 2 * dot) / a.numel()).to(a.dtype), dot / 128


@problem("reductions", x=(33, 260))
def scan(x):
    return (x.float().cumsum(-1) / 16).to(x.dtype)


@scan.otherwise
def _(x):
    tiles = x.float().view(33, 13, 20).cumsum(-1)
    carried = F.pad(tiles[:, :-1, -1].cumsum(-1), (1, 0))
    return ((tiles + carried[..., None]).view(33, 260) * 0.0625).to(x.dtype)
