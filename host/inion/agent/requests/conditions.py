"""The conditions of a request: names for markers, flickers, tests on the events, the baseline, and a study's design."""

import re
from collections.abc import Sequence

from inion.agent.requests.files import COMPARATIVE, COMPARED_WITH
from inion.agent.requests.form import Form
from inion.agent.requests.people import integers
from inion.agent.summary import SITE
from inion.agent.words import AND, LEAVE_OUT, NUMBER, QUOTED, USED, any_of, is_filler, name_among, unquoted

_KIND = r"(?:(?:event |marker |trigger )?(?:codes?|markers?|triggers?|events?|labels?) )"
_CODE = r"(?<![\w.-])(?:\d{1,5}(?:-\d{1,5})?|(?-i:[TS] ?\d{1,3}|E[OC]))(?!\w|\.\d)"
_NAME = rf"(?:{QUOTED}|(?:left|right|both) (?:hand|fist|foot)s?\b|(?:eyes[ -])?[^\W\d][\w-]*)"
_VERSUS = r"vs\.?|versus|against|minus|than|relative to|compared (?:to|with|against)"
# These say which of two is subtracted. A plain "versus" or "against" does not.
_DIRECTED = r"minus|than|relative to|compared|from"
_POOLING = r"\b(?:pool\w*|merg\w+|combin\w+|lump\w*)\b"
_USUAL_BASELINES = ("pre", "rest", "control", "baseline", "standard", "nontarget", "eyes open", "open")
_TESTS = {
    "<": r"<|under|below|less than|faster than|shorter than",
    ">": r">|over|above|more than|greater than|slower than|longer than",
    "!=": r"!=|is not",
    "=": r"==?|is|equals?|of",
}
_NO_NAMES = re.compile(
    r"(?i)baseline|reference|erp|the|averag\w+|treat\w*|merg\w+|combin\w+|name|label|call|not|against|minus|versus|vs"
)


# How a factor is named where there is no table to find it in.
_FACTORS = (
    ("within", r"\b(\w+) as (?:an? |the )?(?:within|repeated)(?:[ -](?:subjects?|person|measures?|factor))*"),
    ("between", r"\b(\w+) as (?:an? |the )?(?:between|covariate|grouping)(?:[ -](?:subjects?|groups?|factor))*"),
    ("within", r"\b(session|task) within\b"),
    ("between", r"\b(\w+) between(?=,|$)"),
    ("within", r"\bwithin(?:[ -](?:subjects?|person|factor|is))*:? (\w+)"),
    ("between", r"\b(?:by|across) (?:the )?(group|cohort|arm|sex|gender|age)s?\b(?: column)?"),
    ("within", r"\b(?:split|crossed|broken down) (?:by|with) (?:the )?(\w+)(?: column)?"),
)


def _is_a_name(typed: str) -> bool:
    return (
        typed == "A"
        or typed.lower() in ("task", "go", "new", "same", "up", "still")
        or not (is_filler(typed) or _NO_NAMES.fullmatch(typed))
    )


def _word_markers(form: Form) -> list[str]:
    return [text for text in form.contents.markers if not text.isdigit() and not is_filler(text)]


