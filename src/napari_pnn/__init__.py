"""Count dendritic spines and compare perineuronal nets in napari.

The public API is listed in `__init__.pyi`. Each name is imported when it is first used.
"""

import os
import sys

import lazy_loader

if sys.platform == "win32":
    # torch and numba need MSVCP140.dll, which a clean Windows lacks. msvc-runtime puts it here.
    os.add_dll_directory(sys.prefix)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
