from dataclasses import dataclass

import numpy as np

from inion.analysis.option_values import number_between
from inion.analysis.options import Options, option
from inion.results.description import Chart, Description, Table
from inion.results.measured import Measured
from inion.results.model import MeasureRow, QualityResult
from inion.workflows.workflow import Workflow


@dataclass(frozen=True)
class PeakOptions(Options):
    height_uv: float = option(10.0, "Count samples above this.", number_between(1, 100, "A height", "µV"))


class PeakResult(QualityResult):
    peak_count: int

    def headline(self):
        return super().headline() | {"peak_count": self.peak_count}

    def measures(self):
        return [MeasureRow("peak_count", self.peak_count)]


class PeakWorkflow(Workflow):
    name = "peaks"
    title = "Tall samples"
    summary = "How many clean samples are tall."
    options = PeakOptions
    result = PeakResult

    def measure(self, signals, options):
        (signal,) = signals
        return Measured({"peak_count": int(np.count_nonzero(signal.data_uv[:, signal.kept] > options.height_uv))})

    def describe(self, result):
        finding = f"{result.peak_count} samples are tall."
        return Description([finding], [Table(["Tall"], [[str(result.peak_count)]])], answers={"tall": finding})

    def figures(self, result, signals):
        from inion.figures.style import new_figure

        def draw():
            figure, (axes,) = new_figure(2)
            axes.plot(0, result.peak_count, "o")
            return figure

        yield Chart("tall", "The count.", draw)


WORKFLOW = PeakWorkflow()
