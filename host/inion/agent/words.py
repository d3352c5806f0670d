"""From a question as it was typed to plain English words: shorthand spelt out, typos mended, languages translated."""

import re
import string
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain

from inion.agent.pack import load_pack

_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_][^\W_]*|[.?!;\n]+|[,:()—–]| - ")
_FILE_NAME = re.compile(r"(?<![\w./\\~-])([\w./\\~-]*\w)\.([a-z][a-z0-9]{1,6})\b(?![.(]\w)", re.ASCII)
_CONTRACTIONS = (
    (r"\b(e\.g|i\.e|vs|etc|dr|approx)\.", r"\1"), (r"\bw/o\b", "without"), (r"\bw/", "with "), ("%", " percent "),
    (r"(?<=\w)n't\b", "nt"), (r"'ll\b", " will"), (r"'d\b", " would"), (r"'re\b", " are"), (r"'ve\b", " have"),
    (r"'m\b", " am"), (r"\b(it|that|what|there|he|she|who|where|how)'s\b", r"\1 is"), (r"'s\b", ""), ("&", " and "),
    ("α", " alpha "), ("β", " beta "), ("θ", " theta "), ("γ", " gamma "), ("δ", " delta "),
    (r"(?<=[a-z0-9])(?=[\uac00-\ud7af])", " "),
    (r"\bill (?=do|run|handle|use|take)", "i will "), (r"(?<!\w)\.set\b", "dot set"), (r"(?<=\s)\.(?=\w)", ""),
)  # fmt: skip
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_OTHER_SCRIPT = re.compile(r"[\u0400-\u06ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_ENDINGS = (
    ("s", ""),
    ("ses", "s"),
    ("xes", "x"),
    ("hes", "h"),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ied", "y"),
    ("ing", ""),
    ("ing", "e"),
)
# A shorter stem turns up by chance inside longer words.
_SHORTEST_INNER_STEM = 6


@dataclass(frozen=True)
class Word:
    text: str
    # Everything that a phrase may call this word: its base forms, its stems, and its kinds (#, ?rare, ?name, ?new).
    keys: frozenset[str]
    clause: int
    sentence: int
    in_question: bool


def _fold(text: str) -> str:
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    return unicodedata.normalize("NFC", bare).replace("’", "'").replace("。", ".").replace("、", ",").replace("ß", "ss")


@cache
def _vocabulary() -> frozenset[str]:
    """The words and stems of every cue."""
    pack = load_pack()
    phrases = [*pack.concepts.values(), *pack.grammar["scope"].values(), *pack.grammar["synonyms"].values()]
    phrases += [
        cue
        for entry in pack.entries.values()
        for cue in (*entry.cues, *(entry.hints if entry.decision == "supported" else ()))
    ]
    return frozenset(re.findall(r"(?<![@?#\w])[a-z]\w*\*?", " ".join(phrases)))


@cache
def _synonyms() -> dict[str, list[str]]:
    table = load_pack().grammar["synonyms"]
    words = {word for line in table.values() for word in line.split()}
    return {word: [key for key, line in table.items() if word in line.split()] for word in words}


@cache
def _pack_prose() -> frozenset[str]:
    pack = load_pack()
    prose = [text for entry in pack.entries.values() if entry.decision == "supported" for text in pack.sentences(entry)]
    return frozenset(re.findall(r"[a-z]\w*", " ".join([*prose, pack.grammar["everyday"]]).lower()))


def _forms(word: str) -> set[str]:
    forms = {word}
    for ending, replacement in _ENDINGS:
        if word.endswith(ending) and len(base := word.removesuffix(ending) + replacement) > 2 and word[-2:] != "ss":
            # "Firing" is not of "fir", which would double its last letter.
            if ending in ("ed", "ing") and re.fullmatch("[^aeiou][aeiou][^aeiouwxy]", base):
                continue
            forms.add(base)
            if len(ending) > 1 and base[-1] == base[-2]:
                forms.add(base[:-1])
    return forms


def base_form(word: str) -> str:
    return min(_forms(word), key=lambda form: (len(form), form))


def _keys(word: str) -> set[str]:
    return _forms(word) | {word[:length] + "*" for length in range(3, min(len(word), 20) + 1)}


def _is_ours(word: str) -> bool:
    return not (_keys(word).isdisjoint(_vocabulary()) and _forms(word).isdisjoint(_pack_prose()))


def _is_listed(word: str) -> bool:
    return len(word) < 3 or not _forms(word).isdisjoint(load_pack().ordinary_words)


def _is_ordinary(word: str) -> bool:
    kin = (word.removesuffix("ly"), word.removeprefix("re"), word.removeprefix("un"), word.replace("is", "iz"))
    return any(map(_is_listed, (word, *kin)))


