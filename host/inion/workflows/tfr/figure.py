from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from inion.analysis.epochs import inside
from inion.figures.scalp import LEAST_MAPPED_SITES, scalp_figure
from inion.figures.style import as_label, new_figure
from inion.figures.waves import DrawnWave, clearest_sites, sites_in_words, waves_figure
from inion.measures.bands import within
from inion.results.description import Chart, measure_label
from inion.workflows.tfr.result import Maps, TimeFrequency


def power_charts(tfr: TimeFrequency) -> Iterator[Chart]:
    maps = {name: each.change_db for name, each in tfr.conditions.items() if each.change_db}
    differences = {f"{each.condition} − {each.baseline}": each.change_db for each in tfr.differences}
    caption = "The change in power from the baseline, which lies between the dotted lines. It is the mean of all sites."
    yield Chart("tfr", caption, lambda: _maps_figure(tfr, maps | differences))

    measure = next((name for name in tfr.bands_hz if name.startswith("alpha")), next(iter(tfr.bands_hz)))
    band = within(np.array(tfr.freqs_hz), *tfr.bands_hz[measure])
    waves = [
        DrawnWave(
            name, number, {site: np.array(values)[band].mean(axis=0).tolist() for site, values in own.items()}, None
        )
        for number, (name, own) in enumerate(maps.items())
    ]
    sites = clearest_sites(waves, tfr.sites)
    caption = "The change from {:g} to {:g} Hz over time. ".format(*tfr.bands_hz[measure]) + sites_in_words(
        sites, tfr.sites
    )
    yield Chart("band", caption, lambda: waves_figure(tfr.times_s, waves, sites, "dB"))
    window = inside(np.array(tfr.times_s), tfr.windows_s[measure])
    if len(tfr.sites) >= LEAST_MAPPED_SITES and window.any():
        values_db = {site: float(np.array(course)[window].mean()) for site, course in waves[-1].mean.items()}
        title = f"{as_label(waves[-1].label)}: {measure_label(measure)}"
        yield Chart("scalp", "Every site from above, nose up.", lambda: scalp_figure(values_db, title, is_signed=True))


def _maps_figure(tfr: TimeFrequency, maps: Mapping[str, Maps]) -> Figure:
    means_db = {name: np.mean(list(by_site.values()), axis=0) for name, by_site in maps.items()}
    columns = min(len(maps), 2)
    rows = -(-len(maps) // columns)
    figure, panels = new_figure(0.8 + 1.9 * rows, rows, columns, sharex=True, sharey=True)
    scale = CenteredNorm(0, max(float(np.percentile(np.abs(list(means_db.values())), 99.5)), 0.1))
    images = []
    for axes, (name, mean_db) in zip(panels, means_db.items(), strict=False):
        images.append(axes.pcolormesh(tfr.times_s, tfr.freqs_hz, mean_db, cmap="RdBu_r", norm=scale, rasterized=True))
        axes.set_title(name[:40] if name.isprintable() else as_label(name), fontsize=9)
        axes.axvline(0, color="black", linewidth=0.6)
        for time_s in tfr.baseline_span_s:
            axes.axvline(time_s, color="black", linewidth=0.6, linestyle=":")
    for axes in panels[len(maps) :]:
        axes.set_visible(False)
    figure.supxlabel("s from the marker", fontsize=10)
    figure.supylabel("Frequency (Hz)", fontsize=10)
    figure.colorbar(images[0], ax=panels, label="dB", pad=0.02, shrink=min(1, 2 / rows))
    return figure
