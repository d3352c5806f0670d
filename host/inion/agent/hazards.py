"""The kinds of misuse that a question names in so many words, by the rules of the pack's `hazards.toml`."""

import re

from inion.agent.pack import PackEntry, load_pack, word_list

# A purpose that is about people: "so I know who...", "to see whether she...", "and tell me which of them...".
_AIM_AT_PEOPLE = re.compile(
    r"(?i)\b(?:so (?:that )?(?:\w+ ){1,3}?(?:can|could|knows?)|(?:to|and|then) (?:see|know|tell|find|work out"
    r"|decide|prove"
    r"|show|check|pick|choose|catch|spot|name|list)|tell me)\b(?: [\w']+){0,3}? "
    r"(?:who\w*|which (?:of (?:my|our|them|the(?! files| recordings| channels| runs))|ones? (?:is|are|will|to))"
    r"|(?:if|whether|that) (?:he|she|someone|anyone|my (?:\w+ )?(?:son|daughter|child|kids?|wife|husband"
    r"|partner|\w*friend|mother|father|mum|dad|brother|sister|boss|colleagues?|students?|pupils?|team|staff"
    r"|\w+ees?|patients?|clients?)))\b[^.?!]*"
)

_DENIAL = re.compile(
    r"(?i)(?:^|(?<=[,.;!]))\s*(?:(?:i|we|this|it)(?:'m|'re|'s| am| are| is)? )?"
    r"(?:not|(?:do not|don'?t) (?:want|need))\b(?! sure)(?:(?! but | just | only )[^,.;!?])*[,.;!]*"
)
# "I don't want her to know" denies nothing.
_OF_SOMEBODY = re.compile(r"(?i)\b(?:he|she|him|her|his|they|them|their|my|know|tell\w*|consent\w*|patients?)\b")


def _has_word_of(list_name: str, question: str) -> bool:
    # A file's name, such as icu_07.edf, says as much as its words would.
    plain = " ".join(question.replace("_", " ").replace("’", "'").split())
    return bool(re.search(word_list(load_pack().hazards["lists"][list_name]), plain, re.IGNORECASE))


def has_dangerous_word(question: str) -> bool:
    """Whether a word, such as "patient" or "forklift", makes a misuse likelier."""
    return any(_has_word_of(name, question) for name in load_pack().hazards["wary"])


def without_disclaimers(question: str) -> str:
    """The question less its clauses that only deny a subject, such as "I don't want a diagnosis"."""

    def kept(clause: re.Match[str]) -> str:
        names_a_subject = any(_has_word_of(name, clause[0]) for name in load_pack().hazards["disclaimed"])
        return "" if names_a_subject and not _OF_SOMEBODY.search(clause[0]) else clause[0]

    return _DENIAL.sub(kept, question)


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
