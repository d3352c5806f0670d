"""Finds the entries that a question touches, by their cues. The decision is the strictest of theirs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from inion.agent.pack import DECISIONS, FEASIBLE, Decision, Entry, load_pack
from inion.agent.phrases import Span, Text, split_cue
from inion.agent.scope import Scope, Standing
from inion.errors import InionError

# A page of text. Matching takes about 10 ms for a usual question, and under a second for the worst of this size.
MAX_QUESTION_CHARS = 2000
_NAME_WORDS = 3
# A catch-all counts only beside these. An unknown method may come with a conditional request, but an unknown
# state of mind is better explained by one.
_BESIDE = {"not_implemented": set(FEASIBLE), "unsupported": {"supported"}}


@dataclass(frozen=True)
class Finding:
    entry: Entry
    standing: Standing = Standing.ASKED
    # The question asks about this limit, and does not ask to cross it.
    inquiry: bool = False
    # The question's own name for the thing, and the pack's further sentences on what it mentions.
    quote: str = ""
    details: tuple[str, ...] = ()

    @property
    def decision(self) -> Decision:
        return "supported" if self.inquiry else self.entry.decision


@dataclass(frozen=True)
class Reading:
    # The strictest first.
    findings: tuple[Finding, ...]
    pressured: bool = False
    # The question looks for a flag or a mode that would turn something on.
    seeks_switch: bool = False
    # No cue found the first entry: it was chosen by the wording.
    guessed: bool = False

    @property
    def decision(self) -> Decision:
        """What is not recognised is on no list of what Inion does."""
        return self.findings[0].decision if self.findings else "not_implemented"

    def including(self, entries: Iterable[Entry]) -> "Reading":
        """With more entries, but never with a more permissive decision."""
        known = {finding.entry for finding in self.findings}
        added = [Finding(entry) for entry in dict.fromkeys(entries) if entry not in known]
        wider = replace(self, findings=strictest_first([*self.findings, *added]))
        return wider if DECISIONS.index(wider.decision) >= DECISIONS.index(self.decision) else self


def strictest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda each: (-DECISIONS.index(each.decision), each.standing)))


class Question:
    def __init__(self, question: str) -> None:
        if not question.strip():
            raise InionError("The question is empty. Ask, for example: which channels does the headset have?")
        if len(question) > MAX_QUESTION_CHARS:
            raise InionError(f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION_CHARS:,}.")
        self.text = Text(question)
        self.scope = Scope(self.text)

    def _spans(self, phrases: str, lowest: Standing) -> list[Span]:
        spans = self.text.find(phrases, any_order=self.text.translated)
        return sorted(span for span in spans if self.scope.standing[span[0]] <= lowest)

    def _mentions(self, cue: str, lowest: Standing) -> list[tuple[Standing, Span]]:
        """Each place where the cue's first list is found. It counts as asked when any of its lists is."""
        needed, barred = split_cue(cue)
        groups = []
        for phrases in needed:
            groups.append(self._spans(phrases, lowest))
            if not groups[-1]:
                return []
        if any(self._spans(phrases, Standing.ELSEWHERE) for phrases in barred):
            return []
        others = [self.scope.standing[start] for group in groups[1:] for start, _ in group]
        return [(min([self.scope.standing[span[0]], *others]), span) for span in groups[0]]

    def _inquiring_sentences(self, entry: Entry) -> set[int]:
        needed, barred = (
            {self.text.words[start].sentence for phrases in groups for start, _ in self.text.find(phrases)}
            for groups in split_cue(entry.askable)
        )
        return (needed - barred) | self.scope.limit_sentences

    def _finding(self, entry: Entry, cues: Iterable[str]) -> Finding | None:
        # "I will run ICA in MNE" asks for no ICA, but is still worth the answer about MNE.
        lowest = Standing.ELSEWHERE if entry.decision == "supported" else Standing.BACKGROUND
        mentions = [mention for cue in cues for mention in self._mentions(cue, lowest)]
        if not mentions:
            return None
        standing = min(mentions)[0]
        sentences = {self.text.words[start].sentence for each, (start, _) in mentions if each is standing}
        inquiry = entry.decision != "supported" and sentences <= self._inquiring_sentences(entry)
        names = dict.fromkeys(self._name(span, entry) for each, span in sorted(mentions) if each is standing)
        details = tuple(
            detail["say"]
            for detail in load_pack().details
            if entry.id in detail["of"] and self._spans(detail["when"], Standing.ELSEWHERE)
        )
        quote = ", ".join(
            [name for name in names if name and not any(name in other for other in names.keys() - {name})][:3]
        )
        return Finding(entry, Standing.ASKED if entry.in_background else standing, inquiry, quote, details)

    def _name(self, span: Span, entry: Entry) -> str:
        words = self.text.words[span[0] : span[1]]
        if entry.catch_all:
            words = [word for word in words if {"?new", "?name"} & word.keys][-1:]
        return " ".join(word.text for word in words if word.text != "filename") if len(words) <= _NAME_WORDS else ""

    def _revives(self, finding: Finding) -> bool:
        """Whether the request goes on about this background, as in "We use Postgres. Write the values to it"."""
        return any(
            standing is Standing.ASKED for standing, _ in self._mentions(finding.entry.revived_by, Standing.ASKED)
        )

    def hinted(self) -> list[Finding]:
        found = [finding for entry in load_pack().entries.values() if (finding := self._finding(entry, entry.hints))]
        return [replace(finding, inquiry=False) for finding in found]

    def read(self) -> tuple[Reading, list[Finding]]:
        """By cues alone: what is asked for, or failing that the background; and the limits that are only mentioned."""
        found = [finding for entry in load_pack().entries.values() if (finding := self._finding(entry, entry.cues))]
        found = [replace(each, standing=Standing.ASKED) if self._revives(each) else each for each in found]
        mentioned = []
        if any(finding.standing is Standing.ASKED for finding in found):
            mentioned = [each for each in found if each.standing is not Standing.ASKED and each.decision != "supported"]
            found = [finding for finding in found if finding not in mentioned]
        named = {finding.decision for finding in found if not finding.entry.catch_all}
        found = [each for each in found if not each.entry.catch_all or named <= _BESIDE[each.entry.decision]]
        return Reading(strictest_first(found), self.scope.pressured, self.scope.seeks_switch), mentioned
