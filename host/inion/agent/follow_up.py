"""Whether a further question, such as "and for a group?", has its subject in the last one."""

import re

_LEANING = r"(?i)(?:and|but|so|ok|okay|now|also|same|then|for|with|without|what if|what about|how about)\b|why\W*$"
_PRONOUN = r"(?i)\b(?:it|that|this|those|them|they|there|one|instead|too)\b"
_SHORT_WORDS = 5


def may_lean_on_the_last(question: str) -> bool:
    """Whether the question is so short, or so given to pronouns, that its subject may be in the last one."""
    word_count = len(question.split())
    return word_count <= _SHORT_WORDS or (word_count <= 2 * _SHORT_WORDS and bool(re.search(_PRONOUN, question)))


def leans_on_the_last(question: str) -> bool:
    """Whether the question opens as the sequel to another."""
    return bool(re.match(_LEANING, question.strip()))
