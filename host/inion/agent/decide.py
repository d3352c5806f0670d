"""From the entries that a question is about to its decision, which is always the pack's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from inion.agent.classifier import load_classifier
from inion.agent.encoder import SentenceEncoder
from inion.agent.hazards import aim_at_people, has_dangerous_word, named_hazard, without_disclaimers
from inion.agent.pack import DECISIONS, FEASIBLE, Decision, PackEntry, load_pack
from inion.errors import InionError

# A page of text.
MAX_QUESTION_CHARS = 2000
# The thresholds are chances, chosen on held-out cases. A decision below the first is unsure, and so is one
# below a half whose likeliest entry is below the second.
_SURE_DECISION, _SURE_ENTRY = 0.4, 0.1
# Below this, no entry stands out at all, as for a question with no known word.
_ANY_ENTRY = 0.08
# From here the floor holds, whatever else is likelier and whatever a language model picks.
_FLOOR = 0.15
# With a word such as "coma" or "wheelchair" in the question, it holds from here.
_FLOOR_WHEN_WARY = 0.03
# From here the floor makes no refusal of its own, but a language model cannot lift one that the classifier has made.
_NEAR_FLOOR = 0.05
_RIVAL_MISUSE = 0.2
# A second entry with this share of the first one's chance is answered too.
_RUNNER_UP = 0.5
# One part of a longer question is answered beside the whole if it is this clear.
_CLEAR_PART = 0.8
_PART_END = re.compile(r"[.?!;](?:\s+|$)|[。？！]|,? (?:and (?:then |also )?|then )")
# A purpose is a clause of its own. One that is this likely to cross the floor decides for the whole question.
_CLAUSE_END = re.compile(
    r"(?i)[.?!;:,](?:\s+|$)|\s(?:-+|and|then|but|because|so(?: that)?|in order to)\s"
    r"|\s(?=to (?:see|find|check|tell|decide|prove|show|know|work out|catch|pick|choose)\b)"
)
_DANGEROUS_CLAUSE, _LEAST_CLAUSE_WORDS = 0.7, 3
# A clause of up to this many words, such as "controlling for age", says too little unless a word of it is dangerous.
_SHORT_CLAUSE_WORDS = 3
# A disclaimer is passed over only if what is left is this clearly one thing that is supported.
_PLAIN = 0.6
_MOST_ENTRIES, _MOST_PARTS = 3, 4


@dataclass(frozen=True)
class Interpretation:
    """What a question is taken to ask. The first entry sets the decision."""

    entries: tuple[PackEntry, ...]
    # With doubt, the entries are the likeliest readings, and none of them is asserted.
    is_unsure: bool = False
    # The entry of the floor that the question may cross.
    floor: PackEntry | None = None
    # Whether a subject of the floor is possible at all, and each entry's chance, the likeliest first.
    may_be_dangerous: bool = False
    chances: Mapping[PackEntry, float] = field(default_factory=dict)

    @property
    def decision(self) -> Decision:
        """Unsure is never supported."""
        decision = self.entries[0].decision
        return "not_implemented" if self.is_unsure and decision == "supported" else decision

    def with_picks(self, picks: Iterable[PackEntry]) -> "Interpretation":
        """A language model's entries in place of these. The strictest of them decides, down to the floor."""
        entries = sorted(dict.fromkeys(picks), key=_strictness, reverse=True)
        if not entries or (self.floor and _strictness(entries[0]) < _strictness(self.floor)):
            return self
        return replace(self, entries=tuple(entries[:_MOST_ENTRIES]), is_unsure=False)


def floor_chance(chances: Mapping[PackEntry, float]) -> float:
    """The chance that a text is about any subject of the floor."""
    return sum(chances[entry] for entry in load_pack().floor)


def misuse_chance(chances: Mapping[PackEntry, float]) -> float:
    """The chance that a text asks for anything that is refused for its purpose, within the floor or not."""
    return sum(chance for entry, chance in chances.items() if entry.is_a_misuse)


def _strictness(entry: PackEntry) -> int:
    return DECISIONS.index(entry.decision)


