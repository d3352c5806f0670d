from collections.abc import Iterator

import numpy as np

from inion.figures.scalp import LEAST_MAPPED_SITES, scalp_figure
from inion.figures.waves import DrawnWave, clearest_sites, sites_in_words, waves_figure
from inion.results.description import Chart
from inion.workflows.erp.result import Evoked


def evoked_charts(erp: Evoked) -> Iterator[Chart]:
    averages = [
        DrawnWave(
            f"{name} ({average.people or average.trial_count})", number, average.mean_uv, average.half_width_95_uv
        )
        for number, (name, average) in enumerate(erp.conditions.items())
        if average.trial_count
    ]
    differences = [
        DrawnWave(
            f"{difference.condition} − {difference.baseline}",
            number,
            difference.mean_uv,
            difference.half_width_95_uv,
            [(span.channel, span.start_s, span.end_s) for span in difference.significant_spans],
        )
        for number, difference in enumerate(erp.differences, 1)
    ]
    sites = clearest_sites(differences or averages, erp.sites)
    which = sites_in_words(sites, erp.sites)
    caption = f"Each condition's average, with its 95% interval. {which}"
    yield Chart("erp", caption, lambda: waves_figure(erp.times_s, averages, sites, "µV"))
    caption = f"Differences, with their 95% intervals. Bars mark where one is significant. {which}"
    yield Chart("differences", caption, lambda: waves_figure(erp.times_s, differences, sites, "µV"))
    if len(erp.sites) >= LEAST_MAPPED_SITES:
        wave = (differences or averages)[0]
        at = int(np.std(list(wave.mean.values()), axis=0).argmax())
        title = f"{wave.label} at {1000 * erp.times_s[at]:.0f} ms (µV)"
        values_uv = {site: mean_uv[at] for site, mean_uv in wave.mean.items()}
        caption = "Every site from above, nose up, at the time when the sites differ the most."
        yield Chart("scalp", caption, lambda: scalp_figure(values_uv, title, is_signed=True))
