"""Count dendritic spines and compare perineuronal nets in napari.

The public API is listed in `__init__.pyi`. Each name is imported when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
