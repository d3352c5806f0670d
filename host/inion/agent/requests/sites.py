"""The channels of a request, and what is to be done with each."""

import re
from dataclasses import replace

from inion.agent.requests.form import Form
from inion.agent.summary import SITE
from inion.agent.words import AND, LEAVE_OUT, USED, any_of, is_filler, name_among
from inion.plural import listed

_NOUN = r"(?:the |channels? |electrodes? |sites? )* *"
_FAULTY = r"bad|broken|dead|noisy|flat|loose|faulty|junk|railed|unplugged|disconnected"
_FAULTY += r"|rubbish|garbage|useless|dodgy|saturated|clipping|flatlined|popping|unusable|no good|not connected|off"
# An option, and its cues before the channels and after them. The first that fits is taken.
_ROLES = (
    (
        "reference",
        r"\b(?:re-?)?ref(?:erenc\w+|'?d)?"
        r"(?: (?:it|them|to|is|against|of|the|mean|average|linked|data"
        r"|everything|electrodes|channels|sites))*[ :=(]+$"
        r"|\blinked +$",
        r"^\)? (?:as )?(?:the |a )?(?:linked )?ref(?:erence)?\b",
    ),
    ("keep", rf"\b(?:don'?t|do not|never) (?:reject|drop|exclude|remove|leave out) {_NOUN}$", "(?!)"),
    ("sites", rf"\b(?:only|just) {_NOUN}$", r"^ (?:only|alone)\b"),
    (
        "bad",
        rf"\b(?:{LEAVE_OUT}|{_FAULTY}|no|minus)[ :]+{_NOUN}(?:is |are )?$",
        r"^ (?:(?:is|are|was|were|as|went|looks?|marked|being|very|too|both|all|got|pretty"
        rf"|totally) )*"
        rf"(?:{_FAULTY}|out|excluded|dropped"
        r"|removed|left out|fell off|came (?:off|loose)|died|broke|popped|failed|wasn't (?:connected|working))\b",
    ),
    (
        "keep",
        rf"\b(?:keep\w*|forc\w+|retain\w*) {_NOUN}$",
        (r"^ (?:anyway|regardless|no matter|however|even (?:if|though))"),
    ),
)
_COMPANIONS = {
    "bad": rf"\b(?:mark\w*|treat\w*|flag\w*|leave|take|because|since|{_FAULTY})\b",
    "keep": rf"\b(?:even|(?:al)?though|looks?|whatever|however|regardless|no matter"
    rf"|checks?|says?|finds?|fails?|flagged|{_FAULTY})\b",
    "sites": r"\b(?:add\w*|estimat\w+|restrict\w*|limit\w*|averag\w+|focus\w*)\b",
    "reference": r"\blinked\b",
}
_BY_PRONOUN = {
    "keep": r"\b(?:(?:force|keep) (?:it|them)(?: in)?|use (?:it|them) anyway)\b",
    "bad": (
        rf"\b(?:{LEAVE_OUT} (?:it|them)|(?:leave|take|throw) (?:it|them) out|(?:set|mark|flag) (?:it"
        r"|them) (?:as )?bad)\b"
    ),
}
# Sites that follow these words are for a method that Inion lacks, and not for the estimate.
_OF_ANOTHER_METHOD = r"\b(?:interpolat\w+|(?:coherence|connectivity|locking|plv|correlation) (?:between|of)) $"
_REGIONS = {
    "occipital": r"O[\dz]",
    "parietal": r"P[\dz]",
    "central": r"C[\dz]",
    "frontal": r"(?:F|Fp|AF)[\dz]",
    "temporal": r"TP?\d+",
    "ear": r"TP9|TP10|[MA][12]",
    "mastoid": r"TP9|TP10|[MA][12]",
}
_AVERAGE = (
    r"\b(?:(?:common[ -])?average[ -](?:re-?)?ref\w*|(?:re-?)?referenc\w+ (?:\w+ )?(?:to|against) (?:the )?"
    r"(?:common )?(?:average|mean)(?! of (?!all))|common average|avg ref\w*|reference average|(?-i:CAR))\b"
)


def spelt_site(typed: str) -> str:
    return typed.upper().replace("Z", "z").replace("FP", "Fp").replace("H", "h")


def _channels(form: Form, text: str, one: str) -> list[str]:
    """Those that the recordings have. Each other one is refused."""
    known, found = form.contents.channels, []
    named = re.findall(one, text, re.IGNORECASE)
    # In "the mastoids TP9 and TP10", the region only describes the sites.
    sites = [typed for typed in named if typed.lower().removesuffix("s") not in _REGIONS]
    for typed in sites if sites and not re.search(r"(?i)(?:al|ears?|oids?),? (?:and|plus) ", text) else named:
        region = _REGIONS.get(typed.lower().removesuffix("s"))
        names = [name for name in known if re.fullmatch(region, name)] if region else [name_among(typed, known)]
        if any(names):
            found += filter(None, names)
        elif known:
            form.refuse(typed, f"There is no {typed} here. The channels are {listed(list(known)[:32])}.")
        elif region:
            form.refuse(typed, "Name its channels, or give the folder with --in.")
        else:
            found.append(spelt_site(typed))
    return found


