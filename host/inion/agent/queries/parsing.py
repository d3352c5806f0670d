"""From the words of a question to its query. Each step takes the words that it understands."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from inion.agent.pack import load_pack, word_list
from inion.agent.queries import vocabulary as said
from inion.agent.queries.query import Query, after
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
_OF_FILE_NAMES = r"_task-|_eeg\b|\.(?:edf|bdf|inion|csv|npz)\b"
_BOUND = (
    rf"\b(?:(above|over|more than)|below|under|less than) ({NUMBER})"
    r"(?![\d.]| ?(?:m?s|sec))(?: ?(?:(%|percent)|db|hz))?"
)
_WEIGHING = r"\b(?:bigger|larger|smaller|stronger|weaker|greater|differ|differs|different|differently)\b"
_RELATIONS = {"compared": said.COMPARED, "tested": said.TESTED, "changed": said.CHANGED, "related": said.RELATED}
# A question of this many words or fewer is the sequel to the last one.
_SHORT_WORDS = 3
_ORDINALS = {"first": 1, "fundamental": 1, "second": 2, "2nd": 2, "third": 3, "3rd": 3}
_WINDOW_PLACES = {
    r"earl(?:y|ier|iest)|first window": 0,
    r"middle|second window": 1,
    (r"late(?:r|st)?|(?:last|third) window"): -1,
}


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


def _with_numbers(query: Query, words: Words, figures: Figures, last: Query | None) -> Query:
    """All that a number may stand for: how many to list, a person, a harmonic, a bound, a time or a frequency."""
    count = words.take(rf"(?<=top )\d+|(?<=bottom )\d+|(?<=which )\d+|\d+(?= (?:{'|'.join(said.EXTREMES.values())}))")
    people = _people(words, figures, last)
    harmonic = words.take(rf"\b({'|'.join(_ORDINALS)})(?= harmonic)|\b(fundamental)")
    bound = words.take(_BOUND)
    time_s, hertz = _time_and_frequency(words, figures, last)
    return replace(
        query,
        count=int(count[0]) if count else 0,
        people=tuple(filter(None, people.values())),
        strangers=tuple(typed for typed, person in people.items() if not person and figures.people),
        harmonic=_ORDINALS[harmonic[0].lower()] if harmonic else -1 if words.has("harmonic") else 0,
        bound=(1 if bound[1] else -1, float(bound[2]), bool(bound[3])) if bound else None,
        time_s=time_s,
        hertz=hertz,
    )


def _with_names(query: Query, words: Words, readout: Readout, last: Query | None) -> Query:
    """The channels, measures, topics, levels and factors, and what "the other hand" or "theirs" stands for."""
    figures, people = readout.tables[0], query.people
    channels = _channels(words, figures, last)
    kinds = _kinds(words, figures)
    topics = _topics(words, readout, kinds)
    levels = _levels(words, figures)
    if last and last.levels and words.take(r"\b(?:other|opposite) (?:hand|side|one|condition|task|group)\b"):
        factor = figures.factor_of(last.levels[-1])
        levels += [name for name in figures.levels if figures.factor_of(name) == factor and name not in last.levels]
    if last and last.leader and not people and words.take(r"\b(?:theirs?|his|hers?|he|she|that person)\b"):
        people = (last.leader,)
    return replace(
        query,
        channels=tuple(dict.fromkeys(channels)),
        kinds=tuple(dict.fromkeys(kinds)),
        topics=tuple(topics),
        levels=tuple(dict.fromkeys(levels)),
        factors=tuple(_factors(words, figures)),
        people=people,
    )


def _against(query: Query, words: Words, figures: Figures, is_comparative: bool) -> str:
    """In "who had more alpha at rest?", rest is set against the one other level."""
    for level in query.levels:
        if words.has(
            rf"\b(?:than|minus|relative to|compared (?:to|with)) (?:\w+ ){{0,3}}?{any_of([level.split()[-1]])}"
        ):
            return level
    factor = figures.factor_of(query.levels[0]) if is_comparative and len(query.levels) == 1 else ""
    others = [name for name in figures.levels if figures.factor_of(name) == factor and name not in query.levels]
    return others[0] if len(others) == 1 else ""


def _with_comparison(query: Query, words: Words, figures: Figures) -> Query:
    """The direction, and whether and how two things are set against each other."""
    directions = _taken(words, {"opposite": said.OPPOSITE, "fall": said.FALL, "rise": said.RISE})
    is_comparative = query.over == "person" and not query.extreme and not directions
    is_of_two_changes = bool(directions or words.has(r"\b(?:change|effect)\b")) and words.has(_WEIGHING)
    if is_comparative:
        directions = _taken(words, {"fall": "lower|less", "rise": "higher|more"})
    _taken(words, _RELATIONS)
    relations = {name for name, pattern in _RELATIONS.items() if words.has(rf"\b(?:{pattern})\b")}
    statistics = _taken(words, said.STATISTICS)
    return replace(
        query,
        direction=directions[0] if directions else "",
        against=_against(query, words, figures, is_comparative and bool(directions)),
        is_of_two_changes=is_of_two_changes,
        statistic=statistics[0] if statistics else "",
        is_difference=bool(relations or directions),
        is_change=bool(directions) or words.has(r"\b(?:chang|shift|effect|react(?!ion))"),
        is_compared=bool({"compared", "tested"} & relations) or words.has(r"\b(?:vs|versus|than|effect|compared)\b"),
        is_interaction=words.has(r"\b(?:interact|depend)"),
        is_tested="tested" in relations,
    )


def _settled(query: Query, words: Words, figures: Figures) -> Query:
    """Where words could ask for either a topic or a figure, the rest of the question says which."""
    topics, factors_of_levels = set(query.topics), set(map(figures.factor_of, query.levels))
    if words.has(r"\bhow many\b") and not query.kinds and not query.over and factors_of_levels & figures.between:
        return replace(query, topics=("people",), levels=())
    # "How many people had less alpha?" is not about the group's size.
    is_of_figures = query.kinds or query.direction or query.bound or query.is_compared or query.extreme
    if "people" in topics and (is_of_figures or topics - {"people", "left_out"}):
        query = replace(query, topics=tuple(topic for topic in query.topics if topic != "people"))
    if "blocks" in topics and (query.kinds or words.has(r"\b(?:when|which)\b")):
        return replace(query, over="time")
    # In "how many windows have strong alpha?", alpha is part of a label.
    if {"labels", "excluded"} & topics and not query.time_s:
        query = replace(query, kinds=())
    is_of_a_score = set(query.factors) - set(map(figures.factor_of, figures.levels))
    return replace(query, over="") if is_of_a_score or words.has(r"\binteract") else query


def read_query(question: str, readout: Readout, last: Query | None = None) -> Query:
    """What a further question leaves out is as in the last."""
    figures, lists = readout.tables[0], load_pack().about["words"]
    words = Words(with_own_names(question, figures.levels))
    words.take_all("|".join([*(rf"\S*{re.escape(name)}" for name in figures.files), _OF_FILE_NAMES]))
    other = words.take(said.OTHER_QUANTITIES)
    query = Query(
        over=next((name for name, pattern in said.OVER.items() if words.has(pattern)), ""),
        extreme=_extreme(words, figures),
        is_of_rejections=words.has(word_list(lists["rejecting"])),
        other_quantity=other[0].strip() if other else "",
    )
    query = _with_numbers(query, words, figures, last)
    query = _with_names(query, words, readout, last)
    query = _with_comparison(query, words, figures)
    _taken(words, said.EXTREMES)
    words.take_all(word_list(lists["query_fillers"]))
    query = replace(_settled(query, words, figures), unused=words.unused())
    if not last:
        return query
    goes_on = words.has(_GOES_ON) or len(words.text.split()) <= _SHORT_WORDS
    return after(last, query, figures, words.has(_OF_THE_GROUP), goes_on)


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
