"""Why a result cannot answer a query, and what to analyse so that it can. Nothing else is given in its place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inion.agent.queries.figures import COLUMN, Figures, band_of
from inion.agent.queries.query import Query
from inion.agent.queries.sentences import title
from inion.agent.queries.vocabulary import BANDS, KINDS, TALLIES
from inion.plural import listed
from inion.study.group import GroupResult

MOST_SENTENCES, MOST_LISTED = 8, 30
_USUAL_EDGES_HZ = {"mu": (8.0, 12.0), "delta": (1.0, 4.0), "gamma": (30.0, 45.0)}


@dataclass(frozen=True)
class Finding:
    """`workflow` and `changes` say what would compute a figure that is missing."""

    sentences: Sequence[str]
    workflow: str = ""
    changes: dict[str, list[Any]] = field(default_factory=dict)


def measures_of(kind: str, figures: Figures) -> list[str]:
    if kind in KINDS:
        return figures.measures_like(KINDS[kind].measures)
    return [name for name in figures.measures if kind == band_of(name) or name == COLUMN + kind]


def held_measures(figures: Figures) -> str:
    """What the result measured, in words."""
    tallies = {name for kind in (*TALLIES, "share") for name in measures_of(kind, figures)}
    own = [title(name) for name in figures.measures if name not in tallies and "harmonic" not in name]
    return listed(own[:MOST_SENTENCES]) or "only the signal's quality"


def _missing_kind(kind: str, figures: Figures) -> Finding:
    said = [f"This {figures.workflow} result has no figure for {kind}. It holds {held_measures(figures)}."]
    of_bands = {"conditions": "conditions", "compare": "conditions", "tfr": "tfr", "erp": "tfr"}
    workflow = KINDS[kind].workflow if kind in KINDS else of_bands.get(figures.workflow, "psd")
    if kind in _USUAL_EDGES_HZ and (kind == "mu" or workflow == "tfr"):
        return Finding(said, workflow, {"band": [(kind, _USUAL_EDGES_HZ[kind])]})
    if workflow != figures.workflow:
        return Finding(said, workflow)
    if figures.is_group:
        return Finding([*said, "A person's own result may have it."])
    filtered = [each.finding for each in getattr(figures.whole, "notices", ()) if each.code == "filtered_away"]
    why = filtered if kind in BANDS else []
    return Finding([*said, *(why or ["The analysis looked for it, and could not measure it in this signal."])])


def _missing_people(query: Query, figures: Figures) -> Finding | None:
    if query.strangers:
        return Finding(
            [f"This result has no person {query.strangers[0]}. It has {listed(figures.people[:MOST_LISTED])}."]
        )
    if not isinstance(group := figures.whole, GroupResult):
        is_of_others = query.over == "person"
        said = ["This result is of one person. Analyse the whole folder for everybody's figures."]
        return Finding(said) if is_of_others else None
    if (absent := set(query.people) - set(group.people)) and not set(query.kinds) & {*TALLIES, *figures.columns}:
        reasons = dict.fromkeys(each.reason for each in group.left_out if each.person in absent)
        return Finding([f"The group's result has no figure for {listed(sorted(absent))}.", *reasons])
    return None


def _missing_channels(query: Query, figures: Figures) -> Finding | None:
    is_of_checks = set(query.kinds) & {"faults", "neighbours"}
    held = figures.channels if is_of_checks or figures.is_group else [*figures.sites, *figures.channels[-1:]]
    if not (absent := [name for name in query.channels if name not in held]):
        return None
    recorded = getattr(getattr(figures.whole, "recording", None), "channels", absent)
    if not set(absent) <= set(recorded):
        return Finding([f"This recording has no channel {listed(absent)}. It has {listed(recorded[:MOST_LISTED])}."])
    said = f"This result has no figure for {listed(absent)}. Its sites are {listed(figures.sites) or 'pooled'}."
    return Finding([said], figures.workflow, {"sites": list(query.channels)})


def why_missing(query: Query, figures: Figures) -> Finding | None:
    """None if the result has all that the query names."""
    if query.other_quantity:
        return Finding([f"This result does not hold “{query.other_quantity}”, and Inion does not compute it."])
    if finding := _missing_people(query, figures):
        return finding
    if query.hertz and query.hertz[1] and "total" not in query.kinds:
        low, high = query.hertz
        said = [f"This result has no figure for {low:g} to {high:g} Hz as such. It is measured in named bands."]
        band = (f"from_{low:g}_to_{high:g}".replace(".", "_"), (low, high))
        return Finding(said, figures.workflow if figures.workflow in ("conditions", "tfr") else "psd", {"band": [band]})
    for kind in query.kinds:
        # In "the amplitude of alpha", the band says what is meant.
        is_loose = kind == "amplitude" and len(query.kinds) > 1
        if not measures_of(kind, figures) and not is_loose and (kind, figures.workflow) != ("load", "load"):
            return _missing_kind(kind, figures)
    return _missing_channels(query, figures)
