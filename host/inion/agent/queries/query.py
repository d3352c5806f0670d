"""What a question asks of a result: which measure or topic, of whom, where and when, and in what order."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inion.agent.pack import load_pack, word_list
from inion.agent.queries import vocabulary as said
from inion.agent.summary import SITE
from inion.agent.words import NUMBER, Words, any_of, is_filler, name_among, with_own_names

if TYPE_CHECKING:
    from inion.agent.queries.figures import Figures
    from inion.agent.queries.readout import Readout

_GOES_ON = (
    r"^(?:and|what about|how about|same|now|also|ok|but|then)\b"
    r"|\b(?:that|it|its|they|them|he|she|his|her|their|there|those|too|as well|instead)\b"
)
_OF_THE_GROUP = r"\b(?:group|overall|on average|every(?:one|body)|altogether|in total)\b"
_GROUPS = r"\bgroups\b|\bgroup (?:effect|difference)|\b(?:by|per|of|each) group\b"
# A question of this many words or fewer is the sequel to the last one.
_SHORT_WORDS = 3
_ORDINALS = {"first": 1, "fundamental": 1, "second": 2, "2nd": 2, "third": 3, "3rd": 3}
_WINDOW_PLACES = {
    r"earl(?:y|ier|iest)|first window": 0,
    r"middle|second window": 1,
    (r"late(?:r|st)?|(?:last|third) window"): -1,
}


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
    # Only those above (1) or below (-1) a number, which is in the unit that the measure is said in.
    bound: tuple[int, float] | None = None
    # fall, rise or opposite
    direction: str = ""
    # median or spread, across people
    statistic: str = ""
    # Whether it speaks of any difference, of a change such as a drop, and of a comparison such as "weaker".
    is_difference: bool = False
    is_change: bool = False
    is_compared: bool = False
    is_interaction: bool = False
    is_tested: bool = False
    is_of_rejections: bool = False
    # What was named and no result holds, and people whom this one lacks.
    other_quantity: str = ""
    strangers: tuple[str, ...] = ()
    unused: Sequence[str] = ()

    @property
    def is_empty(self) -> bool:
        return replace(self, unused=(), is_of_rejections=False) == Query()


def _taken(words: Words, choices: Mapping[str, str]) -> list[str]:
    return [name for name, pattern in choices.items() if words.take_all(rf"\b(?:{pattern})(?!\w)")]


def _levels(words: Words, figures: Figures) -> list[str]:
    """ "Closed" will do for "eyes closed", and "during the task" for the one level beside rest."""
    known = figures.levels
    last_words = [name.split()[-1] for name in known if " " in name.strip()]
    spellings = {name.split()[-1]: name for name in known if name.strip() and last_words.count(name.split()[-1]) == 1}
    spellings = {short: name for short, name in spellings.items() if not is_filler(short)} | {n: n for n in known}
    matches = words.take_all(rf"{any_of(spellings)}(?! (?:of the|out)\b)")
    named = [spellings[name] for match in matches if (name := name_among(match[0], spellings))]
    others = [name for name in known if name != "rest" and figures.factor_of(name) == figures.factor_of("rest")]
    is_the_task = len(others) == 1 and words.take(r"\b(?:during|in|and|vs|than|to)(?: the)? task\b(?! effect)")
    return named + others if is_the_task else named


def _factors(words: Words, figures: Figures) -> list[str]:
    """ "Validity" names the factor of "valid", and "the groups" the one whose levels are groups of people."""
    factors = [name for name in figures.factors if words.take_all(any_of([name, name.removesuffix("s")]))]
    factors += [figures.factor_of(level) for level in figures.levels if words.take(rf"\b{re.escape(level)}ity\b")]
    scores = [getattr(each, "factor", "") for each in figures.contrasts if getattr(each, "kind", "") == "correlation"]
    factors += scores[:1] if scores and words.take(r"\b(?:r|rho|pearson|spearman|correlat\w+|scores?)\b") else []
    return factors + (sorted(figures.between) if figures.between and words.take(_GROUPS) else [])


def _kinds(words: Words, figures: Figures) -> list[str]:
    """The words of a count of trials are left for the levels, as "valid" is in "how many valid trials"."""
    columns = {name: "|".join(filter(None, [said.COLUMN_NAMES.get(name), any_of([name])])) for name in figures.columns}
    kinds = _taken(words, columns)
    for name, kind in said.KINDS.items():
        is_held = bool(figures.measures_like(kind.measures))
        if name != "trials" and (is_held or name not in said.TALLIES):
            kinds += _taken(words, {name: kind.words})
        elif is_held and "accuracy" not in kinds and "limit" not in kinds:
            is_of_a_level = words.has(rf"\b(?:many|number of) {any_of(figures.levels)}(?! (?:blocks|people))")
            kinds += [name] if is_of_a_level or words.has(rf"\b(?:{kind.words})\b") else []
    bands = {band: any_of([band]) for band in (*figures.bands, *said.BANDS, "mu")}
    if figures.workflow == "tfr" and "mu" not in figures.bands:
        bands["alpha"] += f"|{bands.pop('mu')}"
    return kinds + _taken(words, bands)


def _topics(words: Words, readout: Readout, kinds: Sequence[str]) -> list[str]:
    """Beside a measure, "dropped" is a fall. Beside a count of trials, it is a rejection."""
    if "trials" in kinds:
        words.take_all(word_list(load_pack().about["words"]["rejecting"]))
    patterns = {
        name: word_list(terms) for name, terms in load_pack().about["topics"].items() if readout.topics.get(name)
    }
    if kinds and not words.has(r"\b(?:left out|exclu)"):
        patterns.pop("left_out", None)
    return _taken(words, patterns)


def _people(words: Words, figures: Figures, last: Query | None) -> dict[str, str | None]:
    """Each person as typed, with their name in the result. In "and 10?" a bare number is a person too."""
    from inion.agent.requests.people import people_in, people_pattern

    people: dict[str, str | None] = {}
    for match in words.take_all(people_pattern(figures.people)):
        people |= people_in(match[0], figures.people)
    lead = "" if last and last.people else r"(?:(?<=for )|(?<=about )|(?<=of )|(?<=did )|(?<=was )|(?<=is )|(?<=does ))"
    for match in words.find_all(rf"{lead}(?<![\w.-])\d{{1,5}}(?:'s)?(?![\w./-]| ?(?:m?s|hz|sec\w*|to|people)\b)"):
        found = people_in(match[0], figures.people) if len(figures.people) > 1 else {}
        if all(found.values()) and found:
            words.use(*match.span())
            people |= found
    return people


def _time_and_frequency(
    words: Words, figures: Figures, last: Query | None
) -> tuple[tuple[float, float | None] | None, tuple[float, float | None] | None]:
    from inion.agent.requests.quantities import QUANTITY, Quantity

    component = words.find(rf"\b(?:{'|'.join(said.COMPONENTS)})\b")
    time_s, hertz = said.COMPONENTS[component[0].lower()] if component and figures.waves else None, None
    words.take_all(r"\b[pn][12]\b" if hasattr(figures.waves, "peaks") else "(?!)")
    words.take(r"\binclude 0\b")
    windows_s = list(dict.fromkeys(getattr(figures.waves, "windows_s", {}).values()))
    for pattern, place in _WINDOW_PLACES.items() if len(windows_s) > 1 else ():
        if words.take(rf"\b(?:{pattern})\b(?! (?:run|half|file|trial|recording))(?: on\b)?"):
            time_s = windows_s[place]
    if last and last.time_s in windows_s and (step := words.take(r"\b(?:(next)|previous)\b")):
        time_s = windows_s[(windows_s.index(last.time_s) + (1 if step[1] else -1)) % len(windows_s)]
    is_of_trials = hasattr(figures.whole, "trials")
    duration_s = 0 if is_of_trials else getattr(getattr(figures.whole, "recording", None), "duration_s", 0)
    if duration_s and (half := words.take(r"\b(?:(first|1st)|second|2nd|last) half\b")):
        time_s = (0.0, duration_s / 2) if half[1] else (duration_s / 2, duration_s)
    if second := words.take(rf"\bsecond ({NUMBER})"):
        time_s = (float(second[1]), None)
    for match in words.find_all(QUANTITY):
        quantity = Quantity.of(match)
        ends, unit = (quantity.start, quantity.end), quantity.unit
        if not unit and windows_s and quantity.end and quantity.end >= 50:
            ends, unit = (quantity.start / 1000, quantity.end / 1000), "s"
        elif not unit and name_among(f"{quantity.start:g}hz", figures.levels):
            unit = "hz"
        elif not unit and last and len(words.text.split()) <= 2 * _SHORT_WORDS:
            unit = "hz" if last.hertz else "s" if last.time_s else ""
        if unit == "s" and quantity.end is None and words.take(rf"\bfirst (?={re.escape(match[0])})"):
            ends = (0.0, quantity.start)
        if unit == "s" and quantity.end is None and duration_s:
            ends = (quantity.start, duration_s) if words.take(rf"\bafter (?={re.escape(match[0])})") else ends
            ends = (
                (duration_s - quantity.start, duration_s) if words.take(rf"\blast (?={re.escape(match[0])})") else ends
            )
        if unit in ("s", "hz"):
            words.use(*match.span())
            time_s, hertz = (ends, hertz) if unit == "s" else (time_s, ends)
    return time_s, hertz


def _mirrored(site: str) -> str:
    """Odd numbers are on the left, and each is faced by the next even one."""
    return re.sub(r"\d+$", lambda number: str(int(number[0]) + (1 if int(number[0]) % 2 else -1)), site)


def _channels(words: Words, figures: Figures, last: Query | None) -> list[str]:
    from inion.agent.requests.sites import spelt_site

    named = words.take_all(rf"{any_of(figures.channels)}|\b{SITE}\b")
    channels = [name_among(match[0], figures.channels) or spelt_site(match[0]) for match in named]
    if last and last.channels and words.take(r"\b(?:other|opposite) (?:side|hemisphere|ear)\b"):
        channels += map(_mirrored, last.channels)
    return channels


def read_query(question: str, readout: Readout, last: Query | None = None) -> Query:
    """What a further question leaves out is as in the last."""
    figures = readout.tables[0]
    words = Words(with_own_names(question, figures.levels))
    words.take_all("|".join(rf"\S*{re.escape(name)}" for name in figures.files) or "(?!)")
    words.take_all(r"_task-|_eeg\b|\.(?:edf|bdf|inion|csv|npz)\b")
    over = next((name for name, pattern in said.OVER.items() if words.has(pattern)), "")
    other = words.take(said.OTHER_QUANTITIES)
    count = words.take(rf"(?<=top )\d+|(?<=bottom )\d+|(?<=which )\d+|\d+(?= (?:{'|'.join(said.EXTREMES.values())}))")
    people = _people(words, figures, last)
    harmonic = words.take(rf"\b({'|'.join(_ORDINALS)})(?= harmonic)|\b(fundamental)")
    extreme = _extreme(words, figures)
    bound = words.take(
        rf"\b(?:(above|over|more than)|below|under|less than) ({NUMBER})(?![\d.]| ?(?:m?s|sec))(?: ?(?:%"
        r"|percent|db|hz))?"
    )
    time_s, hertz = _time_and_frequency(words, figures, last)
    channels = _channels(words, figures, last)
    kinds = _kinds(words, figures)
    is_of_rejections = words.has(word_list(load_pack().about["words"]["rejecting"]))
    topics = _topics(words, readout, kinds)
    levels = _levels(words, figures)
    if last and last.levels and words.take(r"\b(?:other|opposite) (?:hand|side|one|condition|task|group)\b"):
        factor = figures.factor_of(last.levels[-1])
        levels += [name for name in figures.levels if figures.factor_of(name) == factor and name not in last.levels]
    if last and last.leader and not people and words.take(r"\b(?:theirs?|his|hers?|he|she|that person)\b"):
        people = {last.leader: last.leader}
    factors = _factors(words, figures)
    is_of_a_score = bool(set(factors) - set(map(figures.factor_of, figures.levels)))
    if words.has(r"\bhow many\b") and not kinds and not over and set(map(figures.factor_of, levels)) & figures.between:
        topics, levels = ["people"], []
    directions = _taken(words, {"opposite": said.OPPOSITE, "fall": said.FALL, "rise": said.RISE})
    if over == "person" and not extreme and not directions:
        directions = _taken(words, {"fall": "lower|less", "rise": "higher|more"})
    relations = {"compared": said.COMPARED, "tested": said.TESTED, "changed": said.CHANGED}
    relations |= {"related": r"correlat\w+|interact\w*|depend\w*"}
    _taken(words, relations)
    relations = [name for name, pattern in relations.items() if words.has(rf"\b(?:{pattern})\b")]
    statistics = _taken(words, said.STATISTICS)
    _taken(words, said.EXTREMES | {"": word_list(load_pack().about["words"]["query_fillers"])})
    is_of_figures = bool(kinds or directions or bound or set(relations) - {"changed"} or extreme)
    if "people" in topics and (is_of_figures or set(topics) - {"people", "left_out"}):
        topics.remove("people")
    if "blocks" in topics and (kinds or words.has(r"\b(?:when|which)\b")):
        over = "time"
    elif {"labels", "excluded"} & set(topics) and not time_s:
        kinds = []
    query = Query(
        kinds=tuple(dict.fromkeys(kinds)),
        topics=tuple(topics),
        people=tuple(filter(None, people.values())),
        levels=tuple(dict.fromkeys(levels)),
        factors=tuple(factors),
        channels=tuple(dict.fromkeys(channels)),
        time_s=time_s,
        hertz=hertz,
        bound=(1 if bound[1] else -1, float(bound[2])) if bound else None,
        harmonic=_ORDINALS[harmonic[0].lower()] if harmonic else -words.has("harmonic"),
        over="" if is_of_a_score or words.has(r"\binteract") else over,
        extreme=extreme,
        count=int(count[0]) if count else 0,
        direction=directions[0] if directions else "",
        statistic=statistics[0] if statistics else "",
        is_difference=bool(relations or directions),
        is_change=bool(directions) or words.has(r"\b(?:chang|shift|effect|react(?!ion))"),
        is_compared=bool({"compared", "tested"} & set(relations))
        or words.has(r"\b(?:vs|versus|than|effect|compared)\b"),
        is_interaction=words.has(r"\b(?:interact|depend)"),
        is_tested="tested" in relations,
        is_of_rejections=is_of_rejections,
        other_quantity=other[0].strip() if other else "",
        strangers=tuple(typed for typed, person in people.items() if not person and figures.people),
        unused=words.unused(),
    )
    if not last:
        return query
    goes_on = words.has(_GOES_ON) or len(words.text.split()) <= _SHORT_WORDS
    return _after(last, query, figures, words.has(_OF_THE_GROUP), goes_on)


def _extreme(words: Words, figures: Figures) -> str:
    """Which end is meant can depend on the measure: the best channel has the fewest faults."""
    extremes = [name for name, pattern in said.EXTREMES.items() if words.has(rf"\b(?:{pattern})\b")]
    extreme = extremes[-1] if extremes else ""
    if words.has(rf"\b(?:{said.KINDS['faults'].words})"):
        return "lowest" if extreme in ("highest", "smallest") else "highest"
    if speed := re.search(r"(?i)\b(?:(fast|quick)|slow)est\b", words.text):
        return "highest" if bool(speed[1]) != bool(figures.columns) else "lowest"
    if ease := words.take(r"\b(?:(easiest)|hardest)\b"):
        return "highest" if bool(ease[1]) != (figures.workflow == "load") else "lowest"
    return extreme


def _after(last: Query, query: Query, figures: Figures, is_of_the_group: bool, goes_on: bool) -> Query:
    """A question that names a subject of its own keeps the last one's people and places only if it `goes_on`."""
    has_a_subject = bool(query.kinds or query.topics or query.other_quantity or query.over == "measure")
    if query.unused and not has_a_subject and replace(query, over="").is_empty and not goes_on:
        return query
    if not has_a_subject:
        is_of_figures = last.kinds and (query.is_difference or query.time_s or query.hertz)
        query = replace(query, kinds=last.kinds, topics=() if is_of_figures else last.topics)
        query = replace(query, is_of_rejections=query.is_of_rejections or last.is_of_rejections)
    elif goes_on and "share" in last.kinds and set(query.kinds) <= set(said.BANDS) and query.kinds:
        query = replace(query, kinds=("share", *query.kinds))
    elif query.kinds == ("share",):
        query = replace(query, kinds=("share", *(kind for kind in last.kinds if kind in said.BANDS)))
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
        count=query.count or (last.count if keeps_order else 0),
        direction=query.direction or (last.direction if keeps_order else ""),
        is_difference=query.is_difference or (last.is_difference and not is_one_level),
        is_change=query.is_change or last.is_change,
        is_compared=query.is_compared or (last.is_compared and not is_one_level),
        is_interaction=query.is_interaction or (last.is_interaction and not query.levels and not query.factors),
    )
