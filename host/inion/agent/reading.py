"""A question put to a result: for the figures and the topics that it names, or else for what the classifier hears."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inion.agent.decide import Interpretation
from inion.agent.draft import Draft, from_a_result, overview
from inion.agent.manual import terms
from inion.agent.pack import FEASIBLE, PackEntry
from inion.agent.queries.parsing import read_query
from inion.agent.queries.query import Query
from inion.agent.words import any_of

if TYPE_CHECKING:
    from inion.agent.queries.missing import Finding
    from inion.agent.queries.readout import Readout

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_MOST_RESULTS, _MOST_SENTENCES = 4, 3
# From this chance on, the classifier's entry says which topics answer a question that names none.
_HEARD = 0.3
# From this chance on, it adds its own words to a question that does.
_CLEARLY_HEARD = 0.6
# The topics that give the counts and the reasons beside a figure of one result.
_BESIDE = {"accuracy": ("accuracy", "misses"), "trials": ("trials",)}
# These topics of a study are of the group, and are not looked up in a person's own result.
_OF_THE_GROUP = {"left_out", "people", "failed"}


@dataclass(frozen=True)
class Reading:
    draft: Draft
    query: Query
    # What would compute a figure that the result lacks.
    missing: Finding | None = None

    @property
    def is_whole(self) -> bool:
        """Whether every word of the question went into a query."""
        return not self.query.unused and not self.query.is_empty


def _asks_for_figures(query: Query, readout: Readout) -> bool:
    """A question that names no measure gets the main one, but only if it cannot be about something else."""
    if query.kinds or query.other_quantity or query.strangers:
        return True
    if query.topics or (readout.workflow == "quality" and not query.extreme):
        return ("blocks" in query.topics and query.over == "time") or ("labels" in query.topics and bool(query.time_s))
    is_placed = query.time_s or query.hertz or query.channels or query.people or query.over or query.extreme
    if readout.workflow == "erp" and not is_placed and len(query.levels) != 1:
        return False
    is_a_contrast = query.factors or len(query.levels) > 1 or query.is_tested
    return not query.is_empty and bool(not query.unused or is_a_contrast or query.time_s or query.hertz)


def _figures(query: Query, readout: Readout) -> tuple[list[str], Finding | None]:
    from inion.agent.queries.lookup import look_up

    findings = [look_up(query, table) for table in readout.tables]
    sentences = list(findings[0].sentences)
    if len(findings) > 1:
        sentences = [f"Recording {number}: {' '.join(each.sentences)}" for number, each in enumerate(findings, 1)]
    return sentences, findings[0] if findings[0].workflow else None


def _own_topics(question: str, query: Query, topics: Sequence[str], readout: Readout) -> list[str]:
    """In the long paragraph of methods, the sentences that share most words with the question come first."""
    method, asked = readout.topics.get("method", ""), set(terms(question))
    sentences = sorted(_SENTENCE_END.split(method), key=lambda each: -len(asked & set(terms(each))))
    is_whole_wanted = "method" in asked and len(asked) < 4
    said = readout.on_topics(topics, query.channels, query.time_s)
    return [" ".join(sentences) if text == method and not is_whole_wanted else text for text in said]


def _topics(question: str, query: Query, topics: Sequence[str], readout: Readout) -> list[str]:
    """Of a study, a person's topics are those of their own results."""
    if not (query.people and readout.of_person and topics):
        return _own_topics(question, query, topics, readout)
    said = []
    for topic in _OF_THE_GROUP & set(topics):
        lines = re.split(r"(?<=\.) (?=\S+ was left out\.|“)", readout.topics[topic])
        said += [line for line in lines if any(re.search(rf"{re.escape(name)}\b", line) for name in query.people)]
    owns = [own for person in query.people for own in readout.of_person(person)][:_MOST_RESULTS]
    return said or [
        f"{own.origin} {' '.join(_own_topics(question, query, topics, own) or own.on_topics(['grade']))}"
        for own in owns
    ]


