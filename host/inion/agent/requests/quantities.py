"""The numbers of a request. A number's unit, and the words of its clause, say which option it is for."""

import re
from dataclasses import dataclass

from inion.agent.requests.form import Form
from inion.agent.requests.people import integers
from inion.agent.requests.workflow import ON_MARKERS
from inion.agent.summary import SITE
from inion.agent.words import AND, LEAVE_OUT, NUMBER, USED, is_filler
from inion.analysis.options import TOP_HZ

_UNITS = {
    r"ms|msecs?|millisec\w*": ("s", 0.001),
    r"s|secs?|seconds?": ("s", 1),
    r"mins?|minutes?": ("s", 60),
    r"h|hours?": ("s", 3600),
    r"hz|hertz|sps|samples(?: per |/| a )s(?:econd)?": ("hz", 1),
    r"khz": ("hz", 1000),
    r"[uµ]v|microvolts?": ("uv", 1),
}
_UNIT = rf"(?:{'|'.join(_UNITS)})\b"
QUANTITY = (
    rf"(?<![\w.])({NUMBER})(?:[ -]?({_UNIT}))?"
    rf"(?:\s*(?:-|to|until|through|\.\.)\s*\+?({NUMBER})(?:[ -]?({_UNIT}))?)?(?!\w|\.\d)"
)
_EVENT = r"(?:markers?|stimul\w+|onsets?|cues?|events?|triggers?|trials?|blocks?|epochs?|flash(?:es)?|codes?|one)"
_OF_EVENT = rf"(?: (?:each|every|the|a))?(?:[ -]{_EVENT})*"
_AFTER = rf"(?:after|post|following|from(?= (?:each|every|the) {_EVENT})){_OF_EVENT}"
_AROUND = (
    rf"^ ?(?:{_AFTER}|(?:around|of|in|into|per|for|relative to)(?: (?:each|every|the))? {_EVENT}|{_EVENT}\b|spans?)"
)
_GETTING_RID = rf"\b(?:{LEAVE_OUT}|cut|bin|ditch|delete|scrap) (?:that|those|them|it|these|this)\b(?: out)?"
_NOT_GETTING_RID = (
    r"\b(?:don'?t|do not) (?:reject|drop|exclude|throw) (?:that|those|them|it|these)\b|\bkeep (?:those|them)\b"
)
# What spoils a span. To name one beside a span is to ask for that span to go.
_MISHAP = (
    r"cough\w*|sneez\w+|yawn\w*|laugh\w*|talk(?:ed|ing)|spoke|chew\w*|scratch\w*|fidget\w*|moved|bump\w*|knock\w*"
    r"|interrupt\w*|glitch\w*|garbage|rubbish|junk|ruined|spoil\w+|bin|ditch|scrap|delete|mask|blank"
)
_BANDS = r"(?:low|high)?(?:delta|theta|alpha|beta|gamma)|mu|sigma|smr"
_EPOCHED = ("erp", "tfr")
_LEAST_RATE_HZ, _MOST_DELAY_S, _LONGEST_TRIAL_S = 100, 0.25, 12
# Where an epoch starts, and where the pass band ends, if the request gives only the other end.
_DEFAULT_START_S, _DEFAULT_TOP_HZ = {"erp": -0.1, "tfr": -2.0}, {"erp": 20.0}


@dataclass(frozen=True)
class Quantity:
    """One number, or a range if it has an `end`. `unit` is "s", "hz", "uv" or empty."""

    start: float
    end: float | None
    unit: str

    @classmethod
    def of(cls, match: re.Match[str]) -> "Quantity":
        first, first_unit, last, last_unit = match.groups()[-4:]
        unit, start = _scaled(first, first_unit or last_unit)
        return cls(start, _scaled(last, last_unit or first_unit)[1] if last else None, unit)