def read_stimuli(form: Form) -> None:
    """Which marker flickers at which frequency. One that is named like 13Hz needs no option."""
    words = form.words
    if form.workflow != "ssvep":
        return
    marker = rf"{_KIND}?(?P<name>{any_of(_word_markers(form))}|{_CODE}|{_NAME})"
    hertz = r"(?<![\w.-])(?P<hz>\d{1,2}(?:\.\d+)?)(?![\d.]*(?:\d|-| to | ?m?s\b| sec))"
    link = r"(?: ?(?:=|:|->) ?|(?: (?:¦+|is|was|at|means|flashes|flickers|flickered|flickering|the|a))+ )"
    for pattern in (
        rf"{marker}{link}{hertz}(?: ?hz)?",
        rf"{hertz} ?hz (?:(?:for|on|is|as|the) )+{marker}",
        rf"{marker} \(?{hertz} ?hz\)?",
    ):
        for match in words.find_all(pattern):
            name = name_among(match["name"], form.contents.markers) or unquoted(match["name"])
            is_marker = name in form.contents.markers or (
                not form.contents.markers and (_is_a_name(name) or match[0].lower().startswith("marker"))
            )
            if is_marker and not re.fullmatch(r"(?i)mains|line|rate|sampled|\w*-?pass|.*hz", name):
                words.use(*match.span())
                form.choose("stimulus", (name, float(match["hz"])), match[0])
    rates = {
        float(found[1]): text for text in form.contents.markers if (found := re.fullmatch(r"(?i)([\d.]+) ?hz", text))
    }
    for match in words.find_all(rf"(?<![\w.-])(?:[\d.]+(?: ?hz)?(?:{AND}| vs\.? ))*[\d.]+ ?hz\b"):
        named = {float(number) for number in re.findall(r"\d+(?:\.\d+)?", match[0])}
        if named <= rates.keys():
            words.use(*match.span())
            is_left_out = words.take_in(words.clause_before(match.start()), rf"\b{LEAVE_OUT}(?: the)? $")
            for rate in sorted(rates.keys() - named if is_left_out else named) if named < rates.keys() else ():
                form.choose("condition", (rates[rate], [rates[rate]]), match[0])


def _read_split_by_speed(form: Form) -> None:
    """Fast responses against slow ones, on either side of the one time that is named."""
    words, columns = form.words, form.contents.event_columns
    fast, slow = r"\b(?:fast|quick)(?:er)?\b", r"\bslow(?:er)?\b"
    column = "response_time" if not form.contents.channels else next((name for name in columns if "time" in name), "")
    limit = (
        rf"(?:{_TESTS['<']}|{_TESTS['>']}|(?:split|cut|cut-?off|threshold)(?: at| of)?) ?({NUMBER}) ?(ms|s\b|sec\w*)?"
    )
    matches = words.find_all(rf"(?:{limit})(?![\d.]*\d| ?(?:[uµ]v|micro|hz))")
    limits_s = {float(match[1]) / (1000 if match[2] == "ms" or float(match[1]) > 20 else 1) for match in matches}
    if not (column and len(limits_s) == 1 and words.find(fast) and words.find(slow)):
        return
    limit_s = limits_s.pop()
    among = [f"{name}&" for name, _ in _mentions(form, _word_markers(form))] or [""]
    words.take_all(rf"\bamong\b|{any_of(_word_markers(form))}")
    form.choose("condition", ("fast", [f"{marker}{column}<{limit_s:g}" for marker in among]), matches[0][0])
    form.choose("condition", ("slow", [f"{marker}{column}>{limit_s:g}" for marker in among]), matches[0][0])
    for match in matches:
        words.use(*match.span())
    words.take_all(rf"{fast}|{slow}|{any_of([column, 'reaction time', 'rt', 'answer', 'response', 'split'])}")


def read_event_tests(form: Form) -> None:
    """Tests on the columns of the events, such as "response time under 0.4 s" or "only the correct trials"."""
    words = form.words
    _read_split_by_speed(form)
    for column, values in form.contents.event_columns.items():
        is_a_time = "time" in column.lower()
        name = any_of([column, *(["reaction time", "rt"] if column == "response_time" else [])])
        for sign, spoken in _TESTS.items():
            value = rf"({NUMBER})(?: ?(ms|s|sec\w*)\b)?|({any_of(values)})"
            name_or_speed = rf"(?:{name}|(?:responses? )?(?=faster|slower))" if is_a_time else name
            for match in words.take_all(rf"{name_or_speed} ?(?:(?:is|was|of) )?(?:{spoken}) ?(?:{value})"):
                wanted = match[3] or f"{float(match[1]) / (1000 if match[2] == 'ms' else 1):g}"
                is_left_out = words.take_in(words.clause_before(match.start()), rf"\b{LEAVE_OUT}\b")
                opposite = {"<": ">=", ">": "<=", "=": "!=", "!=": "="}[sign]
                form.choose("event_test", f"{column}{opposite if is_left_out else sign}{wanted}", match[0])
        if values <= {"0", "1"}:
            wrong = rf"(?:in|non-?|un){re.escape(column)}" + ("|errors?|wrong" if column == "correct" else "")
            pattern = rf"\b({LEAVE_OUT} (?:the )?)?(?:({wrong})|(?<!by ){re.escape(column)}(?:ly)?)\b(?! for)"
            if not words.find(rf"{name} (?:{_VERSUS}|and) (?:{wrong})") and (match := words.take(pattern)):
                form.choose("event_test", f"{column}={int(bool(match[1]) == bool(match[2]))}", match[0])
                words.take_all(r"\b(?:answer\w*|responses?)\b")


