"""What a question asks of a result: which measure, of whom, where and when, and whether the most or the least."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inion.agent.summary import SITE
from inion.agent.words import Words, any_of, is_filler, name_among

if TYPE_CHECKING:
    from inion.agent.queries.figures import Figures

BANDS = ("delta", "theta", "alpha", "beta", "gamma")
# Words for what is measured, and its kind. Those that hold a band's name come before the bands.
_KINDS = {
    "frequency": r"iafs?|(?:individual |peak )*alpha (?:peak(?: frequency)?|frequenc\w+)|peak frequenc\w+",
    "offset": r"(?:aperiodic |1/f )offsets?|offsets?",
    "exponent": r"(?:(?:aperiodic|1/f|spectral) )?(?:exponents?|slopes?)|aperiodic|1/f",
    "asymmetry": r"(?:alpha )?asymmetry",
    "accuracy": r"(?:decoding |detection )?accura\w+|decoded",
    "snr": r"snrs?|signal.to.noise(?: ratio)?",
    "latency": r"(?:peak )?latenc\w+|when(?= (?:does|did|is|was) .*peak)",
    "amplitude": r"(?:mean )?amplitudes?|p[13]00s?|p3b|n[124]\d0|p200|voltage",
}
# The seconds in which each of these is usually sought.
_COMPONENTS = {"p100": (0.08, 0.13), "n100": (0.08, 0.13), "n170": (0.13, 0.2), "p300": (0.3, 0.5), "p3b": (0.3, 0.5)}
_COMPONENTS |= {"p200": (0.15, 0.25), "n200": (0.2, 0.3), "n400": (0.3, 0.5)}
OTHER_QUANTITIES = (
    r"\b(?:relative (?:\w+ )?power|relative (?=delta|theta|alpha|beta|gamma)|(?:theta|alpha)(?:/|.to."
    r"| over )(?:beta|theta|alpha)"
    r"|variance|variability|standard (?:deviation|error)|median|coherence|connectivity|entropy|phase|bayes\w*|sigma"
    r"|(?:reaction|response) times?|heart rate|information transfer)\b"
)
_FALL = r"drop(?:s|ped)?|decreas\w+|f[ae]lls?|reduc\w+|declin\w+|suppress\w+|(?:go(?:es)?|went) down|desynchroni\w+|erd"
_RISE = r"increas\w+|r[io]ses?|gain\w*|(?:go(?:es)?|went) up|boost\w*|rebound"
_LARGEST = r"biggest|largest|strongest|greatest|most|top|clearest"
_SMALLEST = r"smallest|weakest|least"
_HIGHEST, _LOWEST = r"highest|best|max(?:imum)?|fastest", r"lowest|worst|min(?:imum)?|slowest|bottom"
_COMPARED = r"higher|lower|more|less|bigger|larger|smaller|stronger|weaker|greater|differ\w*|ratio"
_TESTED = r"significan\w+|p[ -]?values?|p|effect sizes?|cohen's d|(?:confidence )?intervals?|ci|holm\w*|reliabl\w+"
_OPPOSITE = r"opposite(?: direction)?|other (?:way|direction)|reversed?"
_PLAIN = (
    r"who|whose|many|big|large|size|mean|average|list|high|low|number|exactly|direction|peak|peaks|rank|sort|order|gave"
)
# All that a result will answer, and that a plan therefore need not hold.
QUERY_WORDS = "|".join(
    rf"\b(?:{each})\b" for each in (_FALL, _RISE, _LARGEST, _SMALLEST, _HIGHEST, _LOWEST, _COMPARED, _TESTED)
).replace("drop(?:s|ped)?", r"(?:(?<=a )|(?<=the )|(?<=est )|(?<=alpha )|(?<=beta )|(?<=theta ))drop(?:s|ped)?")
QUERY_WORDS += r"|\b(?:who|whose)\b"
# The measures that a request may name beside a workflow, because that workflow gives them.
_OF_SPECTRA = (_KINDS["frequency"], _KINDS["offset"], _KINDS["exponent"], *BANDS)
_OF_DECODING = (_KINDS["accuracy"], r"detect\w*|decod\w+|classif\w+|respon\w+|look(?:ed)?|watched")
_OF_ALPHA = (_KINDS["frequency"], _KINDS["asymmetry"], "alpha")
MEASURE_WORDS = {
    "quality": ("scan|screen|art[ie]facts?|noise|noisy|clean|enough|faults?|problems?",),
    "psd": _OF_SPECTRA,
    "conditions": (*_OF_SPECTRA, "blocks?"),
    "alpha": _OF_ALPHA,
    "load": (*_OF_ALPHA, r"relative|rank(?:ing)?|windows"),
    "compare": (_KINDS["asymmetry"], *_OF_SPECTRA, "rest"),
    "ssvep": (_KINDS["snr"], "harmonics?", *_OF_DECODING),
    "cvep": _OF_DECODING,
    "erp": (_KINDS["latency"], _KINDS["amplitude"], "responses?|waveforms?|peaks?"),
    "tfr": ("theta|alpha|beta|responses?|related",),
}
_OVER = {
    "channel": r"\b(?:which|what|each|per|by|every|all)(?: the)? (?:channel|electrode|site|sensor)s?\b|\bwhere\b",
    "measure": r"\b(?:which|what|each|per|every|all|other|any)(?: the| other)? (?:frequency )?bands?\b",
    "time": r"\b(?:what|which) (?:second|time|moment|minute)\b|\bwhen\b(?!.*peak)(?=.*(?:est|most|least)\b)",
    "condition": r"\b(?:which|what) (?:condition|stimulus|flicker|frequency)\b",
    "person": r"\b(?:who|whose|anyone|anybody|every(?:one|body))\b"
    r"|\b(?:which|what|each|per|every|many|any|all|\d)(?: of the)?"
    r" (?:person|people|participant|subject)s?\b|\bhow many (?:of them|showed|show|had|went)\b",
}
_GOES_ON = (
    r"^(?:and|what about|how about|same|now|also|ok)\b|\b(?:that|it|they|them|he|she|his|her|their|there|those)\b"
)


@dataclass(frozen=True)
class Query:
    # Bands, or keys of _KINDS.
    kinds: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    # Conditions, sessions, groups or any other level of a factor, and factors by their own names.
    levels: tuple[str, ...] = ()
    factors: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    # A moment has no end.
    time_s: tuple[float, float | None] | None = None
    hertz: tuple[float, float | None] | None = None
    # What to list or rank: a key of _OVER.
    over: str = ""
    # largest, smallest, highest or lowest, and how many of those.
    extreme: str = ""
    count: int = 0
    # fall, rise or opposite
    direction: str = ""
    is_difference: bool = False
    is_interaction: bool = False
    # What was named and no result holds, and people whom this one lacks.
    other_quantity: str = ""
    strangers: tuple[str, ...] = ()
    unused: Sequence[str] = ()


def _taken(words: Words, choices: dict[str, str]) -> list[str]:
    return [name for name, pattern in choices.items() if words.take_all(rf"\b(?:{pattern})(?!\w)")]


def _levels(words: Words, known: Sequence[str]) -> list[str]:
    last_words = [name.split()[-1] for name in known if " " in name.strip()]
    spellings = {name.split()[-1]: name for name in known if name.strip() and last_words.count(name.split()[-1]) == 1}
    spellings = {short: name for short, name in spellings.items() if not is_filler(short)} | {n: n for n in known}
    if rest := name_among("rest", known):
        spellings["resting"] = rest
    found = (name_among(match[0], spellings) for match in words.take_all(rf"{any_of(spellings)}(?! (?:of the|out)\b)"))
    return [spellings[name] for name in found if name]


def read_query(question: str, figures: Figures, last: Query | None = None) -> Query | None:
    """None if the question names nothing of the kind. What a short further question leaves out is as in the last."""
    from inion.agent.requests.files import people_in, people_pattern
    from inion.agent.requests.quantities import QUANTITY, Quantity
    from inion.agent.requests.sites import spelt_site

    words = Words(question)
    over = next((name for name, pattern in _OVER.items() if words.has(pattern)), "")
    other = words.take(OTHER_QUANTITIES)
    people: dict[str, str | None] = {}
    for match in words.take_all(people_pattern(figures.people)):
        people |= people_in(match[0], figures.people)
    count = words.take(
        r"(?<=top )\d+|(?<=bottom )\d+|(?<=which )\d+|\d+(?= (?:biggest|largest|highest|lowest|smallest))"
    )
    component = words.find(rf"\b(?:{'|'.join(_COMPONENTS)})")
    time_s, hertz = _COMPONENTS[component[0].lower()] if component else None, None
    for match in words.find_all(QUANTITY):
        quantity = Quantity.of(match)
        if quantity.unit in ("s", "hz"):
            is_from_the_start = quantity.end is None and words.take(rf"\bfirst (?={re.escape(match[0])})")
            words.use(*match.span())
            ends = (0.0, quantity.start) if is_from_the_start else (quantity.start, quantity.end)
            time_s, hertz = (ends, hertz) if quantity.unit == "s" else (time_s, ends)
    kinds = _taken(words, _KINDS) + _taken(words, {band: any_of([band]) for band in (*figures.bands, *BANDS, "mu")})
    levels = _levels(words, figures.levels)
    factors = [name for name in figures.factors if words.take_all(any_of([name, name.removesuffix("s")]))]
    sites = words.take_all(rf"{any_of(figures.channels)}|\b{SITE}\b")
    channels = [name_among(match[0], figures.channels) or spelt_site(match[0]) for match in sites]
    extreme = _taken(words, {"largest": _LARGEST, "smallest": _SMALLEST, "highest": _HIGHEST, "lowest": _LOWEST})
    direction = _taken(words, {"fall": _FALL, "rise": _RISE, "opposite": _OPPOSITE})
    if over == "person" and not extreme and not direction:
        direction = _taken(words, {"fall": "lower|less", "rise": "higher|more"})
    is_compared = _taken(words, {"compared": _COMPARED, "tested": _TESTED, "correlated": r"correlat\w+|interact\w*"})
    is_difference = bool(
        is_compared or direction or words.has(r"\b(?:chang\w+|happen\w+|effects?|vs|versus|than|contrast)\b")
    )
    words.take_all(
        rf"\b(?:{_PLAIN}|changed|changes|happen\w+|windows?|around|seconds?|responses?|frequency|stimulus)\b"
    )
    query = Query(
        kinds=tuple(dict.fromkeys(kinds)),
        people=tuple(filter(None, people.values())),
        levels=tuple(dict.fromkeys(levels)),
        factors=tuple(factors),
        channels=tuple(dict.fromkeys(channels)),
        time_s=time_s,
        hertz=hertz,
        over=over,
        extreme=extreme[-1] if extreme else "",
        count=int(count[0]) if count else 0,
        direction=direction[0] if direction else "",
        is_difference=is_difference,
        is_interaction=words.has(r"\binteract"),
        other_quantity=other[0].strip() if other else "",
        strangers=tuple(typed for typed, person in people.items() if not person and figures.people),
        unused=words.unused(),
    )
    is_of_the_group = words.has(r"\b(?:group|overall|on average|every(?:one|body))\b")
    if replace(query, unused=()) == Query() and not (last and is_of_the_group and not query.unused):
        return None
    if last and (words.has(_GOES_ON) or not query.kinds):
        return _after(last, query, is_of_the_group, words.has(_GOES_ON))
    return query


def _after(last: Query, query: Query, is_of_the_group: bool, goes_on: bool) -> Query:
    kinds = query.kinds or (() if query.over == "measure" else last.kinds)
    if not goes_on:
        return replace(query, kinds=kinds, time_s=query.time_s or (last.time_s if "amplitude" in kinds else None))
    is_narrowed = {"person": query.people or is_of_the_group, "channel": query.channels, "measure": query.kinds}
    keeps_order = not is_narrowed.get(last.over) and query.over in ("", last.over)
    keeps_people = not is_of_the_group and query.over != "person"
    is_one_level = len(query.levels) == 1 and not query.is_difference and len(last.levels) < 2
    return replace(
        query,
        kinds=kinds,
        people=query.people or (last.people if keeps_people and not query.strangers else ()),
        levels=query.levels or last.levels,
        channels=query.channels or (last.channels if query.over != "channel" else ()),
        time_s=query.time_s or (last.time_s if kinds == last.kinds or "latency" in kinds else None),
        hertz=query.hertz or (last.hertz if kinds == last.kinds else None),
        over=query.over or (last.over if keeps_order else ""),
        extreme=query.extreme or (last.extreme if keeps_order and not query.over else ""),
        count=query.count or (last.count if keeps_order else 0),
        direction=query.direction or (last.direction if keeps_order else ""),
        is_difference=query.is_difference or (last.is_difference and not (is_one_level and last.levels)),
    )
