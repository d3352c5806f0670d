"""How often a study's intervals cover the truth, and its permutation tests find an effect that is not there.

    python benchmarks/group_coverage.py [REPEATS]

Each synthetic study has groups of 8 and 19 people, the smaller with twice the spread, and two conditions in two
sessions. One session in seven is missing. People differ in their level and in their effects, whose means are zero. The
values and waveforms are drawn directly, and go through the study's own design and statistics.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from inion.results.across_people import ConditionWaves, Waves
from inion.results.model import MeasureRow
from inion.results.trials import KnownTiming
from inion.study.contrasts import Group, contrasts_and_means, peoples_waves
from inion.study.digest import Digest
from inion.study.factors import BetweenFactor, Factors
from inion.study.long_table import CellResult, Leveller
from inion.workflows.erp.grand_average import grand_average
from inion.workflows.erp.result import Evoked

GROUPS = {f"p{number:02}": "few" if number < 8 else "many" for number in range(27)}
SITES, TIMES_S = ["O1", "Oz", "O2"], np.arange(40) / 50
SETTINGS = Evoked(
    times_s=[],
    conditions={},
    differences=[],
    amplitudes=[],
    sites=SITES,
    filter_hz=(1, 20),
    most_peak_to_peak_uv=100,
    marker_timing=KnownTiming(delay_s=None, jitter_s=None, from_trigger=True),
)


def cells(random: np.random.Generator) -> Iterator[CellResult]:
    def wave() -> np.ndarray:
        shared, own = random.normal(size=len(TIMES_S)), random.normal(size=(len(SITES), len(TIMES_S)))
        return gaussian_filter1d(shared + own, 2, axis=-1)

    for person, group in GROUPS.items():
        spread = 2 if group == "few" else 1
        level, effect = 3 * wave(), wave()
        for session in ("pre", "post"):
            if random.random() < 1 / 7:
                continue
            values = {name: spread * (level + sign * effect + wave()) for name, sign in (("a", 1), ("b", -1))}
            rows = [
                MeasureRow("uv", own[at, 20], site, name)
                for name, own in values.items()
                for at, site in enumerate(SITES)
            ]
            waves = Waves(SITES, TIMES_S, {name: ConditionWaves(own, 30, 0) for name, own in values.items()}, SETTINGS)
            digest = Digest("good", "", False, 1, 1, True, {}, {}, rows, {}, {}, waves, [], frozenset(), [], [], [], [])
            yield CellResult(person, person, {"session": session}, digest)


def shares(repeats: int, seed: int = 0) -> dict[str, float]:
    random, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(repeats):
        results = list(cells(random))
        scores = BetweenFactor("score", {}, {person: random.normal() for person in GROUPS})
        factors = Factors({}, ("session",), (), (BetweenFactor("group", GROUPS, {}), scores), {}, ())
        group = Group(results, SITES, factors, Leveller(results), [], False, True)
        contrasts, _ = contrasts_and_means(group)
        for contrast in contrasts:
            if interval := contrast.interval_95:
                kind = (
                    f"{contrast.kind}, with groups"
                    if contrast.kind == "interaction" and contrast.groups
                    else contrast.kind
                )
                found[f"covered: {kind}"].append(interval[0] <= 0 <= interval[1])
        found["any contrast significant after Holm"].append(any((each.p_holm or 1) <= 0.05 for each in contrasts))
        waves = peoples_waves(group)
        assert waves is not None
        for contrast, difference in zip(waves.contrasts, grand_average(waves).differences, strict=True):
            kind = "between groups" if len(contrast.samples) == 2 else "within people"
            assert difference.half_width_95_uv
            found[f"covered: a point of a wave {kind}"].append(
                abs(difference.mean_uv["O1"][9]) <= difference.half_width_95_uv["O1"][9]
            )
            found[f"significant: a wave {kind}"].append(difference.significant)
    return {name: float(np.mean(outcomes)) for name, outcomes in sorted(found.items())}


if __name__ == "__main__":
    for name, share in shares(int(sys.argv[1]) if sys.argv[1:] else 1000).items():
        print(f"{name:48}{share:.1%}")