def _read_names(form: Form) -> None:
    """ "11 and 12 as face" or "face = 11, 12", whichever way round comes first."""
    words, known = form.words, any_of(_word_markers(form))
    code = rf"(?:{_CODE}|{QUOTED})"
    marker = rf"(?:{known}|{code})"
    gives = r"(?: ?(?:=|->) ?| (?:together |merged |combined )?(?:as|into|called|named) )"
    says = r"(?: (?:is|are|was|were|means?|being|for|marks?) |: ?| \()"
    article = r"(?:(?:the|a|an|one|single|condition|called|named) )*"
    verb = r"(?:\b(?:merg\w+|combin\w+|treat\w*|group\w*|label\w*|pool\w*|lump\w*|count\w*|nam\w+) )?"
    further = rf"(?:{AND}{_KIND}?{marker}(?!{gives}|{says}))*"
    patterns = [
        rf"{verb}(?P<markers>{_KIND}?{marker}(?:{AND}{_KIND}?{marker})*){gives}{article}(?P<name>{_NAME})",
        rf"{verb}(?P<markers>{_KIND}?{code}(?:{AND}{_KIND}?{code})*){says}{article}(?P<name>{_NAME})\)?",
        rf"\b(?:call|name|label) (?P<markers>{_KIND}?{marker}(?:{AND}{marker})*) (?P<name>{_NAME})",
        rf"(?<![\w-])(?P<name>{_NAME}) ?= ?(?P<markers>{_KIND}?{marker}{further})",
        rf"(?<![\w-])(?P<name>{_NAME})(?:{says}| as | coded (?:as )?"
        rf"| (?={_KIND}))(?P<markers>{_KIND}?{code}{further})\)?",
        rf"(?P<markers>{_KIND}{code}) (?P<name>{_NAME})",
        rf"(?<![\w-])(?P<name>{_NAME}) for (?P<markers>{QUOTED})",
        rf"(?<![\w-])(?P<name>(?-i:[A-Z]{{2,4}})) \((?P<markers>{known})\)",
    ]
    # After one such pair, the next may leave out its verb: "EO means open and EC closed".
    elliptic = (
        rf"(?<={USED})(?:{AND}| )(?P<markers>{code}|{known}(?= {QUOTED})) (?!(?:m?s|sec\w*|hz"
        rf"|min\w*)\b){article}(?P<name>{_NAME})"
    )

    def is_a_marker(name: str) -> bool:
        return bool(name_among(name, form.contents.markers))

    while True:
        in_use = [*patterns, elliptic] if form.values("condition") else patterns
        matches = [match for pattern in in_use for match in words.find_all(pattern) if _is_a_name(match["name"])]
        matches = [match for match in matches if not re.fullmatch(_VERSUS, match["name"])]
        # A name in quotes before "are" is the subject of a sentence, unless the files have such a marker.
        if form.contents.channels:
            matches = [each for each in matches if '"' not in each["markers"] or re.search(known, each["markers"])]
            matches = [each for each in matches if not name_among(each["name"], form.contents.channels)]
        if form.contents.markers and not any(re.search(r"\d", marker) for marker in form.contents.markers):
            matches = [each for each in matches if not each["markers"].isdigit()]
        if not matches:
            return
        # A pair whose markers the files have wins, since "EC for eyes closed" can be read either way round.
        match = min(matches, key=lambda each: (is_a_marker(each["name"]), each.start()))
        words.use(*match.span())
        markers = []
        for typed in re.findall(marker, match["markers"], re.IGNORECASE):
            is_a_range = re.fullmatch(r"\d+-\d+", typed)
            markers += integers(typed) if is_a_range else [name_among(typed, form.contents.markers) or unquoted(typed)]
        form.choose("condition", (unquoted(match["name"]), markers), match[0])


