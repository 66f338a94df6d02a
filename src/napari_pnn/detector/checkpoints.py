"""The state of a training run on disk, so that it can go on after being stopped."""

from collections import defaultdict
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.optim import Optimizer


def save_checkpoint(
    path: Path, run: str, step: int, network: nn.Module, optimiser: Optimizer
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": value for name, value in state.items()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    safetensors.torch.save_file(tensors, partial, {"run": run, "step": str(step)})
    partial.replace(path)


def resume(path: Path, run: str, network: nn.Module, optimiser: Optimizer) -> int:
    """Restore the state and return its step; or 0, if the file holds no checkpoint of this run."""
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata() or {}
    except (OSError, SafetensorError):
        return 0
    if notes.get("run") != run:
        return 0
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in safetensors.torch.load(path.read_bytes()).items():
        owner, name = key.split("/")
        groups[owner][name] = value
    network.load_state_dict(groups.pop("network"))
    state = {int(number): values for number, values in groups.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(notes["step"])
