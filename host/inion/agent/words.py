"""A question, and the account of which of its words were used.

Each reader takes the words that it understands. What is left at the end, less the words that mean nothing by
themselves, is what the answer lists as not used. So a reader cannot drop a part of a request by overlooking it.
"""

import re
from collections.abc import Iterable, Sequence

from inion.agent.pack import load_pack

# It stands for each character that was used, so that positions stay as they are.
USED = "¦"
NUMBER = r"-?(?:\d{1,7}(?:\.\d{1,6})?|\.\d{1,6})"
QUOTED = r"""(?:"[^"¦]+"|(?<!\w)'[^'¦]+'|`[^`¦]+`)"""
# Between the items of a list.
AND = r"(?:\s*,\s*(?:and\s+|or\s+)?|\s+(?:and|or|plus)\s+|\s*[&+/]\s*)"
# The verbs by which anything is left out.
LEAVE_OUT = (
    r"(?:exclud\w+|without|drop(?:ping)?|(?:leav(?:e|ing)|tak(?:e|ing)|throw(?:ing)?|cut(?:ting)?) (?:out|away|off)"
    r"|except(?: for)?|skip(?:ping)?|omit(?:ting)?|ignor(?:e|ing)|remov(?:e|ing)|reject(?:ing)?|discard(?:ing)?"
    r"|kick(?:ing)? out|chuck(?: out)?|toss(?: out)?|ditch|lose|apart from|other than|get rid of|(?:do not"
    r"|don't|dont) (?:use|include)|not)"
)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NUMBER_WORDS = {word: number for number, word in enumerate(_SMALL.split())}
_NUMBER_WORDS |= {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_TIME = r"(?:second|minute|hour)"
# Other ways to write a number or a range, in the order in which they are rewritten.
_SPELLINGS = (
    (r"\b(do|did|does|is|was|were|ca)nt\b", r"\1n't"),
    (r"\b([2-9])0[ -]([1-9])\b(?= (?:seconds|minutes|hertz))", r"\1\2"),
    (r"\b([2-9])0[ -]one\b", r"\g<1>1"),
    (r"\b(\d+) and a half\b", r"\1.5"),
    (rf"\b(?:an?|1) ({_TIME}) and a half\b", r"1.5 \1s"),
    (rf"\b(?:a )?half(?: an?|-)? ?({_TIME})\b", r"0.5 \1s"),
    (rf"\b(?:a )?quarter of an? ({_TIME})\b", r"0.25 \1s"),
    (r"\ban? (minute|hour)\b|\ba (second)\b(?= (?:after|before|of|long|apart|to)|[,.?]|$)", r"1 \1\2"),
    (rf"\b(first|last|final) ({_TIME})\b", r"\1 1 \2"),
    (r"\bthe second minute\b", "60 to 120 s"),
    (rf"\bbetween (second|minute) ({NUMBER}) and (?:\1 )?({NUMBER})", r"from \2 to \3 \1s"),
    (rf"\btmin ?=? ?({NUMBER}),? (?:and )?tmax ?=? ?({NUMBER})", r"epochs \1 to \2 s"),
    (rf"\b(?:raw\.)?(filter|baseline|crop)=? ?\(({NUMBER}), ?({NUMBER})\)", r"\1 \2 to \3"),
    (rf"\bl_freq ?= ?({NUMBER}),? h_freq ?= ?({NUMBER})", r"filter \1 to \2 Hz"),
    (rf"\bbetween ({NUMBER}) ?(m?s|hz|seconds?|minutes?)? and ({NUMBER})", r"from \1 \2 to \3"),
    (rf"\b(second|minute)s? ({NUMBER}) ?(?:to|-|until) ?(?:\1 )?({NUMBER})\b(?! ?(?:m?s|sec|min))", r"\2 to \3 \1s"),
    (rf"(?<!-)\b(span|window|epochs?) ({NUMBER}), ?({NUMBER})", r"\1 \2 to \3"),
    (r"\b(from|to|at) minus (?=\d)", r"\1 -"),
)
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "’": "'", "‘": "'", "“": '"', "”": '"', "μ": "µ", "→": "->", USED: " "}
)
_WORD = re.compile(r"'(?:s|d|re|ve|ll)\b|\w+(?:[/=]\w+)+|-?\d[\w.]*(?<!\.)|[^\W\d]\w*(?:'\w+)?|[<>]")
_CLAUSE_BREAK = re.compile(rf"(?i)[,;.?!](?:\s|$)|{USED}|\b(?:and|but|then)\b")


