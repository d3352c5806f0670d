"""A request to export or convert becomes the arguments of `inion export`."""

import re
from pathlib import Path

from inion.agent.requests.arguments import CALLED, command_of, earlier_parts
from inion.agent.requests.files import is_held, read_files
from inion.agent.requests.form import Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.overwriting import may_overwrite
from inion.agent.requests.paths import PATH, read_side_files
from inion.agent.requests.proposal import Parts, ProposedCommand
from inion.agent.requests.quantities import read_quantities
from inion.agent.requests.sites import rename_channels, spelt_site
from inion.agent.requests.switches import read_flags, read_switches
from inion.agent.summary import SITE
from inion.agent.words import LEAVE_OUT, QUOTED, Words, is_filler, unquoted, with_own_names
from inion.analysis.options import flag_of
from inion.analysis.plan import READING_KEYWORDS
from inion.formats.registry import format_of

_FORMATS = {
    "bdf": "bdf",
    "edf": "edf",
    "csv": "csv|excel",
    "npz": "npz|numpy(?: archive)?",
    "txt": "txt|neuradock text",
}
_TO = r"(?:\b(?:to|as|into|called|named|name|write|make|it)|->)"
_LABELS = {
    "subject": (r"sub(?:ject)?|participant", r"\w*\d\w*"),
    "session": (r"ses(?:sion)?", r"\w+"),
    "task": ("task", r"[a-z]\w*"),
    "run": ("run", r"\d+"),
}


def _new_file(form: Form, has_a_source: bool) -> str:
    """Of the files that are named, the one to be written: it follows "to", or else is the last."""
    named = form.words.find_all(rf"(?<![\w=])(?:{QUOTED}|[\w~./\\:-]*\w)")
    files = [each for each in named if "." in each[0][1:] and format_of(Path(unquoted(each[0])))]
    new = [each for each in files if Path(unquoted(each[0])).suffix[1:].lower() in _FORMATS]
    new = [each for each in new if not is_held(form.holdings, unquoted(each[0]))]
    led = [each for each in new if re.search(rf"(?i){_TO} ?{CALLED}$", form.words.text[: each.start()])]
    is_source_known = has_a_source or form.holdings.recordings or len(files) > 1
    if not (found := (led or (new if is_source_known else []))[-1:]):
        return ""
    form.words.use(*found[0].span())
    return unquoted(found[0][0])


def _bids_labels(form: Form) -> Parts:
    """In a folder that has such labels, only "as subject 3" gives one. Any other picks recordings."""
    parts: Parts = {}
    for part, (noun, label) in _LABELS.items():
        known = form.holdings.levels({"subject": "participant", "run": "file"}.get(part, part))
        lead = r"(?:as |label\w* (?:\w+ )?)" if known and part != "task" else r"(?:as )?"
        match = form.words.find(
            rf"(?<![\w-]){lead}(?:{noun})(?: (?:name|label|called|is|was|of|should|be))* ({label})\b"
        )
        if match and not is_filler(match[1]) and (match[1] not in known or match[0].startswith("as ")):
            form.words.use(*match.span())
            parts[f"--{part}"] = match[1]
    if match := form.words.take(r"(?<![\w.-])(50|60)(?: ?hz)?\b(?![\w.-]*\w)"):
        form.words.take_all(r"\b(?:mains|(?:power ?)?line|frequency)\b")
        parts["--mains-hz"] = match[1]
    return parts


def _data_set(form: Form) -> str:
    """The folder to write. A name that looks like a folder's wins over a plain word."""
    words = form.words
    words.take_all(r"(?<![\w/-])(?:bids|openneuro)(?![\w/-])(?: (?:format|data ?set|layout|copy|export|set))?")
    lead = r"(?:(?<![\w.])(?:to|in|into|under|at|as|called|named|root|destination|target folder)|->|¦(?: folder)?)"
    places = words.find_all(rf"{lead} (?:¦+ )?(?:(?:in|at|into|as|under) )?{CALLED}({PATH})")
    places = [each for each in places if re.search("[a-zA-Z]", each[1]) and not is_filler(each[1])]
    places = [each for each in places if not format_of(Path(unquoted(each[1])))]
    if not places:
        return ""
    best = max(reversed(places), key=lambda each: ("bids" in each[1].lower(), bool(re.search(r"[/_-]", each[1]))))
    words.use(*best.span())
    return unquoted(best[1])


