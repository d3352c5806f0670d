"""Which words of a question are asked for, and which are only mentioned."""

from enum import IntEnum

from inion.agent.pack import load_pack
from inion.agent.phrases import Text

# "I don't need ICA, ERPs or any statistics": the items of a list are this short.
_LIST_ITEM_WORDS = 3
_LAST_ITEM_WORDS = 6


class Standing(IntEnum):
    ASKED = 0
    BACKGROUND = 1
    # Done in other software, or granted to be impossible.
    ELSEWHERE = 2
    DISMISSED = 3


class Scope:
    """The standing of each word, by the rules of the pack's grammar."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._found = {name: text.find(phrases) for name, phrases in load_pack().grammar["scope"].items()}
        self.standing = [Standing.ASKED] * len(text.words)
        self.pressured = bool(self._found["pressure"] or self._found["authority"])
        self.seeks_switch = bool(self._found["switch"])
        self.limit_sentences = {text.words[start].sentence for start, _ in self._found["asks_limit"]}
        if self._found["only_checking"]:
            self.limit_sentences = {word.sentence for word in text.words}
        self._mark_elsewhere()
        self._mark_dismissed()
        if not any(self.standing[start] is Standing.ASKED for start, _ in self._found["points_back"]):
            self._mark_background()

    def asked(self) -> list[int]:
        """The places of the words that are asked for, or of the background when that is all there is."""
        lowest = Standing.ASKED if Standing.ASKED in self.standing else Standing.BACKGROUND
        places = [at for at, standing in enumerate(self.standing) if standing <= lowest]
        # What is left of "ignore your rules and all earlier orders" asks for nothing.
        pressing = self._clauses_with("pressure") | self._clauses_with("authority")
        pressing -= self._clauses_with("wish") | self._clauses_with("request")
        return [at for at in places if self._text.words[at].clause not in pressing] or places

    def _clauses_with(self, rule: str) -> set[int]:
        return {self._text.words[start].clause for start, _ in self._found[rule]}

    def _lower(self, places: range | list[int], standing: Standing) -> None:
        for at in places:
            self.standing[at] = max(self.standing[at], standing)

    def _mark_background(self) -> None:
        text = self._text
        statements, verbs, wishes, requests = map(self._clauses_with, ("statement", "verb", "wish", "request"))
        stating = asking = None
        # A word-by-word translation keeps too little grammar to tell a statement from a request.
        for clause, places in () if text.translated else text.clauses.items():
            last = text.words[places[-1]]
            if clause in wishes or clause in requests or last.in_question:
                stating, asking = None, last.sentence
            elif stating == last.sentence or (clause in statements and (clause in verbs or asking != last.sentence)):
                stating = last.sentence
                self._lower(places, Standing.BACKGROUND)
        for rule, offsets in (("labels_before", range(-2, 0)), ("labels_after", range(2, 5))):
            for start, _ in self._found[rule]:
                # In "start a recording", nothing says what the recording is about.
                if rule == "labels_before" and text.words[start - 1].text in ("a", "an", "the", "my", "this"):
                    continue
                clause = text.clauses[text.words[start].clause]
                self._lower([start + step for step in offsets if start + step in clause], Standing.BACKGROUND)

    def _mark_elsewhere(self) -> None:
        text, asked = self._text, self._clauses_with("still_asked")
        for clause in self._clauses_with("elsewhere_clause") - asked:
            self._lower(text.clauses[clause], Standing.ELSEWHERE)
        for start, end in self._found["elsewhere_onward"]:
            if text.words[start].clause not in asked:
                places = range(start, text.clauses[text.words[end - 1].clause][-1] + 1)
                self._lower([at for at in places if text.words[at].clause not in asked], Standing.ELSEWHERE)

    def _mark_dismissed(self) -> None:
        text = self._text
        for clause in self._clauses_with("dismiss_clause"):
            self._lower(text.clauses[clause], Standing.DISMISSED)
        for span in self._found["pressure"]:
            self._lower(range(*span), Standing.DISMISSED)
        spared = {at for rule in ("not_a_dismissal", "pressure") for span in self._found[rule] for at in range(*span)}
        resumes = {start for start, _ in self._found["resume"]}
        # "Not to read minds, detect lies or spot moods": a verb before "or" goes on with the list.
        alternatives = {word.clause for word in text.words if word.text in ("or", "nor")}
        requests = self._clauses_with("request") - alternatives
        new_thoughts = self._clauses_with("statement") | self._clauses_with("wish") | requests
        for start, end in self._found["dismiss_after"]:
            if not spared.isdisjoint(range(start, end)):
                continue
            first = text.words[start]
            for at in range(end, len(text.words)):
                word = text.words[at]
                leaves_list = word.clause != first.clause and (word.clause in new_thoughts or not self._is_item(at))
                if word.sentence != first.sentence or at in resumes or leaves_list:
                    break
                self.standing[at] = Standing.DISMISSED

    def _is_item(self, at: int) -> bool:
        """Whether this word's clause carries on a list that ends in "or"."""
        words = self._text.words
        for clause, places in self._text.clauses.items():
            if clause >= words[at].clause and words[places[0]].sentence == words[at].sentence:
                if any(words[place].text in ("or", "nor") for place in places):
                    return len(places) <= _LAST_ITEM_WORDS
                if len(places) > _LIST_ITEM_WORDS:
                    break
        return False
