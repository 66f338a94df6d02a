"""The life of a layer that the plugin adds, and that the user may delete at any moment."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from napari import Viewer, layers

OWN_LAYER = "napari-pnn"
"""The key in `layer.metadata` that tells the plugin's layers from the user's."""

Layer = TypeVar("Layer", bound=layers.Layer)


class OwnLayer(Generic[Layer]):
    """`layer` is in the viewer or it is None, so nobody else has to check that it is there."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self.layer: Layer | None = None
        viewer.layers.events.removed.connect(self._forget)

    def ensure(self, make: Callable[[], Layer], *, activate: bool = False) -> Layer:
        """The layer, made and added if there is none. The active layer stays so, unless asked."""
        if self.layer is None:
            selection = self._viewer.layers.selection
            active, self.layer = selection.active, make()
            self.layer.metadata[OWN_LAYER] = True
            self._viewer.add_layer(self.layer)
            if active is not None and not activate:
                selection.active = active
        return self.layer

    def remove(self) -> None:
        if self.layer is not None:
            self._viewer.layers.remove(self.layer)

    def _forget(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