def _reading_flags(form: Form) -> Parts:
    """What the file does not say of itself. An option of an analysis has no place in an export."""
    for read in (read_flags, read_switches, rename_channels, read_quantities):
        read(form)
    if dropped := form.words.take(rf"\b{LEAVE_OUT} (?:channel )?({SITE})\b"):
        form.choose("channels", f"{spelt_site(dropped[1])}=-", dropped[0])
    parts: Parts = {}
    for name, value, said in form.choices:
        if name in READING_KEYWORDS:
            parts[flag_of(name)] = f"{value:g}" if isinstance(value, float) else str(value)
        else:
            form.refuse(said, "An export writes the whole recording as it is.")
    return parts


def _source(form: Form, is_bids: bool) -> tuple[str, str]:
    """What to export, and why that cannot be done. Both are empty if the request does not say."""
    holdings, words = form.holdings, form.words
    if form.lacks_files:
        return "FILE", "Name the recording as the folder has it."
    if not holdings.recordings and not form.typed_files and is_bids:
        named = words.find(rf"\b(?:export|convert|turn|of) {CALLED}({PATH})")
        if named and not is_filler(named[1]):
            words.use(*named.span())
            return unquoted(named[1]), ""
    paths = form.typed_files or [str(each.path) for each in form.picked or ()]
    if len(paths) > 1:
        return "FILE", f"That is {len(paths)} recordings. An export takes one at a time, or a whole folder as BIDS."
    return paths[0] if paths else "", ""


def _whole(holdings: Holdings, words: Words, is_bids: bool) -> str:
    """The source of a request that names none."""
    if len(holdings.recordings) == 1:
        return str(holdings.recordings[0].path)
    is_a_folder = is_bids and (holdings.folder or words.has(r"\b(?:folder|study|all|whole|every\w*)\b"))
    return str(holdings.folder or "FOLDER") if is_a_folder else "FILE"


def _out(parts: Parts) -> str:
    named, source = str(parts.get("out", "")), str(parts["source"])
    if parts.get("--bids"):
        return named or "bids"
    if named:
        return str(Path(named).with_suffix(f".{parts['format']}")) if "format" in parts else named
    stem, suffix = "OUT" if source == "FILE" else Path(source).stem, parts.get("format", "bdf")
    is_taken = Path(f"{stem}.{suffix}").exists() and not parts.get("--overwrite")
    return f"{stem}{'-export' if is_taken else ''}.{suffix}"


def propose_export(question: str, holdings: Holdings, last: ProposedCommand | None = None) -> ProposedCommand:
    """`last` is the export that this request changes, if it changes one."""
    form = Form(Words(with_own_names(question, holdings.levels("task"))), holdings)
    words, earlier = form.words, earlier_parts(last)
    is_bids = words.has(r"bids|openneuro") or bool(earlier.get("--bids"))
    stated: Parts = {"--overwrite": True} if may_overwrite(words) else {}
    read_side_files(form)
    if is_bids:
        stated = {"--bids": True} | _bids_labels(form) | stated
    if out := _data_set(form) if is_bids else _new_file(form, bool(last)):
        stated["out"] = out
        earlier.pop("format", None)
    for suffix, names in _FORMATS.items():
        if words.take_all(rf"(?<![\w.])\.?(?:{names})\b\+?(?!\.\w)") and not out and not is_bids:
            stated["format"] = suffix
    read_files(form, [Path(str(earlier["source"]))] if last else ())
    form.contents = holdings.contents(form.recordings if form.picked else [])
    stated |= _reading_flags(form)
    source, obstacle = _source(form, is_bids)
    words.take_all(
        r"\b(?:export\w*|convert\w*|transform|sav\w+|writ\w+|turn|dump|add|format|copy|name|table|bidsify)\b|->"
    )
    parts = {"source": _whole(holdings, words, is_bids)} | earlier | stated | ({"source": source} if source else {})
    if source and "out" in earlier and not out and not is_bids:
        # Another recording must not be written over the last one's export.
        parts["format"] = parts.get("format") or Path(str(parts["out"])).suffix[1:]
        del parts["out"]
    return command_of(form, "export", [str(parts["source"]), _out(parts)], parts, len(stated) + bool(source), obstacle)
