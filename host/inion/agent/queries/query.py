"""What a question asks of a result: which measure or topic, of whom, where and when, and in what order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inion.agent.queries.vocabulary import BANDS

if TYPE_CHECKING:
    from inion.agent.queries.figures import Figures


@dataclass(frozen=True)
class Query:
    # Bands, columns of the events, or keys of the vocabulary's KINDS.
    kinds: tuple[str, ...] = ()
    # What the result says in sentences, by the keys of the pack's [topics].
    topics: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    # Conditions, sessions, groups or any other level of a factor, and factors by their own names.
    levels: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    # A moment has no end.
    time_s: tuple[float, float | None] | None = None
    hertz: tuple[float, float | None] | None = None
    # -1 is all of them.
    harmonic: int = 0
    # What to list or rank: a key of the vocabulary's OVER.
    over: str = ""
    # Who came first in its answer, and is meant by a later "their".
    leader: str = ""
    # largest, smallest, highest or lowest, and how many of those.
    extreme: str = ""
    count: int = 0
    # Only those above (1) or below (-1) a number, and whether that is in percent.
    bound: tuple[int, float, bool] | None = None
    # The level that another is set against, as rest is in "more than at rest", where the words say which.
    against: str = ""
    # fall, rise or opposite
    direction: str = ""
    # median or spread, across people
    statistic: str = ""
    # Whether it speaks of any difference, of a change such as a drop, and of a comparison such as "weaker".
    is_difference: bool = False
    is_change: bool = False
    is_compared: bool = False
    is_interaction: bool = False
    # Whether a change is itself compared, as in "is the drop bigger after training?"
    is_of_two_changes: bool = False
    is_tested: bool = False
    is_of_rejections: bool = False
    # What was named and no result holds, and people whom this one lacks.
    other_quantity: str = ""
    strangers: tuple[str, ...] = ()
    unused: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return replace(self, unused=(), is_of_rejections=False) == Query()


def after(last: Query, query: Query, figures: Figures, is_of_the_group: bool, goes_on: bool) -> Query:
    """A question that names a subject of its own keeps the last one's people and places only if it `goes_on`."""
    has_a_subject = bool(query.kinds or query.topics or query.other_quantity or query.over == "measure")
    if query.unused and not has_a_subject and replace(query, over="").is_empty and not goes_on:
        return query
    if not has_a_subject:
        is_of_figures = last.kinds and (query.is_difference or query.time_s or query.hertz)
        query = replace(query, kinds=last.kinds, topics=() if is_of_figures else last.topics)
        query = replace(query, is_of_rejections=query.is_of_rejections or last.is_of_rejections)
    elif goes_on and "share" in last.kinds and set(query.kinds) <= set(BANDS) and query.kinds:
        query = replace(query, kinds=("share", *query.kinds))
    elif query.kinds == ("share",):
        query = replace(query, kinds=("share", *(kind for kind in last.kinds if kind in BANDS)))
    is_timed = query.kinds == last.kinds or {"latency", "amplitude"} & set(query.kinds)
    query = replace(query, time_s=query.time_s or (last.time_s if is_timed and query.over != "time" else None))
    if has_a_subject and not goes_on:
        return query
    is_narrowed = {
        "person": query.people or is_of_the_group or query.is_tested,
        "channel": query.channels,
        "measure": has_a_subject,
        "condition": query.levels or query.hertz,
        "time": query.time_s,
    }
    keeps_order = not is_narrowed.get(last.over) and query.over in ("", last.over) and not query.statistic
    keeps_people = not is_of_the_group and query.over != "person" and not query.strangers
    is_one_level = len(query.levels) == 1 and not query.is_difference and len(last.levels) == 1
    # A level takes the place of those of its own factor.
    changed = {*query.factors, *map(figures.factor_of, query.levels)}
    kept_levels = [level for level in last.levels if figures.factor_of(level) not in changed]
    return replace(
        query,
        people=query.people or (last.people if keeps_people else ()),
        levels=() if query.over == "condition" else (*query.levels, *kept_levels),
        factors=query.factors or (() if query.levels else last.factors),
        channels=query.channels or (last.channels if query.over != "channel" else ()),
        hertz=query.hertz
        or (last.hertz if query.kinds in (last.kinds, ("snr",)) and query.over != "condition" else None),
        over=query.over or (last.over if keeps_order else ""),
        extreme=query.extreme or (last.extreme if keeps_order and not query.over else ""),
        bound=query.bound or (last.bound if keeps_order and not query.extreme else None),
        against=query.against or ("" if query.levels else last.against),
        is_of_two_changes=query.is_of_two_changes or (last.is_of_two_changes and not query.levels),
        count=query.count or (last.count if keeps_order else 0),
        direction=query.direction or (last.direction if keeps_order else ""),
        is_difference=query.is_difference or (last.is_difference and not is_one_level),
        is_change=query.is_change or last.is_change,
        is_compared=query.is_compared or (last.is_compared and not is_one_level),
        is_interaction=query.is_interaction or (last.is_interaction and not query.levels and not query.factors),
    )
