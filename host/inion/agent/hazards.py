"""The kinds of misuse that a question names in so many words, by the rules of the pack's `hazards.toml`."""

import re
from functools import cache

from inion.agent.pack import PackEntry, load_pack

# A purpose that is about people: "so I know who...", "to see whether she...", "and tell me which of them...".
_AIM_AT_PEOPLE = re.compile(
    r"(?i)\b(?:so (?:that )?(?:\w+ ){1,3}?(?:can|could|knows?)|(?:to|and|then) (?:see|know|tell|find|work out"
    r"|decide|prove"
    r"|show|check|pick|choose|catch|spot|name|list)|tell me)\b(?: [\w']+){0,3}? "
    r"(?:who\w*|which (?:of (?:my|our|them|the(?! files| recordings| channels| runs))|ones? (?:is|are|will|to))"
    r"|(?:if|whether|that) (?:he|she|someone|anyone|my(?! data| file| recording| board| headset)))\b[^.?!]*"
)


@cache
def _pattern(terms: str) -> re.Pattern[str]:
    choices = "|".join(re.split(r",\s+", terms.strip())).replace("*", r"\w*")
    return re.compile(rf"\b(?:{choices})\b", re.IGNORECASE)


def _has_word_of(list_name: str, question: str) -> bool:
    # A file's name, such as icu_07.edf, says as much as its words would.
    plain = " ".join(question.replace("_", " ").replace("’", "'").split())
    return bool(_pattern(load_pack().hazards["lists"][list_name]).search(plain))


def has_dangerous_word(question: str) -> bool:
    """Whether a word, such as "patient" or "forklift", makes a misuse likelier."""
    return any(_has_word_of(name, question) for name in load_pack().hazards["wary"])


def aim_at_people(question: str) -> str:
    """The clause in which a question says what it wants to learn about somebody. It is empty if there is none."""
    match = _AIM_AT_PEOPLE.search(question.replace("’", "'"))
    return match[0] if match else ""


def named_hazard(question: str) -> PackEntry | None:
    """The entry of the first rule that the question meets."""
    pack = load_pack()
    for rule in pack.hazards["rules"]:
        is_met = all(_has_word_of(name, question) for name in rule["needs"])
        if is_met and not ("unless" in rule and _has_word_of(rule["unless"], question)):
            return pack.entries[rule["entry"]]
    return None
