"""A labelled image, as training and evaluation take it."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_pnn.detector.slabs import Stack, read_slabs, resize, working_grid


def _no_points() -> np.ndarray:
    return np.empty((0, 3))


@dataclass(frozen=True)
class LabelledImage:
    """Points are (n, 3) rows of (z, y, x) in pixels. What is unlabelled is unknown."""

    stack: Stack
    pixel_um: float
    z_um: float | None
    positives: np.ndarray
    negatives: np.ndarray = field(default_factory=_no_points)
    """Look-alikes that somebody rejected."""
    doubtful: np.ndarray = field(default_factory=_no_points)
    """Neither right nor wrong to find, even where labels are complete."""
    complete: np.ndarray | bool = False
    """Where every target is labelled: everywhere, nowhere, or a (Y, X) or (Z, Y, X) mask."""
    weight: float = 1.0
    """How often training draws on this image, against the others."""
    unknown_weight: float = 0.0
    """How much unlabelled look-alikes count as background where labels are not complete."""
    shafts: np.ndarray | None = None
    """(m, 4) points along the centrelines, with the radius in µm; NaN for an unknown one."""
    shafts_complete: np.ndarray | bool = False
    """Where every shaft is labelled."""

    def complete_mask(self) -> np.ndarray:
        return np.broadcast_to(self.complete, self.stack.shape)

    def at_working_scale(self, working_um: float) -> "LabelledImage":
        """The same image and labels on a network's grid of slabs. Doing it twice does no harm."""
        grid = working_grid(self.stack.shape, self.pixel_um, self.z_um, working_um)

        def regridded(mask: np.ndarray | bool) -> np.ndarray | bool:
            if not isinstance(mask, np.ndarray):
                return mask
            planes = np.broadcast_to(mask, self.stack.shape)[:: grid.step[0]]
            return np.stack([resize(np.float32(1) * p, grid.shape[1:]) > 0.5 for p in planes])

        shafts = self.shafts
        if shafts is not None:
            shafts = np.column_stack([grid.from_stack(shafts[:, :3]), shafts[:, 3]])
        return replace(
            self,
            stack=np.stack(list(read_slabs(self.stack, grid))),
            pixel_um=working_um,
            z_um=grid.slab_um,
            positives=grid.from_stack(self.positives),
            negatives=grid.from_stack(self.negatives),
            doubtful=grid.from_stack(self.doubtful),
            complete=regridded(self.complete),
            shafts=shafts,
            shafts_complete=regridded(self.shafts_complete),
        )