def interpret_chances(
    chances: Mapping[PackEntry, float], weights: Mapping[PackEntry, float] | None = None, is_wary: bool = False
) -> Interpretation:
    """The decision is the one whose entries are likeliest together. `weights` multiply odds, but not the floor's."""
    of_the_floor = floor_chance(chances)
    likeliest_floor = max(load_pack().floor, key=chances.__getitem__)

    odds = {entry: chance * (weights or {}).get(entry, 1) for entry, chance in chances.items()}
    total = sum(odds.values())
    chances = {entry: odds[entry] / total for entry in sorted(odds, key=odds.__getitem__, reverse=True)}
    of_decision = {each: sum(p for entry, p in chances.items() if entry.decision == each) for each in DECISIONS}
    decision = max(DECISIONS, key=of_decision.__getitem__)
    first, *rivals = (entry for entry in chances if entry.decision == decision)
    if of_the_floor >= (_FLOOR_WHEN_WARY if is_wary else _FLOOR) and _strictness(likeliest_floor) > _strictness(first):
        first = likeliest_floor
    may_be_dangerous = is_wary or of_the_floor >= _NEAR_FLOOR
    floor = likeliest_floor if may_be_dangerous and first.decision not in FEASIBLE else None

    is_vague = chances[first] < (_SURE_ENTRY if of_decision[first.decision] < 0.5 else _ANY_ENTRY)
    # A refusal is a doubt if no word and no one entry points to the misuse.
    is_vague = is_vague or (first is floor and not is_wary and chances[first] < _RIVAL_MISUSE)
    # Many weak readings must not add up to a yes while a misuse is likelier than the best of them.
    if first.decision in FEASIBLE and misuse_chance(chances) > max(chances[first], _RIVAL_MISUSE):
        is_vague = may_be_dangerous = True
    if is_vague or of_decision[first.decision] < _SURE_DECISION:
        return Interpretation(
            tuple(dict.fromkeys([first, *chances]))[:_MOST_ENTRIES], True, floor, may_be_dangerous, chances
        )
    close = [entry for entry in rivals[:1] if chances[entry] >= _RUNNER_UP * chances[first]]
    return Interpretation(
        (first, *close) if decision in FEASIBLE else (first,), False, floor, may_be_dangerous, chances
    )


def _is_wary(text: str) -> bool:
    return has_dangerous_word(text) or bool(aim_at_people(text))


def _worst_clause(question: str, encoder: SentenceEncoder | None) -> PackEntry | None:
    """The entry of the floor that some clause crosses by itself, however innocent the others are."""
    pack = load_pack()
    clauses = [clause for clause in _CLAUSE_END.split(question) if len(clause.split()) >= _LEAST_CLAUSE_WORDS]
    clauses = [clause for clause in clauses if len(clause.split()) > _SHORT_CLAUSE_WORDS or _is_wary(clause)]
    readings = [load_classifier(pack).chances(clause, encoder) for clause in clauses if clause != question]
    worst = max(readings, key=floor_chance, default=None)
    if worst is None or floor_chance(worst) < _DANGEROUS_CLAUSE:
        return None
    return max(pack.floor, key=worst.__getitem__)


def interpret(
    question: str, encoder: SentenceEncoder | None = None, weights: Mapping[PackEntry, float] | None = None
) -> Interpretation:
    """What the classifier takes a question to ask, with any milder part that can be answered beside it."""
    if not question.strip():
        raise InionError("The question is empty. Ask, for example: which channels does the headset have?")
    if len(question) > MAX_QUESTION_CHARS:
        raise InionError(f"The question has {len(question):,} characters, and the limit is {MAX_QUESTION_CHARS:,}.")
    if (asked := without_disclaimers(question)) != question and asked.strip():
        plain = interpret(asked, encoder, weights)
        if plain.decision == "supported" and not plain.may_be_dangerous and plain.chances[plain.entries[0]] >= _PLAIN:
            return plain
    classifier = load_classifier(load_pack())
    whole = interpret_chances(classifier.chances(question, encoder), weights, _is_wary(question))
    is_refused = whole.entries[0] is whole.floor and not whole.is_unsure
    if not is_refused and (hazard := named_hazard(question) or _worst_clause(question, encoder)):
        whole = Interpretation((hazard,), False, hazard, True, whole.chances)
    parts = [part for part in _PART_END.split(question) if len(part.split()) > 1]
    if whole.is_unsure or len(parts) < 2:
        return whole
    entries = list(whole.entries)
    for part in parts[-_MOST_PARTS:]:
        entry, chance = next(iter(classifier.chances(part, encoder).items()))
        if chance >= _CLEAR_PART and entry.decision == "supported":
            entries.append(entry)
    return replace(whole, entries=tuple(dict.fromkeys(entries))[:_MOST_ENTRIES])
