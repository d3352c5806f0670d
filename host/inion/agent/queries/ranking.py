"""People, channels, bands or conditions in order of a value, or of a difference."""

import re
from collections.abc import Sequence
from statistics import fmean

from inion.agent.queries.figures import Figures, Value, combined
from inion.agent.queries.missing import MOST_LISTED
from inion.agent.queries.query import Query
from inion.agent.queries.sentences import (
    Difference,
    amount,
    as_bounded,
    change,
    levels_in_words,
    sentence,
    subject,
    title,
)

_MOST_LISTS = 4


def over_people(items: Sequence[Difference]) -> dict[Difference, list[float]]:
    """Everybody's numbers, under their mean or their sum. An item with no `condition` is a plain value."""
    groups: dict[Difference, list[float]] = {}
    for item in items:
        groups.setdefault(item._replace(value=item.value.place._replace(person="")), []).append(item.value.value)
    return {
        key._replace(value=key.value._replace(value=combined(key.value.measure, numbers))): numbers
        for key, numbers in groups.items()
    }


def ranking(items: Sequence[Difference], query: Query, figures: Figures) -> list[str]:
    """A list for each thing that is ranked."""
    is_by_measure = len({each.value.measure for each in items}) > 1 and len({each.value.levels for each in items}) == 1
    part = query.over if query.over != "condition" else "measure" if is_by_measure else "levels"
    if part != "person" and not query.people and figures.is_group:
        items = list(over_people(items))
    lists: dict[Difference, list[Value]] = {}
    for item in items:
        blank = () if part == "levels" else ""
        lists.setdefault(item._replace(value=item.value._replace(value=0, **{part: blank})), []).append(item.value)
    return [_list(key, values, part, query, figures) for key, values in list(lists.items())[:_MOST_LISTS]]


def _what(key: Difference, measure: str, part: str, figures: Figures) -> str:
    if part == "measure":
        what = (
            f"each measure{f' at {key.value.channel}' if key.value.channel else ''}{levels_in_words(key.value.levels)}"
        )
    else:
        what = subject(key.value._replace(measure=measure), () if part == "channel" else figures.sites)
    what += f", {key.condition} against {key.baseline}" if key.condition else ""
    return what + (f", for {key.value.person}" if key.value.person else "")


def _list(key: Difference, values: list[Value], part: str, query: Query, figures: Figures) -> str:
    is_signed = bool(key.condition) or bool(re.search("_change_db|amplitude_uv", values[0].measure))
    usual = 1 if fmean(each.value for each in values) > 0 else -1
    sign = {"fall": -1, "rise": 1, "opposite": -usual}.get(query.direction, 0) if is_signed else 0
    kept = [each for each in values if each.value * sign > 0] if sign else values
    if query.bound:
        side, limit, is_percent = query.bound
        sizes = [as_bounded(each.measure, each.value, bool(key.condition), limit, is_percent) for each in kept]
        # A fall of more than so much is about its size.
        sizes, limit = ([abs(size) for size in sizes], abs(limit)) if sign else (sizes, limit)
        kept = [each for each, size in zip(kept, sizes, strict=True) if side * (size - limit) > 0]
    by_size = is_signed and (bool(sign) or query.extreme in ("largest", "smallest"))
    is_rising = query.extreme in ("smallest", "lowest")
    kept = sorted(kept, key=lambda each: abs(each.value) if by_size else each.value, reverse=not is_rising)
    most = query.count or (3 if query.extreme and part == "person" else MOST_LISTED)

    def entry(value: Value) -> str:
        name = {"measure": title(value.measure), "levels": ", ".join(level for _, level in value.levels)}
        size = change(value.measure, value.value) if key.condition else amount(value.measure, value.value)
        return f"{name.get(part) or getattr(value, part)}, {size}"

    what = _what(key, values[0].measure, part, figures)
    moving = {-1: "fall", 1: "rise"}.get(sign, "change" if by_size else "")
    test = f"show a {moving}" if sign or not query.bound else "are"
    if query.bound:
        test += f" {'above' if query.bound[0] > 0 else 'below'} {query.bound[1]:g}{'%' if query.bound[2] else ''}"
    if not kept:
        return sentence(f"none of {len(values)} {test} in {what}")
    order = f"{'smallest' if is_rising else 'largest'} {moving}" if moving else "lowest" if is_rising else "highest"
    share = f"{len(kept)} of {len(values)} {test}. " if sign or query.bound else ""
    return f"{share}For {what}, from the {order}: {'; '.join(map(entry, kept[:most]))}."
