"""The two decoders, their training, and the gradient attack on them. The only module that imports torch.

A net takes events × channels × samples in µV, so that an attack's budget is in µV at the electrodes.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

Events = NDArray[np.float32]
Labels = NDArray[np.int64]
Net = nn.Module

_BATCH = 32
_ATTACK_BATCH = 64
# The attack stops pushing a decoder once the wrong class leads by this much, and spends the rest on the other.
_ENOUGH_MARGIN = 1.0


class _Scale(nn.Module):
    """Removes each channel's mean, and divides by the training set's spread."""

    def __init__(self, spread_uv: float) -> None:
        super().__init__()
        self.spread_uv = spread_uv

    def forward(self, data_uv: Tensor) -> Tensor:
        return (data_uv - data_uv.mean(dim=-1, keepdim=True)) / self.spread_uv


def _compact(channels: int, samples: int, width: int) -> nn.Sequential:
    """Ours, standing for the paper's TinyEEGNet: spatial filters, a temporal filter on each, and a linear read-out."""
    return nn.Sequential(
        nn.Conv1d(channels, width, 1, bias=False),
        nn.Conv1d(width, width, 17, stride=2, padding=8, groups=width, bias=False),
        nn.BatchNorm1d(width),
        nn.ELU(),
        nn.AvgPool1d(16),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(width * (samples // 32), 2),
    )


class _EEGNet(nn.Module):
    """EEGNet-8,2 in its fourth version (Lawhern et al. 2018), with a temporal kernel of half a second at 160 Hz."""

    def __init__(self, channels: int, samples: int) -> None:
        super().__init__()

        def normalise(maps: int) -> nn.Module:
            return nn.BatchNorm2d(maps, eps=1e-3)

        self.spatial = nn.Conv2d(8, 16, (channels, 1), groups=8, bias=False)
        self.read_out = nn.Linear(16 * (samples // 32), 2)
        self.layers = nn.Sequential(
            *(nn.ZeroPad2d((39, 40, 0, 0)), nn.Conv2d(1, 8, (1, 80), bias=False), normalise(8)),
            *(self.spatial, normalise(16), nn.ELU(), nn.AvgPool2d((1, 4)), nn.Dropout(0.25)),
            *(nn.ZeroPad2d((7, 8, 0, 0)), nn.Conv2d(16, 16, (1, 16), groups=16, bias=False)),
            *(nn.Conv2d(16, 16, 1, bias=False), normalise(16), nn.ELU(), nn.AvgPool2d((1, 8)), nn.Dropout(0.25)),
            *(nn.Flatten(), self.read_out),
        )

    def forward(self, data: Tensor) -> Tensor:
        return self.layers(data[:, None])

    @torch.no_grad()
    def constrain(self) -> None:
        self.spatial.weight.renorm_(2, 0, 1.0)
        self.read_out.weight.renorm_(2, 0, 0.25)


def use_one_thread() -> None:
    """Sums then come in one order, so a run repeats exactly. Nets this small gain little from more."""
    torch.set_num_threads(1)


def train(name: str, data_uv: Events, labels: Labels, steps: int, seed: int) -> Net:
    """`name` is "eegnet", or "compact-" and a width."""
    torch.manual_seed(seed)
    _, channels, samples = data_uv.shape
    body = _EEGNet(channels, samples) if name == "eegnet" else _compact(channels, samples, int(name.split("-")[1]))
    net = nn.Sequential(_Scale(float(np.median(data_uv.std(axis=-1))) or 1.0), body)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    data, truth = torch.from_numpy(data_uv), torch.from_numpy(labels)
    for _ in range(steps):
        batch = torch.randperm(len(data))[:_BATCH]
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(data[batch]), truth[batch]).backward()
        optimiser.step()
        schedule.step()
        if isinstance(body, _EEGNet):
            body.constrain()
    return net.eval().requires_grad_(False)


def parameter_count(net: Net) -> int:
    return sum(parameter.numel() for parameter in net.parameters())


def _lead(net: Net, data_uv: Tensor) -> Tensor:
    logits = net(data_uv)
    return logits[:, 1] - logits[:, 0]


def leads(net: Net, data_uv: Events) -> list[float]:
    """By how much the second action's logit leads the first's."""
    return [lead for part in torch.from_numpy(data_uv).split(_ATTACK_BATCH) for lead in _lead(net, part).tolist()]


def perturb(nets: Sequence[Net], data_uv: Events, targets: Labels, budget_uv: float, steps: int) -> Events:
    """Projected gradient descent towards `targets` on all the nets at once. No sample moves by more than the budget."""
    attacked = data_uv.copy()
    for start in range(0, len(data_uv), _ATTACK_BATCH):
        part = slice(start, start + _ATTACK_BATCH)
        clean, signs = torch.from_numpy(data_uv[part]), torch.from_numpy(2.0 * targets[part] - 1).float()
        change, active = torch.zeros_like(clean), torch.arange(len(clean))
        for _ in range(steps):
            trial = (clean + change)[active].requires_grad_()
            shortfalls = sum((_ENOUGH_MARGIN - signs[active] * _lead(net, trial)).relu() for net in nets)
            assert isinstance(shortfalls, Tensor)
            (gradient,) = torch.autograd.grad(shortfalls.sum(), trial)
            # The usual step: the budget's edge can be reached, and left again, within the steps.
            change[active] = (change[active] - 2.5 * budget_uv / steps * gradient.sign()).clamp(-budget_uv, budget_uv)
            if not len(active := active[shortfalls.detach() > 0]):
                break
        attacked[part] = (clean + change).numpy()
    return attacked