def _slips(word: str) -> Iterator[str]:
    """What may have been meant, likeliest slip first. A short word is one letter from too many others."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    yield from (head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1)
    yield from (head + letter + tail for head, tail in cuts[1:] for letter in string.ascii_lowercase)
    if len(word) > 4:
        yield from (head + tail[1:] for head, tail in cuts[1:-1])
        yield from (head + letter + tail[1:] for head, tail in cuts[1:-1] for letter in string.ascii_lowercase)


def _mend(word: str) -> str:
    if not (3 < len(word) < 25 and word.isalpha() and word.isascii()) or _is_ours(word) or _is_listed(word):
        return word
    slips = list(_slips(word))
    ordinary = [slip for slip in slips if slip in load_pack().ordinary_words]
    exact = (slip for slip in slips if slip in _vocabulary())
    if _is_ordinary(word):
        return next(exact, word)
    # A stem takes any ending, so only a long one vouches for a word that is in no list.
    stemmed = (slip for slip in slips if any(len(key) > 6 for key in _keys(slip) & _vocabulary()))
    return next(chain(exact, filter(_is_ours, ordinary), stemmed, ordinary), word)


@cache
def _glossary() -> dict[str, str]:
    return {
        _fold(foreign).replace("_", " "): english.replace("^", ",")
        for english, line in load_pack().glossary["words"].items()
        for foreign in line.split()
    }


def _is_foreign(text: str) -> bool:
    words, glossary = re.findall(r"[a-z]+", text.lower()), load_pack().glossary
    foreign, english = (set(glossary[name].split()) for name in ("foreign", "english"))
    votes = sum(
        (word in foreign or not (_is_ordinary(word) or _is_ours(word))) - 2 * (word in english) for word in words
    )
    return bool(_OTHER_SCRIPT.search(text)) or (votes > 1 and not foreign.isdisjoint(words))


def _translate(text: str) -> str:
    """Takes the longest glossary word at each place. Stems are found inside compounds too."""
    glossary, pieces, at = _glossary(), [], 0
    text = re.sub(r"['-]", " ", text)
    while at < len(text):
        unspaced = bool(_UNSPACED.match(text, at))
        at_start = at == 0 or not text[at - 1].isalnum() or bool(_UNSPACED.match(text, at - 1))
        for end in range(min(at + 30, len(text)), at, -1):
            piece = text[at:end].lower()
            whole = unspaced or (at_start and not text[end : end + 1].isalnum())
            english = glossary.get(piece) if whole else None
            if english is None and (at_start or len(piece) >= _SHORTEST_INNER_STEM):
                english = glossary.get(piece + "*")
            if english is not None:
                # What is left of an inflected word is no word of its own.
                ending = None if unspaced else re.match(r"[^\W\d]{1,4}\b", text[end:])
                pieces.append(f" {english} ")
                at = end + (ending.end() if ending else 0)
                break
        else:
            pieces.append(" " if unspaced else text[at])
            at += 1
    return "".join(pieces)


def _without_file_names(text: str) -> str:
    telling = load_pack().grammar["file_words"].split()

    def replace(match: re.Match[str]) -> str:
        parts = [part for part in re.findall("[a-z]+", match[1].lower()) if part in telling]
        return " ".join([*parts, "filename", match[2]])

    return _FILE_NAME.sub(replace, text)


def _kinds(word: str, capitalised: bool, translated: bool) -> set[str]:
    if word[0].isdecimal():
        ranges = load_pack().grammar["numbers"].items()
        return {"#", *(f"#{name}" for name, (low, high) in ranges if low <= float(word) <= high)}
    if _is_ours(word) or len(word) < 3 or re.fullmatch(r"[a-z]+\d+", word):
        return set()
    if translated:
        return {"?name"} if capitalised else set()
    return {"?new"} | ({"?name"} if capitalised else set()) | (set() if _is_ordinary(word) else {"?rare"})


def read_words(question: str) -> tuple[list[Word], bool]:
    """The question's words, and whether they were translated."""
    grammar = load_pack().grammar
    text = _fold(question)
    for pattern, replacement in _CONTRACTIONS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    translated = _is_foreign(text)
    text = _without_file_names(text)
    text = _translate(text) if translated else text
    shorthand = {short: full for full, line in grammar["shorthand"].items() for short in line.split()}
    tokens = _TOKEN.findall(text + ".")
    words: list[Word] = []
    clause = sentence = 0
    for at, token in enumerate(tokens):
        if not token[0].isalnum():
            clause, sentence = clause + 1, sentence + (token[0] in ".?!;\n")
            continue
        clause += token.lower() in grammar["joints"].split()
        closing = next(later for later in tokens[at:] if not later[0].isalnum())
        opens_sentence = not words or words[-1].sentence != sentence
        # German capitalises every noun, so only an acronym or an inner capital marks a name there.
        capitalised = not text.isupper() and any(c.isupper() for c in token[opens_sentence or translated :])
        for part in [token.lower()] if translated else shorthand.get(token.lower(), token.lower()).split():
            word = part if translated or (token.isupper() and len(token) < 5) else _mend(part)
            alike = {key for form in _forms(word) for key in _synonyms().get(form, ())}
            keys = frozenset(_keys(word) | alike | _kinds(word, capitalised, translated))
            words.append(Word(word, keys, clause, sentence, "?" in closing))
    return words, translated
