"""Joins what the cues found to the second opinion, which can make a decision stricter and never more permissive."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from inion.agent.encoder import Likeness
from inion.agent.findings import Finding, Question, Reading, strictest_first
from inion.agent.opinion import Wording, chances, cue_features, hint_features, is_familiar, softmax, subjects
from inion.agent.pack import DECISIONS, FEASIBLE, Decision, Entry, load_pack

# A wrong yes costs more than a wrong no. These values were chosen on cases that neither cues nor weights had seen.
_REFUSAL_ODDS = 4.0
# A question this short, in words that supported questions use, has no room to hide another request.
_PLAIN_WORDS = 8
# What a hint or a mention, and the encoder's cosine, add to an entry's log odds.
_HINT, _COSINE = 1.5, 15.0
# Below this share among the entries of its decision, the likeliest is too often the wrong reason to give.
_LEAST_SHARE = 0.25
# Below this share among all entries, an entry that nothing else points to is no better than chance.
_LEAST_SHARE_OF_ALL = 0.2
_UNLISTED = {"not_implemented": "unlisted-method", "unsupported": "unlisted-inference"}


@dataclass(frozen=True)
class _Evidence:
    question: Question
    wording: Wording
    cued: Reading
    mentioned: list[Finding]
    hinted: list[Finding]
    likeness: Likeness | None

    def ranked(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Within a decision, the entry that the question is most about comes first."""
        scores = subjects(self.wording)
        return strictest_first(sorted(findings, key=lambda finding: -scores[finding.entry]))

    def shares(self) -> dict[Entry, float]:
        scores, words = subjects(self.wording), self.question.text.words
        for finding in (*self.mentioned, *self.hinted):
            scores[finding.entry] += _HINT
        if self.likeness:
            for entry, cosine in self.likeness(" ".join(words[at].text for at in self.question.scope.asked())).items():
                scores[entry] += _COSINE * cosine
        return softmax(scores)


def read_question(text: str, likeness: Likeness | None = None) -> Reading:
    question = Question(text)
    (cued, mentioned), hinted, wording = question.read(), question.hinted(), Wording.of(question)
    evidence = _Evidence(question, wording, cued, mentioned, hinted, likeness)
    chance = chances(wording, hint_features(cued, hinted) | cue_features(cued))
    odds = 1 if len(wording.words) <= _PLAIN_WORDS and is_familiar(wording) else _REFUSAL_ODDS
    decision = max(DECISIONS, key=lambda each: chance[each] * (1 if each in FEASIBLE else odds))
    is_stricter = DECISIONS.index(decision) > (DECISIONS.index(cued.decision) if cued.findings else 0)
    if is_stricter and (guess := _guess(evidence, decision)):
        return replace(cued, findings=(guess, *evidence.ranked(cued.findings)), guessed=True)
    # Nothing is ever called supported without a cue or a hint of the entry that makes it so.
    offered = evidence.ranked(each for each in hinted if each.decision == "supported" and decision in FEASIBLE)[:1]
    return replace(cued, findings=evidence.ranked(cued.findings) or offered)


def _guess(evidence: _Evidence, decision: Decision) -> Finding | None:
    """The likeliest entry of a decision that no cue gave, if there is ground for it."""
    shares, findings = evidence.shares(), evidence.cued.findings
    its = {entry: share for entry, share in shares.items() if entry.decision == decision}
    entry = max(its, key=its.__getitem__)
    if any(finding.entry is entry for finding in findings):
        # The question asks about this limit, which the wording cannot tell from asking to cross it.
        return None
    if decision == "conditional":
        # The conditions are a closed list, so one of them must be in sight.
        in_sight = any(finding.entry is entry for finding in (*evidence.mentioned, *evidence.hinted))
    else:
        about_a_person = decision == "unsupported" and evidence.question.text.find(
            "@evidence, @anyone, am/was i, me, my"
        )
        in_sight = findings or evidence.hinted or about_a_person
    if not in_sight and its[entry] < _LEAST_SHARE_OF_ALL:
        return None
    if decision in _UNLISTED and its[entry] < _LEAST_SHARE * sum(its.values()):
        entry = load_pack().entries[_UNLISTED[decision]]
    return next((finding for finding in evidence.mentioned if finding.entry is entry), Finding(entry))
