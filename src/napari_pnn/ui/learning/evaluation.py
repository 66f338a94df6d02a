"""The window with a model's figures and its precision-recall curve."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QVBoxLayout, QWidget

from napari_pnn.ui.learning.line_plot import LinePlot
from napari_pnn.ui.shell.panel import text
from napari_pnn.workflows.learning.evaluate import Evaluation


class EvaluationDialog(QDialog):
    """It does not block, so that two models can be seen side by side."""

    def __init__(self, evaluation: Evaluation, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Evaluation")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(420)
        column = QVBoxLayout(self)
        self.summary = text(evaluation.summary.replace("\n", "\n\n"))
        self.summary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        column.addWidget(self.summary)
        if figures := evaluation.figures:
            curve, plot = evaluation.curve, LinePlot("recall", "precision")
            plot.plot(curve.recall, curve.precision, dot=(figures.recall, figures.precision))
            plot.setMinimumHeight(260)
            column.addWidget(plot, stretch=1)
            column.addWidget(text("The ring marks the threshold."))
        column.addWidget(
            text("On the image, squares are false negatives and triangles false positives.")
        )
