"""A question put to a result: for figures if it names any, and otherwise for one of the result's topics."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inion.agent.decide import Interpretation
from inion.agent.draft import Draft, from_a_result, named_topics, overview
from inion.agent.pack import FEASIBLE
from inion.agent.queries.query import Query, read_query

if TYPE_CHECKING:
    from inion.agent.queries.lookup import Finding
    from inion.agent.queries.readout import Readout

# A question that names one of these asks for it, though it may name a measure too: "how many alpha windows?"
_OVER_MEASURES = {"lost", "grade", "notices", "causes", "excluded", "blocks", "trials", "limit", "left_out", "method"}
_OVER_MEASURES |= {"sites", "verdicts", "status"}
_WHY = re.compile(r"(?i)\bwhy\b|\bmeans?\?|\bwhat does\b|\bexplain|\bdefin")
_MOST_RESULTS = 4


@dataclass(frozen=True)
class Reading:
    draft: Draft
    query: Query | None = None
    # What would compute a figure that the result lacks.
    missing: Finding | None = None

    @property
    def is_whole(self) -> bool:
        """Whether every word of the question went into a query."""
        return bool(self.query and not self.query.unused)


def _names_a_figure(query: Query) -> bool:
    return bool(
        query.kinds or query.time_s or query.factors or len(query.levels) > 1 or (query.people and query.is_difference)
    )


def _figures(query: Query, readout: Readout) -> Reading | None:
    from inion.agent.queries.lookup import look_up

    findings = [finding for table in readout.tables if (finding := look_up(query, table))]
    if not findings:
        return None
    sentences = list(findings[0].sentences)
    if len(readout.tables) > 1:
        sentences = [f"Recording {number}: {' '.join(each.sentences)}" for number, each in enumerate(findings, 1)]
    draft = replace(from_a_result(sentences, readout), unused=query.unused)
    return Reading(draft, query, findings[0] if findings[0].workflow else None)


def _topics(question: str, interpretation: Interpretation, readout: Readout, named: list[str]) -> Reading | None:
    entries = [entry for entry in interpretation.entries if entry.decision in FEASIBLE]
    of_entries = [topic for entry in entries for topic in entry.figures]
    if not named and re.match(r"(?i)who|which", question):
        # A summary would pass for the answer.
        return (
            Reading(from_a_result([f"I cannot find that in this {readout.workflow} result."], readout))
            if readout.of_person
            else None
        )
    if not named and ("all" in of_entries or any(entry.id == readout.workflow for entry in entries)):
        return Reading(overview(readout))
    topics = [*named, *(of_entries if not named or _WHY.search(question) else ())]
    if not (sentences := readout.on_topics(question, topics)):
        return None
    explaining = [entry for entry in entries[:1] if not entry.command and not entry.topic and readout.answers(entry)]
    explaining = [entry for entry in explaining if "all" not in entry.figures]
    return Reading(from_a_result(sentences, readout, explaining, topics, [entry.say for entry in explaining]))


def read_result(question: str, interpretation: Interpretation, readout: Readout, last: Query | None) -> Reading | None:
    """None if the result has nothing to say on it."""
    query = read_query(question, readout.tables[0], last) if readout.tables else None
    if query and query.people and readout.of_person and query.unused:
        owns = [own for person in query.people for own in readout.of_person(person)][:_MOST_RESULTS]
        asked = [(own, named_topics(question, own)) for own in owns]
        said = [f"{own.origin} {' '.join(own.on_topics(question, topics))}" for own, topics in asked if topics]
        if said and "left_out" not in named_topics(question, readout):
            return Reading(from_a_result(said, readout, topics=["grade"]), replace(query, unused=()))
    named = named_topics(question, readout)
    is_of_figures = query and (not query.unused or (_names_a_figure(query) and not _OVER_MEASURES & set(named)))
    if query and "worst" in named and not re.search(r"(?i)\b(?:recordings?|files?|data|signal)\b", question):
        named.remove("worst")
    # The workflow's own sentence says more of an accuracy, and knows when alpha was strongest.
    is_worded = {"worst", "people"} & set(named) and not (query and (query.direction or query.kinds))
    is_worded = is_worded or "accuracy" in named or ("extremes" in named and "when" in question.lower())
    is_general = query and not query.levels[1:] and replace(query, levels=(), unused=(), is_difference=False) == Query()
    if is_general and is_of_figures and readout.workflow == "erp" and query and query.is_difference:
        return Reading(overview(readout), query)
    if query and is_of_figures and not is_worded and (reading := _figures(query, readout)):
        return reading
    if reading := _topics(question, interpretation, readout, named):
        is_only_an_overview = (
            not named and query and (query.people or query.channels or query.strangers or query.other_quantity)
        )
        if not is_only_an_overview or "verdicts" in interpretation.entries[0].figures:
            return reading
    return (
        _figures(query, readout)
        if query and replace(query, unused=(), is_difference=False, over="") != Query()
        else None
    )
