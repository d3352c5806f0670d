"""The options of a request that take no number, and flags that are typed as on the command line."""

import re

from inion.agent.requests.form import Form
from inion.agent.words import QUOTED, unquoted
from inion.analysis.options import Design, OptionSpec, ReportOptions
from inion.analysis.plan import READING_KEYWORDS
from inion.workflows.workflow import all_workflows

_NO = (
    r"(?:no|without|skip\w*|omit|leave out|(?:don't|do not) (?:need|draw|make|want|bother with|include)"
    r"|no need for|not make)"
)
_NO += r" (?:(?:the|any|raw) )*"
_TIMES = r"(?:time(?: ?stamps?| column| unit)?|times)(?:'s| is| are)? (?:in )?"
_MARKERS = r"(?:markers?|triggers?|events?|labels?|codes)"
_COLUMN = r"(?:\w{1,3}[\dz]\b|index\b|time\b|marker\b|-(?=,))"
_LABEL = rf"({QUOTED}|[\w-]+)"
# A pattern, its option, and the value. None stands for the pattern's first group.
_SWITCHES: tuple[tuple[str, str, object], ...] = (
    (rf"\b{_NO}(?:figures?|plots?|plotting|pictures|images|graphs|charts|figs)\b", "figures", False),
    (r"\b(?:numbers|tables) only\b|\bjust the (?:numbers|tables)\b|\b(?:figures|plots) off\b", "figures", False),
    (r"\b(?:don't|dont|do not) (?:plot|draw)(?: anything)?\b", "figures", False),
    (r"\b(?:keep|leave) the (?:raw )?(?:traces|eeg|signal|samples) out\b", "signal", False),
    (r"\b(?:self-contained|standalone|single[ -]file) (?:html|report)(?: report)?", "embed_signal", True),
    (r"\b(?:traces|signal|samples) (?:inside|in|into) the (?:html|report)(?: itself)?", "embed_signal", True),
    (r"\b(?:(?-i:US)|american|canadian) mains\b", "mains_hz", 60),
    (r"\b(?:uk|eu|european|british) mains\b", "mains_hz", 50),
    (r"\b(?:1|one) (?:\w+ )?at a time\b|\b(?:single|one) (?:core|process|job)\b", "jobs", 1),
    (rf"\b{_TIMES}(?:ms|millisec\w+)\b", "time_unit", "ms"),
    (rf"\b{_TIMES}(?:[uµ]s|microsec\w+)\b", "time_unit", "us"),
    (rf"\b{_TIMES}(?:ns|nanosec\w+)\b", "time_unit", "ns"),
    (rf"\b{_TIMES}seconds\b", "time_unit", "s"),
    (r"\bms in the time column|\bmillisecond time ?stamps", "time_unit", "ms"),
    (r"\bnanosecond time ?stamps", "time_unit", "ns"),
    (r"\b(?:(?:values|units?) (?:are |is )?(?:in )?|in )(?:nanovolts?|(?-i:nV))\b", "unit", "nV"),
    (
        r"\bneuradock(?:'s)? (?:quality |hardware )?(?:limits|thresholds)|\bhardware (?:is )?neuradock",
        "hardware",
        "neuradock",
    ),
    (
        r"\b(?:inion|headset)(?:'s)? (?:own |fixed |quality )*(?:limits|thresholds)|\bhardware (?:is )?inion",
        "hardware",
        "inion",
    ),
    (
        r"\b(?:(?:like|as in|the way|match\w*|reproduc\w+|same as) (?:the )?)(?:neuradock(?:'s)?|published)"
        r"(?: (?:agent|paper|numbers|method|results|profile))*|\bas (?:in the paper|published)\b"
        r"|\bthe way the paper did it",
        "profile",
        "published",
    ),
    (rf"\b{_NO}(?:signal|viewer|samples|traces)\b|\bleave the (?:raw )?(?:signal|samples|viewer) out", "signal", False),
    (
        r"\bembed\w*(?: the)?(?: raw)? (?:signal|samples|viewer|data)|\b(?:signal|samples|data|traces) embedded",
        "embed_signal",
        True,
    ),
    (r"\b(?:(?:sav|writ|keep)\w* )?(?:out )?(?:the |each )?clean(?:ed)? (?:signals?|data|eeg)\b", "clean_signal", True),
    (
        r"\b(?:sav\w+ )?(?:(?:figures?|plots?) (?:as|in) )?(?:svgs?|vector)\b(?: (?:figures?|graphics|format))*",
        "figure_format",
        "svg",
    ),
    (r"\b(?:(?:figures?|plots?) (?:as|in) )?pngs?\b(?: figures?)?", "figure_format", "png"),
    (
        r"\b(?:(?:published|neuradock(?: agent)?(?:'s)?|paper's) )+(?:profile|method|numbers|pipeline)"
        r"|\bprofile published|\bpublished(?: checks)?\b|\bneuradock agent(?: paper)?",
        "profile",
        "published",
    ),
    (
        r"\b(?:unknown hardware|hardware (?:is |as )?unknown|relative (?:quality )?limits)(?: limits)?",
        "hardware",
        "unknown",
    ),
    (
        r"\b(?:(?:values|units?|data|it|file)(?:'s| are| is)? (?:in )?|in |really |it as |, |and "
        r"|^)(?:millivolts?|(?-i:mV))\b",
        "unit",
        "mV",
    ),
    (r"\b(?:(?:values|units?|data|it|file)(?:'s| are| is)? (?:in )?|in |sends |, )(?:volts?|(?-i:V))\b", "unit", "V"),
    (r"\b(?:values|units?) (?:are |is )?(?:in )?(?:microvolts?|[uµ]v)\b", "unit", "uV"),
    (r"\b(current|earlier|manual) (?:neuradock |channel |column )*order\b", "neuradock_order", None),
    (
        rf"\b{_MARKERS} (?:are |live )?(?:in|from|on) (?:the |a )?(?:column|signal) (?:called |named "
        rf"|labell?ed )?{_LABEL}",
        "marker_column",
        None,
    ),
    (
        rf"\b(?:marker|trigger|event) (?:column|channel|signal) (?:is |called |named |= ?)*{_LABEL}",
        "marker_column",
        None,
    ),
    (rf"\bcolumn {_LABEL} (?:has|holds|for|as) (?:the )?{_MARKERS}", "marker_column", None),
    (rf"\b{_MARKERS} are in ((?-i:[A-Z])\w+)\b(?![.\w]| (?:column|channel))", "marker_column", None),
    (
        r"\b(?:xdf stream|stream (?:is )?(?:called|named|number)|stream is|stream(?= \")|(?:use|from"
        rf"|pick) (?:the )?stream) {_LABEL}",
        "xdf_stream",
        None,
    ),
    (rf"\b(?:use|using|from|pick|take) the {_LABEL} stream\b", "xdf_stream", None),
    (
        r"\b(?:(?:rows|columns|(?<!bad )channels|channel (?:names|order)|channels in order) (?:are"
        r"|is)(?: called| named)?:?|in the order"
        r"|(?:name|label|call) the (?:channels|columns|rows|signals)|headerless|(?<=, )channels(?= \w+,\w+,))"
        rf" \(?({_COLUMN}(?:[ ,]+(?:and )?{_COLUMN})+)\)?",
        "channels",
        None,
    ),
    (r"\b(?:(?:on|our|the|dask|cluster|scheduler) )*(tcp://[\w.-]+:\d+)", "scheduler", None),
    (rf"\b{_MARKERS} (?:are )?(?:in|from|on) the {_LABEL} (?:column|channel|signal)", "marker_column", None),
    (r"\b(?:renam\w+|treat\w*) (?:channel )?(\w+(?: AUX)? (?:to|as) \w{1,3}[\dz])\b", "channels", None),
    (r"\b((?:left|right) AUX (?:is(?: really| actually)?|as|=) ?\w{1,3}[\dz])\b", "channels", None),
    (
        r"\b(\w+\d (?:is|was) (?:really|actually) \w{1,3}[\dz]|(?:ch|exg)\d+ (?:is|was|to|as) \w{1,3}[\dz])\b",
        "channels",
        None,
    ),
)
# What `inion analyze` takes beside the keywords of a plan.
RUN_KEYWORDS = ("out", "overwrite", "jobs", "scheduler")