def _scaled(number: str, typed_unit: str | None) -> tuple[str, float]:
    for pattern, (unit, scale) in _UNITS.items():
        if typed_unit and re.fullmatch(pattern, typed_unit, re.IGNORECASE):
            return unit, round(float(number) * scale, 9)
    return "", float(number)


# An option, the units that it takes, and its cues before the number and after it. The first that fits is taken.
_Role = tuple[str, tuple[str, ...], str, str]
_NEVER = "(?!)"
_RANGE_ROLES: tuple[_Role, ...] = (
    (
        "filter",
        ("hz", ""),
        r"\b(?:band[ -]?pass\w*|filter\w*|pass ?band)",
        (r"^(?: (?:band[ -]?pass\w*|filter\w*|pass ?band))+"),
    ),
    (
        "baseline_span",
        ("s", ""),
        r"\b(?:pre-?stimulus )?baseline(?:[ -](?:span|window|period|correct\w+))?|\brelative to $",
        r"^ (?:as )?(?:the )?baseline",
    ),
    ("span", ("s", ""), r"\b(?:epoch(?:s|ed|ing)?|span|segments?)\b(?: windows?)?", r"^ epochs?\b"),
    (
        "amplitude_window",
        ("s", ""),
        r"\b(?:mean|averaged|amplitudes?|windows?|measur\w+|[pn]\d{1,3}|quantify)\b",
        r"^ (?:as )?(?:the )?(?:(?:mean|amplitudes?|windows?) ?)+",
    ),
    ("span", ("s", ""), rf"\b(?:each|every) {_EVENT}|\btrials?\b", _AROUND),
    (
        "reject",
        ("s", ""),
        rf"\b(?:{LEAVE_OUT}|{_MISHAP}|cut|bad|noisy?|art[ie]facts?|mark)\b",
        rf"^ (?:(?:is|was|are|were|as|has|an?|all|she|he|they) )*(?:{_MISHAP}|bad|noisy?|art[ie]facts?|out\b"
        r"|rejected|excluded|cut(?: out)?|removed|dropped|left out|skipped|ignored)",
    ),
    ("crop", ("s", ""), r"\b(?:crop\w*|trim\w*|only|just|restrict\w*|limit\w*)\b", r"^ only\b"),
    ("keep", ("s", ""), r"\b(?:keep\w*|forc\w+|retain\w*)\b", r"^ anyway"),
)
_SINGLE_ROLES: tuple[_Role, ...] = (
    ("peak_to_peak_uv", ("uv",), "", ""),
    ("peak_to_peak_uv", ("",), r"\b(?:peak.to.peak|threshold|p2p)\b", _NEVER),
    ("high_pass", ("hz", ""), r"\bhigh[ -]?pass\w*(?: filter\w*)?", r"^ high[ -]?pass\w*(?: filter)?"),
    ("low_pass", ("hz", ""), r"\blow[ -]?pass\w*(?: filter\w*)?", r"^ low[ -]?pass\w*(?: filter)?"),
    (
        "mains_hz",
        ("hz", ""),
        r"\b(?:mains|(?:power ?)?line)\b(?: (?:frequency|noise|hum))?",
        r"^ (?:mains|(?:power ?)?line|hum)(?: (?:frequency|noise|hum))?",
    ),
    (
        "rate_hz",
        ("hz", ""),
        r"\b(?:sampl\w+(?: (?:rate|frequency))?|s?rate|fs|sfreq|recorded(?= at))\b",
        r"^ sampl\w+(?: rate)?",
    ),
    (
        "marker_delay_ms",
        ("s",),
        r"\b(?:(?:screen|monitor|display|projector) )?(?:delay\w*|lags?|latency|offset|shift\w*|appears?)\b",
        r"^ (?:of )?(?:(?:screen|monitor|display|marker|trigger|stimulus) )?(?:delay|lag|late|latency|offset)\b",
    ),
    ("step_s", ("s", ""), r"\b(?:step\w*|hop|stride|every $)(?: size)?", r"^ (?:steps?|apart|hop|stride)\b(?! \d)"),
    ("window_s", ("s", ""), r"\bwindows?\b(?: (?:length|size))?", r"^[ -](?:long )?(?:sliding )?windows?\b"),
    (
        "train_trials",
        ("",),
        r"\b(?:train\w*|calibrat\w+)\b",
        r"^ (?:training|calibration|(?:trials )?(?:for|to|as) (?:the )?(?:train|calibrat)\w*)",
    ),
    (
        "jobs",
        ("",),
        r"\b(?:jobs|workers|in parallel)\b",
        r"^ (?:parallel )?(?:(?:files |recordings )?(?:at a time|at once|in parallel)|jobs?|cores?"
        r"|process(?:es)?|workers?|cpus?|threads?)\b",
    ),
    ("file_start", ("s",), r"\b(?:start|begin)\w* (?:at|from) $", r"^ (?:onwards?|on\b|to the end)"),
    ("file_end", ("s", ""), rf"\b(?:up to|until|(?:stop|end)\w* at|{LEAVE_OUT} (?:\w+ ){{0,3}}after) $", _NEVER),
    (
        "span_end",
        ("s",),
        r"\b(?:epochs?|span|trials?)\b(?: (?:length|last\w*|ends?|are))?|\btmax\b",
        rf"^ ?(?:long )?(?:{_AFTER}|epochs?\b|trials?\b|(?:per|of each|of every) {_EVENT})",
    ),
)
# Words that go with an option's value and add nothing to it.
_COMPANIONS = {
    "peak_to_peak_uv": (
        rf"\b(?:{LEAVE_OUT}|rejection|peak.to.peak|p2p|threshold|limit|above|beyond|exceed\w*|more|swing\w*"
        r"|anything|art[ie]facts?|amplitude|larger|bigger|cut-?off|raise|lower|loosen|tighten)\b"
    ),
    "keep": r"\b(?:whatever|even|(?:al)?though|checks?|say|find|rejected|flagged|regardless)\b",
    "amplitude_window": rf"\b(?:{_AFTER}|average)\b",
    "baseline_span": rf"\b(?:before{_OF_EVENT}|relative)\b",
    "span": rf"\b(?:{_AFTER}|around|window|longer|shorter|extend|average)\b",
    "span_end": r"\b(?:longer|shorter|extend|long)\b",
    "marker_delay_ms": rf"\b(?:correct\w*|account\w*|compensat\w+|screen|monitor|display|{_AFTER}|stimul\w+)\b",
    "train_trials": r"\b(?:first|decoder)\b",
    "reject": r"\b(?:span|stretch|part|segment|section|period|seconds)\b",
    "crop": r"\b(?:span|stretch|part|segment|section|period|seconds)\b",
}


