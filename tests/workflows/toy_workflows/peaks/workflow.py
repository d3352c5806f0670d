from dataclasses import dataclass

import numpy as np

from inion.analysis.option_values import number_between
from inion.analysis.options import Options, option
from inion.quality.notices import describe_part
from inion.results.description import Chart, Description, Table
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

    def compute(self, recordings, options):
        screened = recordings[""]
        count = int(np.count_nonzero(screened.signal_uv[:, screened.kept] > options.height_uv))
        return self.finish({"": describe_part(screened)}, options, [], peak_count=count)

    def describe(self, result):
        finding = f"{result.peak_count} samples are tall."
        return Description([finding], [Table(["Tall"], [[str(result.peak_count)]])], answers={"tall": finding})

    def figures(self, result, recordings):
        from inion.figures.plot import Line, Panel, one_panel

        panel = Panel(marks=[Line(0, result.peak_count, marker="o")])
        yield Chart("tall", "The count.", lambda: one_panel(panel, 2))


WORKFLOW = PeakWorkflow()
