from napari_pnn.ui.docks.panel import Panel


class TeachPage(Panel):
    title = "Teach"

    def build(self) -> None:
        pass
