"""A further question that means nothing by itself, such as "and 11" or "csv instead", made whole from the last one."""

import re

from inion.agent.summary import SITE
from inion.agent.words import NUMBER, Words

# The kinds of value that a bare follow-up can put in place of the last question's, or beside it.
_VALUES = (rf"(?<![\w.]){NUMBER}(?!\w|\.\d)|(?<=sub-)\d+", rf"\b{SITE}\b", r"\b(?:bdf|edf|csv|npz)\b")
_ADDING = r"^and\b|\b(?:too|as well|also)\b"
_LEANING = r"(?i)(?:and|but|so|ok|okay|now|also|same|then|for|with|without|what if|what about|how about)\b|why\W*$"
_PRONOUN = r"(?i)\b(?:it|that|this|those|them|they|there|one|instead|too)\b"
_SHORT_WORDS = 5


def with_value_changed(question: str, last: str) -> str | None:
    """The last question with this one's value, if a value is all that this one has."""
    for kind in _VALUES:
        words = Words(question)
        words.take(r"^no\b")
        values, earlier = words.take_all(kind), list(re.finditer(kind, Words(last).text, re.IGNORECASE))
        if len(values) != 1 or not earlier or words.unused():
            continue
        # A site by itself is understood as it stands. Only "as well" needs to know what was done with the last one.
        if kind == _VALUES[1] and not words.has(r"\b(?:too|as well|also)\b"):
            continue
        start, end = earlier[-1].span()
        text = Words(last).text
        if words.has(_ADDING) and kind != _VALUES[2]:
            return f"{text[:end]} and {values[0][0]}{text[end:]}"
        return f"{text[:start]}{values[0][0]}{text[end:]}"
    return None


def may_lean_on_the_last(question: str) -> bool:
    """Whether the question is so short, or so given to pronouns, that its subject may be in the last one."""
    word_count = len(question.split())
    return word_count <= _SHORT_WORDS or (word_count <= 2 * _SHORT_WORDS and bool(re.search(_PRONOUN, question)))


def leans_on_the_last(question: str) -> bool:
    """Whether the question opens as the sequel to another."""
    return bool(re.match(_LEANING, question.strip()))