def _clauses(form: Form, match: re.Match[str]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The words on either side of a number. Those before a site belong to the site."""
    words = form.words
    start, end = words.clause_before(match.start())
    sites = list(re.finditer(rf"(?i)\b(?![pn]\d){SITE}\b", words.rest[start:end]))
    return (start + sites[-1].end() if sites else start, end), words.clause_after(match.end())


def _role(form: Form, match: re.Match[str], roles: tuple[_Role, ...], unit: str) -> str:
    before, after = _clauses(form, match)
    for name, units, cue_before, cue_after in roles:
        is_apt = name not in ("amplitude_window", "baseline_span") or form.workflow in (*_EPOCHED, "")
        is_apt = is_apt and not (name.startswith("file_") and form.workflow in (*_EPOCHED, "ssvep", "cvep"))
        if unit not in units or not is_apt:
            continue
        if not cue_before or form.words.take_in(before, cue_before) or form.words.take_in(after, cue_after):
            for clause in (before, after):
                form.words.take_in(clause, _COMPANIONS.get(name, _NEVER))
            return name
    return ""


def _band_name(form: Form, match: re.Match[str]) -> str:
    before, after = _clauses(form, match)
    kind = r"(?:(low|lower|high|upper|slow|fast)[ _-])?"
    link = (
        r"(?: \(?(?:take|it|band|range|power|to|be|as|of|from|at|is|defined|set|edges|\w+ed|being|should|the))*[ =:(]*$"
    )
    leading = (
        rf"(?:(?:add\w*|defin\w+|redefin\w+|mov\w+|widen\w*|narrow\w*|shift\w*|extra|custom) (?:(?:an?|the) )?)*{kind}"
    )
    for span, pattern in (
        (before, rf"{leading}\b({_BANDS}\d?){link}"),
        (after, rf"^\)? (?:band )?(?:(?:as|for|called|named) )?{kind}({_BANDS})\b"),
        (before, rf"(?:add\w* (?:an? )?)?band (?:called|named) ()(\w+){link}"),
        (after, r"^ (?:band )?(?:called|named) ()(\w+)"),
        (before, rf"{leading}(\w+) band{link}"),
    ):
        found = re.search(pattern, form.words.rest[slice(*span)], re.IGNORECASE)
        if found and not is_filler(found[2]) and not re.search(r"(?i)pass|filter", found[2]):
            form.words.take_in(span, pattern)
            form.words.take_in(before, r"\b(?:add\w*|defin\w+|extra|custom)\b")
            return "_".join(filter(None, found.groups())).lower()
    return ""


def _range_by_default(form: Form, quantity: Quantity, end: float) -> str:
    """What a range is for when no word says."""
    if quantity.unit == "hz":
        return "filter" if form.workflow in ("erp", "") and not form.words.has(rf"\b(?:{_BANDS})\b") else ""
    if quantity.start < 0:
        return "baseline_span" if form.workflow == "tfr" and end <= 0 else "span"
    if not quantity.unit and form.workflow == "erp" and 50 <= quantity.start < end <= 2000:
        return "amplitude_window"
    if not quantity.unit and form.workflow in ("ssvep", "cvep") and end <= 10:
        return "span"
    if quantity.unit != "s" and not form.words.take(r"\bcrop\w*"):
        return ""
    if form.words.has(rf"\b(?:of|in|into|for) (?:each|every) {_EVENT}"):
        return "span"
    if form.workflow in _EPOCHED and end <= 10:
        return "amplitude_window" if quantity.start > 0 else "span"
    if form.workflow in ("ssvep", "cvep") and end <= _LONGEST_TRIAL_S:
        return "span"
    # To keep a span that was meant to go is the worst misreading, so any word for leaving out decides.
    return "reject" if form.words.find(_GETTING_RID) else "crop"


def _single_by_default(form: Form, quantity: Quantity) -> str:
    """50 and 60 Hz are the mains. Beside a table or an array, a frequency far above every band is its rate."""
    if form.words.has(r"\b(?:down|re|up)-?sampl"):
        return ""
    is_brief = quantity.unit == "s" and quantity.start <= _MOST_DELAY_S and form.workflow in _EPOCHED
    if is_brief and form.words.has(r"\b(?:shift|delay|lag|late|early)"):
        return "marker_delay_ms"
    if quantity.unit == "hz" and quantity.start in (50, 60) and not form.words.has(r"\b(?:notch|screen|monitor)"):
        return "mains_hz"
    is_a_rate = quantity.unit == "hz" and quantity.start >= _LEAST_RATE_HZ
    return (
        "rate_hz"
        if is_a_rate and (form.words.has(r"\.(?:npy|csv|tsv|txt)\b") or len(form.words.text.split()) < 5)
        else ""
    )


def _read_range(form: Form, match: re.Match[str], quantity: Quantity, end: float, previous: str) -> str:
    lead = form.words.rest[: match.start()]
    if re.search(r"(?i)\b(?:codes?|markers?|triggers?) $", lead) and not quantity.unit:
        return ""
    if quantity.unit in ("hz", "") and (band := _band_name(form, match)):
        form.choose("band", (band, (quantity.start, end)), match[0])
        return "band"
    continues = previous in ("reject", "keep", "amplitude_window") and re.search(
        rf"{USED}{AND}(?:again )?(?:from )?$", lead
    )
    name = _role(form, match, _RANGE_ROLES, quantity.unit)
    if not name and re.match(
        rf"(?i){AND}{QUANTITY} (?:are |were )?(?:rejected|excluded|out)\b", form.words.rest[match.end() :]
    ):
        name = "reject"
    name = name or (previous if continues and quantity.start >= 0 else _range_by_default(form, quantity, end))
    is_in_hertz = quantity.unit == "hz" or re.search(r"(?i)\bband $", lead)
    if name == "crop" and form.workflow in ON_MARKERS and end <= _LONGEST_TRIAL_S:
        # So little of a file holds no trials, so these are seconds of each trial.
        name = "span"
    if name == "amplitude_window" and quantity.start < 0:
        name = "span"
    elif name == "span" and form.workflow in _EPOCHED and quantity.start > 0:
        # An epoch must hold its baseline, so this is the time to measure in.
        name = "amplitude_window"
    elif name in ("reject", "crop") and form.words.take(_NOT_GETTING_RID):
        name = "keep"
    elif not name and is_in_hertz and len(bands := set(re.findall(_BANDS, form.words.text.lower()))) == 1:
        form.choose("band", (bands.pop(), (quantity.start, end)), match[0])
        return "band"
    value = (quantity.start, end)
    if not quantity.unit and name in ("span", "amplitude_window", "baseline_span") and max(map(abs, value)) >= 50:
        value = (quantity.start / 1000, end / 1000)
    if name == "baseline_span" and form.workflow == "erp" and end == 0:
        form.choose("span_start", value[0], match[0])
    elif name:
        form.choose(name, value, match[0])
    return name


def _read_ends_of_the_file(form: Form) -> None:
    for match in form.words.find_all(rf"\b(first|last|final|initial|opening) {QUANTITY}"):
        quantity, (before, after) = Quantity.of(match), _clauses(form, match)
        is_a_reason = re.match(r"(?i)[^.;]*\bso (?:\w+ ){0,3}?[\d-]", form.words.rest[match.end() :])
        is_a_reason = is_a_reason and not re.search(rf"(?i)\b{LEAVE_OUT}", form.words.rest[slice(*before)])
        if quantity.unit != "s" or quantity.end is not None or is_a_reason:
            continue
        form.words.use(*match.span())
        said = form.words.text[before[0] : after[1]]
        is_left_out = form.words.take_in(before, rf"\b(?:{LEAVE_OUT}|cut|trim\w*|chop\w*|after)\b")
        is_left_out = form.words.take_in(after, r"^ (?:is|are|was|were) (?:bad|noisy|junk)|^ out\b") or is_left_out
        form.words.take_in(before, r"\b(?:crop\w*|restrict\w*|limit\w*)\b")
        is_first, length_s = match[1].lower() not in ("last", "final"), form.contents.duration_s
        if form.words.take_in(after, rf"^ (?:of|after|in) (?:each|every|the) {_EVENT}"):
            if is_first and not is_left_out:
                form.choose("span", (0.0, quantity.start), said)
            elif is_first and (
                end := form.words.take(rf"\b(?:up to|until|go to|{quantity.start:g} to) ({NUMBER})(?: ?s\w*)?")
            ):
                form.choose("span", (quantity.start, float(end[1])), said)
            elif is_first and form.contents.marker_duration_s:
                form.choose("span", (quantity.start, form.contents.marker_duration_s), said)
            else:
                form.refuse(said, "A span needs both its ends, in seconds after the marker, as in 1 to 5 s.")
        elif is_first and not is_left_out and form.workflow in ON_MARKERS and quantity.start <= _LONGEST_TRIAL_S:
            form.choose("span_end", quantity.start, said)
        elif is_first:
            form.choose("reject" if is_left_out else "crop", (0.0, quantity.start), said)
        elif length_s:
            form.choose("reject" if is_left_out else "crop", (length_s - quantity.start, length_s), said)
        else:
            form.refuse(said, "Seconds count from the start of a file, and these files' length is not known to be one.")


def _join_ends(form: Form, first: str, last: str, name: str, defaults: tuple[float, float | None]) -> None:
    """Two options that each give one end of a range become that range."""
    ends = [choice for choice in form.choices if choice.name in (first, last)]
    if not ends:
        return
    whole = [choice for choice in form.choices if choice.name == name][:1]
    start, end = whole[0].value if whole else form.earlier.get(name, defaults)
    start, end = [*form.values(first), start][0], [*form.values(last), end][0]
    form.choices = [choice for choice in form.choices if choice not in (*ends, *whole)]
    said = " ".join(choice.words for choice in (*whole, *ends))
    if end is None:
        form.refuse(said, "A span needs its end too.")
    else:
        form.choose(name, (start, end), said)


def finish_ranges(form: Form) -> None:
    """Once the workflow is known, it gives the end of a range that the request left open."""
    default_end_s = {"erp": 0.8, "tfr": 4.0}.get(form.workflow)
    _join_ends(form, "span_start", "span_end", "span", (_DEFAULT_START_S.get(form.workflow, 0.0), default_end_s))
    if form.values("file_start") and not form.values("file_end"):
        # With no end to crop to, the start of the file is left out instead.
        starts = [choice for choice in form.choices if choice.name == "file_start"]
        form.choices = [choice for choice in form.choices if choice not in starts]
        form.choose("reject", (0.0, starts[0].value), starts[0].words)
    _join_ends(form, "file_start", "file_end", "crop", (0.0, None))
    _join_ends(form, "high_pass", "low_pass", "filter", (1.0, _DEFAULT_TOP_HZ.get(form.workflow, TOP_HZ)))


def read_quantities(form: Form) -> None:
    words = form.words
    trials = rf"trials? (\d+(?:(?:{AND}|-| to | through )\d+)*)\b"
    if match := words.take(rf"\b(?:{LEAVE_OUT}|minus) {trials}") or words.take(
        rf"\b(?:leave )?{trials} (?:(?:is|are|was|were) )?(?:bad|out|excluded|{_MISHAP})\b"
    ):
        form.choose("exclude_trials", ",".join(integers(match[1])), match[0])
    _read_ends_of_the_file(form)
    if match := words.take(
        rf"(?<![\w.-])({NUMBER}) ?({_UNIT}) (?:before|pre)\b{_OF_EVENT}(?: baseline)?(?: (?:to|until))?"
    ):
        form.choose("span_start", -abs(_scaled(match[1], match[2])[1]), match[0])
        words.take_in(words.clause_before(match.start()), r"\b(?:start\w*|begin\w*|span)\b")
    previous = ""
    for match in words.find_all(QUANTITY):
        quantity = Quantity.of(match)
        if quantity.end is not None:
            previous = _read_range(form, match, quantity, quantity.end, previous)
        elif previous := _role(form, match, _SINGLE_ROLES, quantity.unit) or _single_by_default(form, quantity):
            value = round(quantity.start * 1000, 6) if previous == "marker_delay_ms" else quantity.start
            form.choose(previous, int(value) if value.is_integer() and previous != "rate_hz" else value, match[0])
        if previous:
            words.use(*match.span())
    if form.values("reject"):
        words.take(_GETTING_RID)
    if match := words.take(r"\b(\d\d?) ?(?:%|percent) overlap\w*|\b(?:no|without) overlap\w*|\bnon[ -]?overlapping"):
        window_s = [*form.values("window_s"), form.earlier.get("window_s", 4)][0]
        form.choose("step_s", window_s * (1 - int(match[1] or 0) / 100), match[0])
