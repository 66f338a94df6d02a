from napari_pnn.ui.docks.panel import Panel


class ClassifyPage(Panel):
    title = "Compare"

    def build(self) -> None:
        pass