def _read_adjacent_names(form: Form) -> None:
    """ "T1 left T2 right" or "standard 1, target 2": codes that the files have, each with a name on the same side."""
    words = form.words
    code = any_of(marker for marker in form.contents.markers if re.fullmatch(_CODE, marker))
    unit = r"(?!(?:m?s|sec\w*|min\w*|hz|[uµ]v|trials|jobs|runs?)\b)"
    orders = (
        (rf"(?<![.-])(?P<code>{code}) (?:the )?{unit}(?P<name>{_NAME})"),
        rf"{unit}\b(?P<name>{_NAME}) (?P<code>{code})(?![.-]\d)",
    )
    found = [[match for match in words.find_all(order) if _is_a_name(match["name"])] for order in orders]
    pairs = max(found, key=lambda matches: (len(matches), -matches[0].start() if matches else 0))
    for match in pairs if len(pairs) + len(form.values("condition")) > 1 else ():
        words.use(*match.span())
        form.choose(
            "condition", (unquoted(match["name"]), [name_among(match["code"], form.contents.markers)]), match[0]
        )


def _mentions(form: Form, names: Sequence[str], kind: str = "") -> list[tuple[str, re.Match[str]]]:
    """Each of these names in the request, in order. "Closed" will do for "eyes closed", and a number needs its kind."""
    last_words = [name.split()[-1] for name in names if " " in name.strip()]
    spellings = {name.split()[-1]: name for name in names if last_words.count(name.split()[-1]) == 1}
    spellings = {short: name for short, name in spellings.items() if not is_filler(short)} | {n: n for n in names}
    spellings |= {" ".join(reversed(name.split())): name for name in names if len(name.split()) == 2}
    numbers = any_of(name for name in names if name.isdigit())
    in_words = any_of(name for name in spellings if not name.isdigit())
    pattern = rf"({in_words})(?! (?:of the|out)\b)|{kind or _KIND}?(?<!other )(?<!the )({numbers})"
    found = [(name_among(match[1] or match[2], spellings), match) for match in form.words.find_all(pattern)]
    return [(spellings[name], match) for name, match in found if name]


def _baseline_among(form: Form, mentions: Sequence[tuple[str, re.Match[str]]]) -> str | None:
    """The one that is called the baseline, or else the one that the others are set against. All are used."""
    words, stated, last = form.words, None, None
    for name, match in mentions:
        before, after = words.clause_before(match.start()), words.clause_after(match.end())
        lead = r"\b(?:baseline|reference)(?: (?:condition|level|group|is|of|to|be|should|the|as))*[ =:]+$"
        tail = (
            r"^ (?:(?:as|is|for|being|should|be|the|a|my|condition|group|arm) )*(?:base(?:line)?"
            r"|reference)\b(?! (?:from|of|span|-?\d))"
        )
        if words.take_in(before, lead) or words.take_in(after, tail):
            stated = name
        if link := re.search(
            rf"(?i)\b({_VERSUS}|from)(?: (?:in|at|the|during|for|with))* $", words.rest[slice(*before)]
        ):
            is_first = match is mentions[0][1]
            if not (is_first and link[1].lower() == "from"):
                words.take_in(before, rf"\b(?:{_VERSUS})\b")
                last = (name, bool(re.match(_DIRECTED, link[1].lower())))
        words.use(*match.span())
    names = list(dict.fromkeys(name for name, _ in mentions))
    usual = next(filter(None, (name_among(name, names) for name in _USUAL_BASELINES)), None)
    if stated or (last and last[1]):
        return stated or (last and last[0])
    if len(names) == 2 and words.has(r"\b(?:compar\w+|contrast\w*|differ\w*)\b") and not last:
        return usual or names[1]
    return (usual or last[0]) if last else usual if len(names) > 1 else None


