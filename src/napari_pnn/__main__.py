import sys

from napari_pnn.cli import main

sys.exit(main())