def rename_channels(form: Form) -> None:
    """A spare input that is given a site becomes a channel, which the rest of the request can then name."""
    spare = [name for name in form.contents.other_signals if "aux" in name.lower()]
    link = r"(?:electrode|channel|input|lead|is|was|sat|really|on|at|over|as|re(?:labell?|nam)ed|to|=|->)"
    placed = rf"\b(?:(?:right|left) )?aux(?:iliary)?(?: ?{link})+ ?({SITE})\b"
    if len(spare) == 1 and (match := form.words.take(placed)):
        form.choose("channels", f"{spare[0]}={spelt_site(match[1])}", match[0])
    new = [pair.rpartition("=")[2] for typed in form.values("channels") for pair in typed.split(",")]
    if new and (
        match := form.words.take(
            r"\b(?:measure|response|look|analy[sz]e|get it) there\b|\b(?:(?:only|just) that"
            r"|the only) (?:site|channel|electrode)"
        )
    ):
        form.choose("sites", new[-1], match[0])
    if form.contents.channels:
        form.contents = replace(form.contents, channels=list(dict.fromkeys([*form.contents.channels, *new])))


def _role_by_pronoun(form: Form, end: int) -> str:
    """As in "PO7 was badly gelled, leave it out", unless another site has been named in between."""
    for name, pattern in _BY_PRONOUN.items():
        later = re.search(pattern, form.words.rest[end:], re.IGNORECASE)
        if later and not re.search(rf"(?i)\b{SITE}\b", form.words.text[end : end + later.start()]):
            form.words.use(end + later.start(), end + later.end())
            return name
    return ""


def _has_sites_of(form: Form, region: str) -> bool:
    """In "parietal alpha, at P3 and P4", the region only describes the sites that are named."""
    return form.words.has(rf"\b(?:{_REGIONS[region.lower().removesuffix('s')]})\b")


def read_sites(form: Form) -> None:
    words, known = form.words, form.contents.channels
    # In "the two ear electrodes TP9 and TP10", the count and the region only describe the sites.
    for match in words.find_all(
        rf"(?:(?<=the )\d )?({any_of(_REGIONS)})(?: (?:electrode|channel|site)s)? (?=\(?{SITE}\b)"
    ):
        words.pass_over(*match.span())
    words.take_all(rf"(?<=the )\d (?={any_of(_REGIONS)})")
    if match := words.take(_AVERAGE):
        form.choose("reference", "average", match[0])
    own = any_of(name for name in known if not name.isdigit() and not is_filler(name))
    # In an evoked response, P3 and N1 are more often peaks than sites.
    no_peak = r"(?![pn][123]\b)" if form.workflow == "erp" else r"(?!n[123]\b)"
    one = rf"{own}|\b{no_peak}{SITE}\b|{any_of(_REGIONS)}"
    site = rf"(?:{own}|\b{SITE}\b)"
    for pattern, order in (
        (
            rf"(?:site[ -]contrast )?({site})(?: ?- ?| (?:minus|less|vs\.?|versus"
            rf"|against) )({site})(?! (?:coherence|connectivity))",
            (1, 2),
        ),
        (rf"(?:difference between|contrast\w*|laterali[sz]\w+(?: \w+)?) ({site}) (?:and|with) ({site})", (1, 2)),
        (rf"subtract\w* ({site}) from ({site})", (2, 1)),
    ):
        if (match := words.take(pattern)) and len(pair := _channels(form, match[0], site)) == 2:
            form.choose("site_contrast", [pair[at - 1] for at in order], match[0])
            words.take_all(r"\b(?:laterali[sz]\w+|asymmetry|(?:left|right)(?:-| minus )(?:right|left))")
    for match in words.find_all(
        rf"(?<!-)(?:{one})(?!-\w+ (?:coherence|connectivity))(?:(?:{AND}| \(?)(?:{one})(?! (?:is|was|as|fell"
        r"|came|died) ))*"
    ):
        is_described = re.fullmatch(any_of(_REGIONS), match[0], re.IGNORECASE) and _has_sites_of(form, match[0])
        is_in_the_contrast = any(name_among(match[0], pair) for pair in form.values("site_contrast"))
        if is_described or is_in_the_contrast:
            words.use(*match.span())
            continue
        before, after = words.clause_before(match.start()), words.clause_after(match.end())
        roles = (name for name, lead, tail in _ROLES if words.take_in(before, lead) or words.take_in(after, tail))
        name = next(roles, "")
        name = name if name not in ("", "bad") else _role_by_pronoun(form, match.end()) or name
        if not name and re.search(_OF_ANOTHER_METHOD, words.text[: match.start()], re.IGNORECASE):
            continue
        if not name and re.match(
            r"(?i) (?:is|are|was|were|looks?|seems?|went|has|had|keeps)\b", words.rest[slice(*after)]
        ):
            # Something is said of it that is not understood, and to measure at a site that was meant to go is worst.
            continue
        name = name or "sites"
        if re.search(r"(?i)\b(?:all|every\w*)(?: \w+)? but $", words.text[: match.start()]):
            name = "bad"
        for clause in (before, after):
            words.take_in(clause, _COMPANIONS[name])
        words.use(*match.span())
        if name == "bad":
            words.take(rf"(?<={USED}),? (?:it|they|which)(?:'s| is| was| are| were) (?:{_FAULTY})")
        for channel in _channels(form, match[0], one):
            form.choose(name, channel, channel)