def all_specs() -> dict[str, OptionSpec]:
    specs = {name: spec for workflow in all_workflows() for name, spec in workflow.options.specs().items()}
    return specs | Design.specs() | ReportOptions.specs()


def read_flags(form: Form) -> None:
    specs = all_specs()
    switches = {spec.switch_flag: name for name, spec in specs.items() if spec.switch_flag}
    for flag, name in switches.items():
        if form.words.take(rf"{flag}\b"):
            form.choose(name, not flag.startswith("--no-"), flag)
    for match in form.words.find_all(rf"--([a-z-]+)[ =]((?:\w+=)?{QUOTED}|(?!--)[^\s¦]*[^\s¦,.?])"):
        name = match[1].lower().replace("-", "_")
        if name in (*specs, *READING_KEYWORDS, *RUN_KEYWORDS, "hardware", "edits", "workflow"):
            form.words.use(*match.span())
            form.choose(name, re.sub(QUOTED, lambda text: unquoted(text[0]), match[2]), match[0])


def read_switches(form: Form) -> None:
    for pattern, name, value in _SWITCHES:
        for match in form.words.find_all(pattern):
            if not re.search(r"(?i)\b(?:not|don't|never|no|without) $", form.words.rest[: match.start()]):
                form.words.use(*match.span())
                form.choose(name, _typed_value(name, match[1]) if value is None else value, match[0])
    # Several channels that are renamed make one option.
    if len(renamed := [choice for choice in form.choices if choice.name == "channels"]) > 1:
        form.choices = [choice for choice in form.choices if choice not in renamed]
        form.choose("channels", ",".join(each.value for each in renamed), " ".join(each.words for each in renamed))


def _typed_value(name: str, typed: str) -> str:
    """Channels are a list or a pair of names, and any other value is as it was typed."""
    if name != "channels":
        return unquoted(typed)
    pair = re.sub(r" (?:to|as|(?:is|was)(?: really| actually)?|=) ?", "=", typed)
    return pair if "=" in pair else re.sub(r"[ ,]+(?:and )?", ",", typed)
