"""The differences that a query asks for: those that the analysis tested, and those that can be worked out."""

from collections.abc import Iterable, Sequence

from inion.agent.queries.figures import RATIO, Figures, Value
from inion.agent.queries.query import Query
from inion.agent.queries.sentences import Difference
from inion.results.contrast import Contrast


def named_levels(query: Query, figures: Figures) -> dict[str, list[str]]:
    """The levels that the query names, by their factor."""
    named: dict[str, list[str]] = {}
    for level in query.levels:
        named.setdefault(figures.factor_of(level), []).append(level)
    return named


def asked_factors(query: Query, figures: Figures) -> list[str]:
    """Those that are named or have two levels named. In "is it weaker in imagery?" one level is enough."""
    named = named_levels(query, figures)
    asked = [factor for factor, levels in named.items() if len(levels) > 1]
    asked += [factor for factor in query.factors if len(named.get(factor, ())) != 1]
    if not asked and query.is_compared and len(named) == 1:
        return list(named)
    return list(dict.fromkeys(asked))


def at_levels(values: Iterable[Value], named: dict[str, list[str]]) -> list[Value]:
    """The values that are at one of the named levels of each factor."""
    return [each for each in values if all(dict(each.levels).get(factor) in own for factor, own in named.items())]


def usual_factor(values: Sequence[Value], figures: Figures) -> str:
    """The factor that a difference is of when the question does not say."""
    factors = {factor for each in values for factor, _ in each.levels} - figures.between - figures.kept_apart
    return figures.main_factor if figures.main_factor in factors else min(factors, default="")


def differences(values: Sequence[Value], factor: str, query: Query, figures: Figures) -> list[Difference]:
    """Each level of the factor less its baseline, for each person."""
    levels = list(dict.fromkeys(level for each in values for name, level in each.levels if name == factor))
    if len(levels) < 2:
        return []
    baseline = [*(each.baseline for each in figures.contrasts if each.baseline in levels), *levels][0]
    named = named_levels(query, figures).get(factor, [])
    if query.against in levels:
        baseline = query.against
    elif len(named) > 1 and baseline not in named:
        baseline = named[-1]
    wanted = [name for name in named if name != baseline] or [name for name in levels if name != baseline]
    by_place = {each.place: each.value for each in values}
    found = []
    for each in values:
        level = dict(each.levels).get(factor)
        at_baseline = tuple((name, baseline if name == factor else own) for name, own in each.levels)
        before = by_place.get(each.place._replace(levels=at_baseline))
        if level in wanted and before is not None:
            others = tuple(pair for pair in each.levels if pair[0] != factor)
            found.append(Difference(each._replace(value=each.value - before, levels=others), level, baseline))
    return found


def _factors_of(contrast: Contrast, figures: Figures) -> set[str]:
    """Those whose levels it sets against each other."""
    pairs = [(contrast.condition, contrast.baseline), getattr(contrast, "of", "").split(" − ")]
    parts = [set(pair[0].split("/")) ^ set(pair[-1].split("/")) for pair in pairs]
    factors = {figures.factor_of(level) for levels in parts for level in levels}
    if getattr(contrast, "kind", "") == "correlation":
        factors.add(getattr(contrast, "factor", ""))
    return factors - {""}


def _is_at(contrast: Contrast, query: Query, figures: Figures) -> bool:
    """Whether it is of the sites that were named, and holds at each other level that was."""
    sites = [channel] if (channel := getattr(contrast, "channel", "")) else getattr(contrast, "sites", figures.sites)
    is_there = set(query.channels) in (set(), set(sites)) or (len(sites) == 1 and sites[0] in query.channels)
    texts = [contrast.condition, contrast.baseline, *getattr(contrast, "at", {}).values()]
    texts += getattr(contrast, "of", "").split(" − ")
    return is_there and set(query.levels) <= {level for text in texts for level in (text, *text.split("/"))}


def stored_contrasts(query: Query, figures: Figures, measures: Sequence[str]) -> list[Contrast]:
    """Those of the analysis's own contrasts that are what was asked for, the nearest first."""
    if query.people and figures.is_group:
        return []
    asked = set(asked_factors(query, figures))
    # One level of another factor picks a part of the data, which a main effect or an interaction is not of.
    picked = set(named_levels(query, figures)) - asked - figures.kept_apart
    found = [
        (each, factors)
        for each in figures.contrasts
        if each.measure in {name.removeprefix(RATIO) for name in measures}
        and _is_at(each, query, figures)
        and asked <= (factors := _factors_of(each, figures))
    ]
    if figures.is_group and picked:
        found = [(each, factors) for each, factors in found if factors == picked - figures.between and not asked]
    if query.is_interaction:
        return [each for each, factors in found if len(factors) > 1] or [each for each, _ in found]
    # "Does the drop differ between the groups?" is about the difference, and "is alpha higher?" about the level.
    is_of_a_change = bool(asked - set(map(figures.factor_of, figures.levels)) or asked & figures.between)
    is_of_a_change = is_of_a_change and query.is_change
    found.sort(
        key=lambda pair: (
            len(pair[1]) == 1 if is_of_a_change else len(pair[1]),
            not pair[1].isdisjoint(figures.between),
        )
    )
    return [each for each, _ in found]
