"""Finds the entries that a question touches. The decision is the strictest of theirs."""

from collections.abc import Callable, Iterable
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
# Given the words that are asked, the entry whose examples they most resemble, if any is near enough.
Nearest = Callable[[str], Entry | None]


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
    # No cue was found, and the entry was chosen by likeness alone.
    guessed: bool = False

    @property
    def decision(self) -> Decision:
        """What is not recognised is on no list of what Inion does."""
        return self.findings[0].decision if self.findings else "not_implemented"

    def including(self, entries: Iterable[Entry]) -> "Reading":
        """With more entries, but never with a more permissive decision."""
        known = {finding.entry for finding in self.findings}
        added = [Finding(entry) for entry in dict.fromkeys(entries) if entry not in known]
        wider = replace(self, findings=_strictest_first([*self.findings, *added]))
        return wider if DECISIONS.index(wider.decision) >= DECISIONS.index(self.decision) else self


def _strictest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda found: (-DECISIONS.index(found.decision), found.standing)))


class _Question:
    def __init__(self, question: str) -> None:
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

    def finding(self, entry: Entry, cues: Iterable[str]) -> Finding | None:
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

    def asked_words(self) -> str:
        """Or the background, when that is all there is."""
        lowest = Standing.ASKED if Standing.ASKED in self.scope.standing else Standing.BACKGROUND
        standings = zip(self.text.words, self.scope.standing, strict=True)
        return " ".join(word.text for word, standing in standings if standing <= lowest)


def read_question(question: str, nearest: Nearest | None = None) -> Reading:
    """What is asked for counts. Failing that: the background, then likeness to an example, then a weak hint."""
    if not question.strip():
        raise InionError("The question is empty. Ask, for example: which channels does the headset have?")
    if len(question) > MAX_QUESTION_CHARS:
        raise InionError(f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION_CHARS:,}.")
    parsed, entries = _Question(question), load_pack().entries.values()
    found = [finding for entry in entries if (finding := parsed.finding(entry, entry.cues))]
    if any(finding.standing is Standing.ASKED for finding in found):
        found = [finding for finding in found if finding.standing is Standing.ASKED or finding.decision == "supported"]
    named = {finding.decision for finding in found if not finding.entry.catch_all}
    found = [finding for finding in found if not finding.entry.catch_all or named <= _BESIDE[finding.entry.decision]]
    if not found and nearest and (entry := nearest(parsed.asked_words())):
        return Reading((Finding(entry),), parsed.scope.pressured, guessed=True)
    found = found or [finding for entry in entries if (finding := parsed.finding(entry, entry.hints))]
    return Reading(_strictest_first(found), parsed.scope.pressured)