def _in_digits(question: str) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in question.translate(_TYPOGRAPHY)).split())
    # "One" is mostly a pronoun.
    text = re.sub(
        rf"(?i)\bone(?=[ -](?:{_TIME}|to |and a half))|(?:(?<=run )|(?<=subject )|(?<=participant )"
        r"|(?<=person )|(?<=number ))one",
        "1",
        text,
    )
    numbers = "|".join(word for word in _NUMBER_WORDS if word != "one")
    text = re.sub(
        rf"(?i)(?<![\w/_.-])({numbers})(?![\w/]|\.\w)", lambda word: str(_NUMBER_WORDS[word[1].lower()]), text
    )
    text = re.sub(r"(?<![\w.:])(\d{1,3}):([0-5]\d)(?![\w:])", lambda at: f"{int(at[1]) * 60 + int(at[2])} s", text)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return " ".join(text.split())


def is_filler(word: str) -> bool:
    """Whether a word, such as "please" or "the", changes no plan and no query."""
    stem = re.sub(r"'(?:s|d|re|ve|ll)$", "", word.casefold())
    return not stem or stem in load_pack().fillers


def any_of(names: Iterable[str]) -> str:
    """A pattern for these names as whole words, the longest first. Spaces and underscores are alike."""
    spelt = [re.sub(r"(?:\\ |_)+", "[ _-]?", re.escape(name)) for name in sorted(set(names), key=len, reverse=True)]
    return rf"(?<![^\W_])(?:{'|'.join(filter(None, spelt)) or '(?!)'})(?:s?(?![^\W_]))"


def name_among(typed: str, names: Iterable[str]) -> str | None:
    """The name that was typed, in any case and spacing, or in the plural."""
    by_key = {re.sub(r"[\s_-]", "", name.casefold()): name for name in names}
    key = re.sub(r"[\s_-]", "", unquoted(typed).casefold())
    return by_key.get(key) or by_key.get(key.removesuffix("s")) or by_key.get(f"{key}s")


def with_own_names(question: str, names: Sequence[str]) -> str:
    """The question with each task or condition called as the data call it: "imagined" for "imagery"."""
    for alike in map(str.split, load_pack().about["words"]["task_names"]):
        own = [name for name in names if name.lower() in alike]
        if len(own) == 1:
            question = re.sub(rf"(?i)(?<![\w/=-])(?:{'|'.join(alike)})(?![\w/=-]|\.\w)", own[0], question)
    return question


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


class Words:
    """`text` is the question with its numbers in digits, and `rest` the same with what was used blanked out."""

    def __init__(self, question: str) -> None:
        self.text = self.rest = _in_digits(question)

    def has(self, pattern: str) -> bool:
        """Whether the question has this, used or not."""
        return bool(re.search(pattern, self.text, re.IGNORECASE))

    def find(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.rest, re.IGNORECASE)

    def find_all(self, pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(pattern, self.rest, re.IGNORECASE))

    def use(self, start: int, end: int) -> None:
        self.rest = self.rest[:start] + USED * (end - start) + self.rest[end:]

    def pass_over(self, start: int, end: int) -> None:
        """Use words that add nothing, and leave those on either side in one clause."""
        self.rest = self.rest[:start] + " " * (end - start) + self.rest[end:]

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := self.find(pattern):
            self.use(*match.span())
        return match

    def take_all(self, pattern: str) -> list[re.Match[str]]:
        matches = self.find_all(pattern)
        for match in matches:
            self.use(*match.span())
        return matches

    def clause_before(self, at: int) -> tuple[int, int]:
        """The unused words that lead up to a place, back to the last comma, "and" or used word."""
        return max((each.end() for each in _CLAUSE_BREAK.finditer(self.rest, 0, at)), default=0), at

    def clause_after(self, at: int) -> tuple[int, int]:
        end = _CLAUSE_BREAK.search(self.rest, at)
        return at, end.start() if end else len(self.rest)

    def take_in(self, span: tuple[int, int], pattern: str) -> bool:
        """Use every match within a clause, and say whether there was one."""
        matches = list(re.finditer(pattern, self.rest[slice(*span)], re.IGNORECASE))
        for match in matches:
            self.use(span[0] + match.start(), span[0] + match.end())
        return bool(matches)

    def unused(self) -> list[str]:
        """Each stretch of unused words that means anything, from its first such word to its last."""
        phrases = []
        for stretch in re.split(rf"{USED}+|[,;.?!]\s| and ", self.rest):
            if meant := [word for word in _WORD.finditer(stretch) if not is_filler(word[0])]:
                phrases.append(stretch[meant[0].start() : meant[-1].end()])
        return phrases
