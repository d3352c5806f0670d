"""The options of a request that take no number, and flags that are typed as on the command line."""

import re

from inion.agent.requests.form import Form
from inion.agent.words import QUOTED, unquoted
from inion.analysis.options import Design, OptionSpec, ReportOptions
from inion.analysis.plan import READING_KEYWORDS
from inion.workflows.workflow import all_workflows

_NO = r"(?:no|without|skip\w*|omit|leave out|(?:don't|do not) (?:need|draw|make|want|bother with|include)|no need for)"
_NO += r" (?:(?:the|any|raw) )*"
# A pattern, its option, and the value. None stands for the pattern's first group.
_SWITCHES: tuple[tuple[str, str, object], ...] = (
    (rf"\b{_NO}(?:figures?|plots?|pictures|images|graphs|figs)\b|\bnumbers only\b", "figures", False),
    (rf"\b{_NO}(?:signal|viewer|samples|traces)\b|\bleave the (?:raw )?(?:signal|samples|viewer) out", "signal", False),
    (r"\bembed\w*(?: the)?(?: raw)? (?:signal|samples|viewer)|\b(?:signal|samples) embedded", "embed_signal", True),
    (r"\b(?:(?:sav|writ|keep)\w* )?(?:out )?(?:the |each )?clean(?:ed)? (?:signals?|data|eeg)\b", "clean_signal", True),
    (
        r"\b(?:sav\w+ )?(?:(?:figures?|plots?) (?:as|in) )?(?:svgs?|vector)\b(?: (?:figures?|graphics|format))*",
        "figure_format",
        "svg",
    ),
    (r"\b(?:(?:figures?|plots?) (?:as|in) )?pngs?\b(?: figures?)?", "figure_format", "png"),
    (
        r"\b(?:(?:published|neuradock(?: agent)?(?:'s)?|paper's) )+(?:profile|method|numbers|pipeline)"
        r"|\bprofile published",
        "profile",
        "published",
    ),
    (
        r"\b(?:unknown hardware|hardware (?:is |as )?unknown|relative (?:quality )?limits)(?: limits)?",
        "hardware",
        "unknown",
    ),
    (r"\b(?:(?:values|units?|data|it|file)(?:'s| are| is)? (?:in )?|in )(?:millivolts?|(?-i:mV))\b", "unit", "mV"),
    (r"\b(?:(?:values|units?|data|it|file)(?:'s| are| is)? (?:in )?|in )(?:volts?|(?-i:V))\b", "unit", "V"),
    (r"\b(?:values|units?) (?:are |is )?(?:in )?(?:microvolts?|[uµ]v)\b", "unit", "uV"),
    (r"\b(current|earlier|manual) (?:neuradock |channel )*order\b", "neuradock_order", None),
    (r"\bmarkers? (?:are )?(?:in|from) (?:the )?column (\w+)", "marker_column", None),
    (r"\bstream (?:called|named) (\w+)", "xdf_stream", None),
    (r"\b(?:rows|columns) are (\w{1,3}[\dz](?:[ ,]+(?:and )?\w{1,3}[\dz]\b)+)", "channels", None),
    (r"\b(?:(?:on|our|the|dask|cluster|scheduler) )*(tcp://[\w.-]+:\d+)", "scheduler", None),
    (r"\bmarkers? (?:are )?(?:in|from) the (\w+) column", "marker_column", None),
    (r"\b(?:renam\w+|treat\w*) (?:channel )?(\w+(?: AUX)? (?:to|as) \w{1,3}[\dz])\b", "channels", None),
    (r"\b(\w+ AUX (?:is(?: really)?|as|=) ?\w{1,3}[\dz])\b", "channels", None),
    (
        r"\b(?:overwrit\w+|replac\w+)(?: (?:the|any|old|existing|earlier|previous|results?|what's|there))*",
        "overwrite",
        True,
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
    for flag, name in (switches | {"--overwrite": "overwrite"}).items():
        if form.words.take(rf"{flag}\b"):
            form.choose(name, not flag.startswith("--no-"), flag)
    for match in form.words.find_all(rf"--([a-z-]+)[ =]((?:\w+=)?{QUOTED}|(?!--)[^\s¦]*[^\s¦,.?])"):
        name = match[1].lower().replace("-", "_")
        if name in (*specs, *READING_KEYWORDS, *RUN_KEYWORDS, "hardware", "edits", "workflow"):
            form.words.use(*match.span())
            form.choose(name, re.sub(QUOTED, lambda text: unquoted(text[0]), match[2]), match[0])


def read_switches(form: Form) -> None:
    for pattern, name, value in _SWITCHES:
        match = form.words.find(pattern)
        if not match or re.search(r"(?i)\b(?:not|don't|never|no|without) $", form.words.rest[: match.start()]):
            continue
        form.words.use(*match.span())
        typed = re.sub(r" (?:to|as|is(?: really)?|=) ?", "=", match[1]) if value is None else ""
        form.choose(
            name,
            value if value is not None else typed if "=" in typed else re.sub(r"[ ,]+(?:and )?", ",", typed),
            match[0],
        )