def _read_factors(form: Form) -> None:
    """The columns of the study's tables and of the events, and its sessions and tasks."""
    words, holdings = form.words, form.holdings
    for match in words.take_all(
        r"\b(?:pool\w*|merg\w+|combin\w+|collaps\w+|averag\w+|lump\w*|treat\w*) "
        r"(?:(?:the|both|all|across|over|¦+|their|each|person'?s) )*"
        r"(session|task)s?\b|\b(session|task)s (?:pooled|merged|combined|lumped|collapsed|together)"
    ):
        form.choose("pool", (match[1] or match[2]).lower(), match[0])
    lead = r"(?:\b(?:split\w*|separate\w*|broken down|cross\w*|correlat\w+|relat\w+|interact\w+|factor|score|column)\b)"
    for column, levels in holdings.columns.items():
        is_a_score = all(re.fullmatch(NUMBER, level) for level in levels)
        mentions = [] if is_a_score else _mentions(form, levels)
        mentions = mentions if len({name for name, _ in mentions}) > 1 or words.has("baseline|reference") else []
        named = words.take_all(rf"(?:number of )?{any_of([column, column.removesuffix('s')])}")
        if len(mentions) > 1 or named:
            form.choose("within" if holdings.varies_within_people(column) else "between", column, column)
            words.take_all(rf"{lead}|\b(?:groups|between-subjects?)\b")
            if baseline := _baseline_among(form, mentions):
                form.choose("baseline", f"{column}={baseline}", baseline)
    for column, values in form.contents.event_columns.items():
        levels = _mentions(form, sorted(values - set(form.contents.markers))) if len(values) == 2 else []
        levels = [(name, match) for name, match in levels if not name.isdigit()]
        if len(levels) == 1 and not words.has(rf"\bby {any_of([column])}"):
            words.use(*levels[0][1].span())
            words.take_all(any_of([column]))
            form.choose("event_test", f"{column}={levels[0][0]}", levels[0][0])
        elif words.take_all(rf"{any_of([column])}(?! for\b)(?: (?:{_VERSUS}|and) in{re.escape(column)})?") or levels:
            form.choose("within", column, column)
            words.take_all(lead)
            if (baseline := _baseline_among(form, levels)) and words.has("baseline"):
                form.choose("baseline", f"{column}={baseline}", baseline)
    for part in ("session", "task"):
        levels = holdings.levels(part)
        is_a_factor = part == "session" or form.contents.has_events
        mentions = _mentions(form, levels, rf"(?:{part}s? )") if len(levels) > 1 and is_a_factor else []
        asked = words.take(
            rf"\b(?:within|between|across|by|compar\w+|contrast\w*)[ -](?:(?:the|¦+|both) )*{part}s?\b"
            rf"|\b{part} (?:as (?:the |a )?)?within\b"
        )
        around = (
            [words.clause_before(mentions[0][1].start()), words.clause_after(mentions[-1][1].end())] if mentions else []
        )
        if len(mentions) > 1 and any(words.take_in(clause, _POOLING) for clause in around):
            form.choose("pool", part, part)
        baseline = _baseline_among(form, mentions)
        is_contrasted = len(mentions) > 1 and words.has(rf"\b(?:{_VERSUS}|compar\w+|contrast\w*|differ\w*|within)\b")
        is_contrasted = is_contrasted or (
            len(mentions) == 1 and words.has(rf"{COMPARATIVE}|{COMPARED_WITH}{any_of(levels)}")
        )
        is_contrasted = is_contrasted or (baseline and part in form.earlier.get("within", ()))
        if (asked or is_contrasted) and part not in form.values("pool"):
            form.choose("within", part, asked[0] if asked else part)
            words.take_all(rf"\b(?:within[ -](?:subjects?|person)|factor|interact\w+|{part}s?)\b")
        if baseline and part in form.values("within"):
            form.choose("baseline", f"{part}={baseline}", baseline)
        elif len(mentions) > 1 and part not in form.values("within") and words.take_all(_POOLING):
            form.choose("pool", part, part)