def _sentences_with(words: Sequence[str], readout: Readout) -> list[str]:
    """The result's own sentences that have every one of these words."""
    wanted = set(terms(" ".join(words)))
    sentences = dict.fromkeys(each for text in readout.topics.values() for each in _SENTENCE_END.split(text))
    return [each for each in sentences if wanted and wanted <= set(terms(each))][:_MOST_SENTENCES]


def _as_heard(question: str, query: Query, interpretation: Interpretation, readout: Readout) -> Draft | None:
    """The topics of the entry that the classifier is fairly sure of."""
    entry = interpretation.entries[0]
    if entry.decision not in FEASIBLE or interpretation.chances.get(entry, 1) < _HEARD or query.over:
        return None
    if entry.id in (readout.workflow, "overview"):
        return overview(readout) if len(" ".join(query.unused).split()) < 3 else None
    if not (sentences := _topics(question, query, entry.figures, readout)):
        return None
    explaining = [entry] if entry.say and not entry.command else []
    return from_a_result(sentences, readout, explaining, entry.figures, [each.say for each in explaining])


def _further_topics(query: Query, readout: Readout, has_figures: bool) -> list[str]:
    """The topics that a question implies without naming them."""
    topics = [] if readout.of_person else [topic for kind in query.kinds for topic in _BESIDE.get(kind, ())]
    if readout.workflow == "load" and query.kinds == ("load",) and not query.time_s:
        return ["high"]
    if has_figures:
        return topics
    if readout.workflow == "quality" and (query.channels or query.time_s):
        return ["verdicts"]
    is_of_a_difference = query.levels or query.factors or query.is_tested or (query.is_difference and not query.unused)
    return ["significance"] if readout.workflow == "erp" and is_of_a_difference and not query.topics else topics


def _explaining(interpretation: Interpretation, readout: Readout) -> list[PackEntry]:
    """The entry that is clearly heard, if it has words of its own that explain this result or limit it."""
    entry = interpretation.entries[0]
    is_clear = entry.decision in FEASIBLE and interpretation.chances.get(entry, 1) >= _CLEARLY_HEARD
    has_own_words = entry.say and not entry.command and "all" not in entry.figures
    return [entry] if is_clear and has_own_words and readout.answers(entry) else []


def read_result(question: str, interpretation: Interpretation, readout: Readout, last: Query | None) -> Reading | None:
    """None if the result has nothing to say on it."""
    query = read_query(question, readout, last)
    if readout.workflow == "load" and query == Query(kinds=("load",), unused=query.unused):
        return Reading(replace(overview(readout), unused=query.unused), query)
    sentences, missing = _figures(query, readout) if _asks_for_figures(query, readout) else ([], None)
    topics = [*query.topics, *_further_topics(query, readout, bool(sentences))]
    explaining = _explaining(interpretation, readout) if topics or query.unused else []
    topics += explaining[0].figures if explaining and topics else []
    if sentences := [*sentences, *_topics(question, query, topics, readout)]:
        draft = from_a_result(sentences, readout, explaining, topics, [each.say for each in explaining])
        leader = re.search(any_of(readout.tables[0].people), sentences[0]) if query.over == "person" else None
        return Reading(replace(draft, unused=query.unused), replace(query, leader=leader[0] if leader else ""), missing)
    if draft := _as_heard(question, query, interpretation, readout):
        heard = tuple(interpretation.entries[0].figures)
        return Reading(replace(draft, unused=query.unused), replace(query, topics=heard))
    if sentences := _sentences_with(query.unused, readout):
        return Reading(from_a_result(sentences, readout), query)
    return None


def not_found(readout: Readout) -> Draft:
    """For a question to a result that was not understood. A summary would pass for its answer."""
    from inion.agent.queries.missing import held_measures

    said = (
        f"I did not understand that, or this {readout.workflow} result does not say it. It holds "
        f"{held_measures(readout.tables[0])}. You can also ask for its findings, grade, warnings or method."
    )
    return from_a_result([said], readout)
