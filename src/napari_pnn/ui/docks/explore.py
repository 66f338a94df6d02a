from napari_pnn.ui.docks.panel import Panel


class ExplorePage(Panel):
    title = "Explore"

    def build(self) -> None:
        pass