def _read_unchecked(form: Form) -> None:
    """With no recording to look in, the words around a name are all that there is to go by."""
    words = form.words
    if match := words.take(r"\bbetween (?:the )?groups (?:in|of) (?:the )?(?:column )?(\w+)") or words.take(
        r"\b(?:between[ -](?:subjects? factor )?|correlat\w+ (?:\w+ )*with )(?:the )?(?!the\b|blocks"
        r"|conditions)(\w+)\b(?! and)(?: column)?"
    ):
        form.choose("between", match[1], match[0])
    for name, pattern in _FACTORS:
        for match in words.find_all(pattern):
            if _is_a_name(match[1]) or match[1].lower() == "group":
                words.use(*match.span())
                form.choose(name, match[1], match[0])
    if form.values("within"):
        words.take_all(r"\bpaired\b")
    lone = words.find(rf"\b(?:{_VERSUS}) (?:the )?({_NAME})")
    pair = words.find(rf"(?<![\w-])({_NAME}|\d+) (?:{_VERSUS}) (?:in |at |the )?({_NAME}|\d+)")
    stated = words.find(rf"(?<![\w-])({_NAME}) (?:as|is) (?:the )?baseline|\bbaseline (?:is |of |= ?)?({_NAME})")
    names = [unquoted(name) for match in (pair or lone, stated) if match for name in match.groups() if name]
    names = [name for name in names if _is_a_name(name) and not re.fullmatch(SITE, name, re.IGNORECASE)]
    if not form.values("baseline") and (baseline := _baseline_among(form, _mentions(form, names))):
        is_a_session = baseline in ("pre", "post") and "session" in (
            *form.values("within"),
            *form.earlier.get("within", ()),
        )
        form.choose("baseline", f"session={baseline}" if is_a_session else baseline, baseline)


def read_conditions(form: Form) -> None:
    _read_names(form)
    _read_adjacent_names(form)
    _read_factors(form)
    words, contents = form.words, form.contents
    named = dict(form.values("condition")) or dict(form.earlier.get("condition", ()))
    by_marker = {marker: name for name, markers in named.items() for marker in markers}
    own = contents.markers if contents.has_events else form.holdings.levels("task")
    own = own or [each.path.stem for each in form.recordings if len(form.recordings) > 1]
    mentions = _mentions(form, [*named, *by_marker, *(name for name in own if name == "task" or not is_filler(name))])
    mentions = [(by_marker.get(name, name), match) for name, match in mentions]
    unwanted = [
        name for name, at in mentions if words.take_in(words.clause_before(at.start()), rf"\b{LEAVE_OUT}(?: the)? $")
    ]
    baseline = _baseline_among(form, mentions)
    if not baseline and form.values("condition"):
        # A name that was given just now is used up, but may still be the one that the others are set against.
        baseline = next((name for name in named if words.has(rf"\b(?:{_VERSUS}) (?:the )?{any_of([name])}")), None)
    if (
        not baseline
        and form.earlier.get("baseline")
        and words.take(r"\b(?:other way (?:a?round)?|(?:revers|flip)\w*(?: (?:it|that|them|the baseline))?\W*$)")
    ):
        baseline = next((name for name in named or own if name not in form.earlier["baseline"]), None)
    if baseline and baseline not in unwanted:
        form.choose("baseline", baseline, baseline)
    elif usual := next(
        filter(None, (name_among(name, dict(form.values("condition"))) for name in _USUAL_BASELINES)), ""
    ):
        form.choose("baseline", usual, usual)
    wanted = list(dict.fromkeys(name for name, _ in mentions if name not in unwanted))
    if unwanted:
        wanted = [name for name in named or own if name not in unwanted]
    is_a_choice = len(wanted) > 1 or unwanted or (wanted and not baseline) or form.values("condition")
    if is_a_choice and contents.has_events and (set(wanted) != set(named or own) or form.values("condition")):
        for name in (name for name in wanted if name not in dict(form.values("condition"))):
            form.choose("condition", (name, named.get(name, [name])), name)
    if not contents.channels:
        _read_unchecked(form)
    if tests := form.values("event_test"):
        conditions = dict(form.values("condition")) or named or {name: [name] for name in contents.markers}
        form.choices = [choice for choice in form.choices if choice.name not in ("condition", "event_test")]
        for name, markers in conditions.items():
            form.choose("condition", (name, ["&".join([marker, *tests]) for marker in markers]), "&".join(tests))
