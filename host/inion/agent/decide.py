"""Finds the entries that a question touches. The decision is the strictest of theirs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from inion.agent.opinion import chances, strange_words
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
# A feasible reading is overruled when its chance against the likeliest stricter decision is under this. The values come
# from cases that neither the cues nor the weights had seen, and trade a few wrong refusals for fewer wrong acceptances.
_DOUBT = {"supported": 0.12, "conditional": 0.05}
# The same, when only a hint found the reading.
_DOUBT_OF_A_HINT = 0.3
# A wrong yes costs more than a wrong no, so a guess of "conditional" must be likelier than all the others together.
_SURE_ENOUGH = 0.5
_UNLISTED = {"not_implemented": "unlisted-method", "unsupported": "unlisted-inference"}
# Given the words that are asked and a decision, the entry with that decision whose examples they most resemble.
Nearest = Callable[[str, Decision], Entry | None]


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
    # No cue found the first entry: it was chosen by the wording and by likeness.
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


class Question:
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

    def revives(self, finding: Finding) -> bool:
        """Whether the request goes on about this background, as in "We use Postgres. Write the values to it"."""
        return any(
            standing is Standing.ASKED for standing, _ in self._mentions(finding.entry.revived_by, Standing.ASKED)
        )

    def hinted(self, decision: Decision) -> list[Finding]:
        entries = [entry for entry in load_pack().entries.values() if entry.decision == decision]
        return list(_strictest_first(found for entry in entries if (found := self.finding(entry, entry.hints))))

    def signs(self) -> list[str]:
        """What the second opinion learns from the cues. Refusing cues are left out: they fit every training case."""
        entries = [entry for entry in load_pack().entries.values() if entry.decision == "supported"]
        found = [f"found:{entry.id}" for entry in entries if self.finding(entry, entry.cues)] or ["found:none"]
        return found + [f"hinted:{decision}" for decision in DECISIONS[1:] if self.hinted(decision)]

    def second_opinion(self, reading: Reading, background: list[Finding], nearest: Nearest, doubt: float) -> Reading:
        """The wording can overrule a feasible reading, or stand in for none. It never makes one more permissive."""
        chance = chances(self.text, self.scope, self.signs())
        level = DECISIONS.index(reading.decision) if reading.findings else 0
        stricter = list(DECISIONS[level + 1 :])
        hinted = {decision: self.hinted(decision) for decision in stricter}
        # The conditions are a closed list, so one of them must be in sight.
        if "conditional" in stricter and (chance["conditional"] < _SURE_ENOUGH or not hinted["conditional"]):
            stricter.remove("conditional")
        decision = max(stricter, key=chance.__getitem__)
        named = [finding for finding in background if finding.decision == decision] or hinted[decision]
        if reading.findings:
            in_sight = decision != "conditional" and (level or hinted["conditional"])
            own = chance["supported"] + (chance["conditional"] if in_sight else 0)
            # Only a word that supported questions never use can ask for something that Inion lacks.
            plausible = named or strange_words(self.text, self.scope)
            if not plausible or own / (own + chance[decision]) >= doubt:
                return reading
        elif chance["supported"] >= _SURE_ENOUGH:
            # It may well be feasible, so "I do not recognise that" is truer than any refusal.
            return reading
        if not named:
            entry = nearest(" ".join(self.text.words[at].text for at in self.scope.asked()), decision)
            on_topic = decision == "unsupported" and self.text.find("@evidence, @anyone, i, me, my")
            if not (entry or reading.findings or on_topic):
                return reading
            named = [Finding(entry or load_pack().entries[_UNLISTED[decision]])]
        first = [replace(finding, inquiry=False) for finding in named[:2]]
        return replace(reading, findings=(*first, *reading.findings), guessed=True)


def read_question(question: str, nearest: Nearest | None = None) -> Reading:
    """What is asked for counts. Failing that: the background, then a hint. With no `nearest`, cues alone decide."""
    if not question.strip():
        raise InionError("The question is empty. Ask, for example: which channels does the headset have?")
    if len(question) > MAX_QUESTION_CHARS:
        raise InionError(f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION_CHARS:,}.")
    parsed, entries = Question(question), load_pack().entries.values()
    found = [finding for entry in entries if (finding := parsed.finding(entry, entry.cues))]
    found = [replace(each, standing=Standing.ASKED) if parsed.revives(each) else each for each in found]
    background = []
    if any(finding.standing is Standing.ASKED for finding in found):
        background = [each for each in found if each.standing is not Standing.ASKED and each.decision != "supported"]
        found = [finding for finding in found if finding not in background]
    named = {finding.decision for finding in found if not finding.entry.catch_all}
    found = [finding for finding in found if not finding.entry.catch_all or named <= _BESIDE[finding.entry.decision]]
    findings = _strictest_first(found or parsed.hinted("supported"))
    reading = Reading(findings, parsed.scope.pressured, parsed.scope.seeks_switch)
    if not nearest or (findings and reading.decision not in FEASIBLE):
        return reading
    if found:
        return parsed.second_opinion(reading, background, nearest, _DOUBT[reading.decision])
    second = parsed.second_opinion(reading, background, nearest, _DOUBT_OF_A_HINT)
    # A hint that was overruled is no feasible part to offer.
    return replace(
        second, findings=tuple(each for each in second.findings if each not in findings or not second.guessed)
    )
