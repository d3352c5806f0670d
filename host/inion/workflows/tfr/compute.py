"""Power against a baseline, by condition, band and trial. An interval comes from leaving out each trial in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.epochs import Epochs, inside
from inion.analysis.option_values import Range
from inion.measures.bands import within
from inion.measures.morlet import morlet_power
from inion.measures.statistics import difference_half_width, mean_half_width
from inion.quality.seconds import Mask
from inion.recording.model import Floats
from inion.results.contrast import Contrast, interval_around
from inion.workflows.tfr.result import BandChange, Maps, PowerChange

# A wavelet has f / 2 cycles, so all are equally long: their envelope's SD is 80 ms, and 2 Hz in frequency.
CYCLES_PER_HZ = 0.5
WAVELET_REACH_S = 0.4
# Power so smoothed is well sampled this often. A stored map is the mean of a few such times in each column.
STEP_S = 0.05
_MOST_COLUMNS = 40
_LEAST_POWER = 1e-20


@dataclass(frozen=True, eq=False)
class Grid:
    """Where power is taken: at these frequencies, and at these samples of an epoch."""

    freqs_hz: Floats
    samples: np.ndarray
    times_s: Floats
    in_baseline: Mask
    # For each measure, its frequencies and its times.
    regions: Mapping[str, tuple[Mask, Mask]]

    @classmethod
    def of(
        cls,
        epoch_times_s: Floats,
        span_s: Range,
        freqs_hz: Floats,
        baseline_s: Range,
        regions: Mapping[str, tuple[Range, Range]],
    ) -> "Grid":
        """The times are whole steps from the marker, so that recordings at any rate have the same ones."""
        times_s = (STEP_S * np.arange(np.ceil(span_s[0] / STEP_S - 1e-6), span_s[1] / STEP_S + 1e-6)).round(6)
        samples = np.abs(epoch_times_s[:, None] - times_s).argmin(axis=0)
        masks = {
            name: (within(freqs_hz, *band_hz), inside(times_s, window_s))
            for name, (band_hz, window_s) in regions.items()
        }
        return cls(freqs_hz, samples, times_s, inside(times_s, baseline_s), masks)

    def in_columns(self, values: Floats) -> Floats:
        firsts = np.arange(0, len(self.times_s), -(-len(self.times_s) // _MOST_COLUMNS))
        return np.add.reduceat(values, firsts, axis=-1) / np.diff(firsts, append=len(self.times_s))


@dataclass(frozen=True, eq=False)
class PowerAtSites:
    """Sites are along the first axis of the maps, and along the last of the others."""

    # By condition: the map in dB, each measure's value, and its jackknife pseudo-values, which are trials × sites.
    maps_db: Mapping[str, Floats]
    values_db: Mapping[str, Mapping[str, Floats]]
    pseudo_db: Mapping[str, Mapping[str, Floats]]
    # By measure: each trial's own power, against the baseline of all the kept trials.
    trials_db: Mapping[str, Floats]


def _db(power: Floats) -> Floats:
    return 10 * np.log10(np.maximum(power, _LEAST_POWER))


def power_at_sites(epochs: Epochs, grid: Grid, rate_hz: float) -> PowerAtSites:
    kept = {name: np.flatnonzero(mask) for name in epochs.conditions if (mask := epochs.kept(name)).any()}
    all_kept, site_count = np.concatenate(list(kept.values())), len(epochs.sites)
    maps_db = {name: np.empty((site_count, len(grid.freqs_hz), len(grid.times_s))) for name in kept}
    values_db = {name: {measure: np.empty(site_count) for measure in grid.regions} for name in kept}
    pseudo_db = {
        name: {measure: np.empty((len(rows), site_count)) for measure in grid.regions} for name, rows in kept.items()
    }
    trials_db = {measure: np.empty((len(epochs.trials), site_count)) for measure in grid.regions}
    for site in range(site_count):
        power = morlet_power(
            epochs.data_uv[:, site], rate_hz, grid.freqs_hz, CYCLES_PER_HZ * grid.freqs_hz, grid.samples
        )
        baselines = power[..., grid.in_baseline].mean(axis=-1)
        of_regions = {measure: power[:, freqs][..., times] for measure, (freqs, times) in grid.regions.items()}
        for measure, (freqs, _) in grid.regions.items():
            ratios = of_regions[measure].mean(axis=-1) / np.maximum(
                baselines[all_kept][:, freqs].mean(axis=0), _LEAST_POWER
            )
            trials_db[measure][:, site] = _db(ratios).mean(axis=-1)
        for name, rows in kept.items():
            maps_db[name][site] = _db(power[rows].mean(axis=0)) - _db(baselines[rows].mean(axis=0))[:, None]
            for measure, (freqs, times) in grid.regions.items():
                value_db = values_db[name][measure][site] = maps_db[name][site][freqs][:, times].mean()
                own, own_baselines = of_regions[measure][rows], baselines[rows][:, freqs]
                without_db = _db(own.sum(axis=0) - own).mean(axis=(1, 2)) - _db(
                    own_baselines.sum(axis=0) - own_baselines
                ).mean(axis=1)
                pseudo_db[name][measure][:, site] = len(rows) * value_db - (len(rows) - 1) * without_db
    return PowerAtSites(maps_db, values_db, pseudo_db, trials_db)


def first_less_second(power: PowerAtSites) -> PowerAtSites:
    """Of two sites, their difference as one."""

    def differences(by_name: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: values[..., :1] - values[..., 1:] for name, values in by_name.items()}

    return PowerAtSites(
        {name: maps[:1] - maps[1:] for name, maps in power.maps_db.items()},
        {name: differences(values) for name, values in power.values_db.items()},
        {name: differences(values) for name, values in power.pseudo_db.items()},
        differences(power.trials_db),
    )


def as_maps(maps_db: Floats, sites: Sequence[str]) -> Maps:
    return dict(zip(sites, maps_db.round(2).tolist(), strict=True))


def condition_maps(epochs: Epochs, power: PowerAtSites, grid: Grid, sites: Sequence[str]) -> dict[str, PowerChange]:
    return {
        name: PowerChange(
            trial_count=int(epochs.kept(name).sum()),
            rejected_count=epochs.rejected_count(name),
            change_db=as_maps(grid.in_columns(power.maps_db[name]), sites) if name in power.maps_db else {},
        )
        for name in epochs.conditions
    }


def band_changes(power: PowerAtSites, sites: Sequence[str]) -> list[BandChange]:
    changes = []
    for name, by_measure in power.values_db.items():
        for measure, at_sites_db in by_measure.items():
            pseudo_db = power.pseudo_db[name][measure]
            values_db = np.append(at_sites_db.mean(), at_sites_db).round(6).tolist()
            pseudo_db = np.column_stack([pseudo_db.mean(axis=1), pseudo_db])
            halves_db = mean_half_width(pseudo_db).tolist() if len(pseudo_db) > 1 else [None] * len(values_db)
            changes += [
                BandChange(
                    condition=name,
                    channel=site,
                    measure=measure,
                    change_db=value,
                    interval_95=interval_around(value, half),
                )
                for site, value, half in zip(["", *sites], values_db, halves_db, strict=True)
            ]
    return changes


def band_contrasts(power: PowerAtSites, baseline: str) -> list[Contrast]:
    contrasts = []
    for name in [name for name in power.values_db if name != baseline and baseline in power.values_db]:
        for measure, at_sites_db in power.values_db[name].items():
            difference_db = round(float(at_sites_db.mean() - power.values_db[baseline][measure].mean()), 6)
            first, second = (power.pseudo_db[each][measure].mean(axis=1) for each in (name, baseline))
            half_db = float(difference_half_width(first, second)) if min(len(first), len(second)) > 1 else None
            interval = interval_around(difference_db, half_db)
            contrasts.append(
                Contrast(
                    condition=name, baseline=baseline, measure=measure, difference=difference_db, interval_95=interval
                )
            )
    return contrasts
