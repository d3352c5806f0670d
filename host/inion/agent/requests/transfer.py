"""A request to record or to export becomes the arguments of that command."""

import re
from pathlib import Path

from inion.agent.requests.files import PATH, read_files
from inion.agent.requests.form import Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.proposal import ProposedCommand
from inion.agent.requests.quantities import QUANTITY, Quantity
from inion.agent.requests.sites import spelt_site
from inion.agent.summary import SITE
from inion.agent.words import AND, LEAVE_OUT, Words, is_filler, unquoted
from inion.analysis.command_line import shell_line

_FORMATS = r"bdf|edf|csv|npz|txt"
EXPORTING = (
    rf"\b(?:export\w*|convert\w*|bids)\b|\b(?:save|write|turn|make)\b.* (?:as|to|into) (?:an? )?(?:{_FORMATS})\b"
)
RECORDING = r"(?:^|\b(?:please|to|i|you|and|then|now|let's) )(?:record|capture|start (?:a )?recording|replay)\b"
# BrainFlow's names for the boards that people most often have.
_BOARDS = {
    r"cyton[ _+]*(?:with |and )?daisy|daisy": "cyton_daisy",
    "cyton": "cyton",
    "ganglion": "ganglion",
    "muse[ _]s": "muse_s",
    "muse(?:[ _]?2)?": "muse_2",
    "synthetic": "synthetic",
    "crown": "crown",
    "unicorn": "unicorn",
    "brainbit": "brainbit",
}
_PORT = r"\bcom\d{1,3}\b|/dev/(?:tty|cu\.)[\w.-]{0,40}\w"
_PLACEHOLDERS = {"FILE", "FOLDER", "NAME", "PORT"}
_CALLED = r"(?:(?:the|a|an|new|file|folder|directory|data ?set|called|named) )*"


def _proposal(form: Form, arguments: list[str], stated_count: int, obstacle: str = "") -> ProposedCommand:
    return ProposedCommand(
        command=shell_line(["inion", *arguments]),
        unused=[*form.refused, *form.words.unused()],
        notes=list(form.refused.values()),
        obstacle=obstacle,
        stated_count=stated_count,
        has_placeholder=any(part in _PLACEHOLDERS for each in arguments for part in each.split(":")),
        arguments=arguments,
        has_refusal=bool(form.refused),
    )


def _overwrite(words: Words) -> list[str]:
    wanted = words.take(r"(?<!not )(?<!n't )(?<!without )\b(?:overwrit\w+|replac\w+)(?: (?:the|any|old|existing))*")
    return ["--overwrite"] if wanted else []


def _source(words: Words, holdings: Holdings) -> list[str]:
    found = words.take(_PORT)
    port = re.sub("(?i)^com", "COM", found[0]) if found else ""
    if match := words.take(rf"\b(?:replay\w*|play\w* back)(?: of)? (?:the file )?({PATH}\.\w+)"):
        path = Path(unquoted(match[1]))
        is_held = holdings.folder and (holdings.folder / path).is_file()
        return ["--replay", str(holdings.folder / path if holdings.folder and is_held else path)]
    if words.take(r"\b(?:virtual|simulated|synthetic) (?:wearer|participant|person)\b|\b(?:no|without) hardware"):
        return ["--wearer", "yes"]
    if words.find(r"\blsl\b"):
        named = words.take(rf"\blsl(?: eeg)?(?: stream)?(?: (?:called|named))? ({PATH})")
        return ["--from-lsl", unquoted(named[1]) if named and not is_filler(named[1]) else "NAME"]
    for pattern, board in _BOARDS.items():
        if words.take(rf"\b(?:openbci )?(?:{pattern})\b"):
            needs_port = board.startswith(("cyton", "ganglion"))
            return ["--brainflow", f"{board}:{port or 'PORT'}" if port or needs_port else board]
    if (address := words.take(r"\b(?:[\d.]{7,15}|localhost):\d+\b")) or words.find(r"\b(?:tcp|neuradock)\b"):
        return ["--tcp", address[0] if address else "127.0.0.1:9600"]
    if port or words.find(r"\b(?:usb|serial)\b"):
        return ["--serial", port or "PORT"]
    named = words.take(r"\b(Inion-\w+)|\b(?:headset|device) (?:called |named )?((?-i:[A-Z])[\w-]*|\w+-\w+)")
    return ["--device", (named[1] or named[2]) if named else "NAME"]


def propose_recording(question: str, holdings: Holdings) -> ProposedCommand:
    form = Form(Words(question), holdings)
    words = form.words
    link = words.take(r"[\w./-]+\.link\b") if not words.has(r"replay\w* \S+\.link") else None
    flags = _source(words, holdings)
    out = words.take(rf"({PATH}\.inion)\b") or words.take(
        rf"\b(?:into|call it|name it|save (?:it )?(?:as|to)) {_CALLED}({PATH})"
    )
    for match in words.find_all(QUANTITY):
        quantity = Quantity.of(match)
        if quantity.unit == "s" and quantity.end is None and "--duration" not in flags:
            words.use(*match.span())
            flags += ["--duration", f"{quantity.start:g}"]
    is_foreign = flags[0] in ("--from-lsl", "--brainflow", "--tcp")
    if is_foreign and (match := words.take(rf"\b{SITE}(?:(?:{AND}| ){SITE}){{2,}}\b")):
        flags += ["--channels", ",".join(map(spelt_site, re.findall(rf"(?i)\b{SITE}\b", match[0])))]
    if flags[0] in ("--replay", "--wearer") and words.take(r"\b(?:as )?(?:fast|quickly)(?: as possible)?"):
        flags.append("--fast")
    flags += [*(["--capture", link[0]] if link else []), *_overwrite(words)]
    words.take_all(
        r"\b(?:record|captur\w+|start|sav\w+|headset|device|board|brainflow|bluetooth|stream|lsl|tcp|usb|serial|port"
        r"|neuradock|named?|stop|long|link)\b"
    )
    name = unquoted(out[1]).removesuffix(".inion") if out else "recording"
    ends = "--duration" in flags or "--replay" in flags
    obstacle = "" if ends else "It records until Ctrl-C, so run it yourself, or say for how long."
    stated_count = len(flags) // 2 - ("NAME" in flags) + bool(out)
    return _proposal(form, ["record", f"{name}.inion", *flags], stated_count, obstacle)


def _bids_flags(form: Form, is_one_file: bool) -> list[str]:
    flags = []
    labels = {"session": r"\d+|pre|post", "task": r"[a-z]\w*", "subject": r"\w*\d+", "run": r"\d+"}
    for part, label in labels.items():
        known = form.holdings.levels({"subject": "participant", "run": "file"}.get(part, part))
        lead = r"(?:as |label\w* (?:\w+ )?)" if known else r"(?:as )?"
        match = form.words.find(rf"\b{lead}{part}(?: (?:name|label|called|is|of))* ({label})\b")
        if match and not is_filler(match[1]) and (is_one_file or part in ("session", "task")):
            form.words.use(*match.span())
            flags += [f"--{part}", match[1]]
    if match := form.words.take(
        r"\b(?:(?:mains|line)(?: \w+){0,2}? )?(50|60) ?(?:hz\b)?(?: (?:mains|line))?(?: frequency)?"
    ):
        flags += ["--mains-hz", match[1]]
    return flags


def propose_export(question: str, holdings: Holdings) -> ProposedCommand:
    form = Form(Words(question), holdings)
    words = form.words
    is_bids = words.has(r"\bbids\b")
    flags = _overwrite(words)
    named = words.take(rf"\b(?:to|as|into|called|named|call it|name it) {_CALLED}({PATH}\.(?:{_FORMATS}))\b")
    kind = words.take(rf"\b(?:to|as|into|in) (?:an? )?\.?({_FORMATS})\b\+?") or words.take(rf"(?<![.\w])({_FORMATS})\b")
    if is_bids:
        words.take(r"(?<![\w/-])bids(?![\w/-])(?: (?:format|data ?set|layout|copy))?")
        places = words.find_all(rf"\b(?:to|in|into|under|at|called|named) {_CALLED}({PATH})")
        named = next((each for each in reversed(places) if not is_filler(each[1]) and not each[1].isdigit()), None)
        if named:
            words.use(*named.span())
        flags += ["--bids", *_bids_flags(form, not holdings.folder or words.has(r"\w\.[a-z]{3,5}\b"))]
    read_files(form)
    paths = form.typed_files or [str(each.path) for each in form.recordings]
    if dropped := words.find(rf"\b{LEAVE_OUT} (?:channel )?({SITE})\b"):
        words.use(*dropped.span())
        flags += ["--channels", f"{spelt_site(dropped[1])}=-"]
    for choice in form.choices:
        form.refuse(choice.words, "An export leaves nobody out.")
    words.take_all(r"\b(?:export\w*|convert\w*|sav\w+|writ\w+|turn|format|copy)\b")
    is_folder = is_bids and (len(paths) > 1 or (not paths and words.has(r"\b(?:folder|study|all|whole|every\w*)\b")))
    obstacle = ""
    if is_folder and (not paths or (holdings.folder and len(paths) == len(holdings.recordings))):
        source = str(holdings.folder or "FOLDER")
    else:
        source = paths[0] if len(paths) == 1 else "FILE"
        if len(paths) > 1:
            obstacle = f"That is {len(paths)} recordings. An export takes one at a time, or a whole folder as BIDS."
    if form.lacks_files:
        source, obstacle = "FILE", "Name the recording as the folder has it."
    suffix = kind[1].lower() if kind else "bdf"
    stem = "OUT" if source == "FILE" else Path(source).stem
    stem += "-export" if Path(f"{stem}.{suffix}").exists() and "--overwrite" not in flags else ""
    out = unquoted(named[1]) if named else "bids" if is_bids else f"{stem}.{suffix}"
    stated_count = sum(map(bool, [named, kind, flags, form.picked, form.typed_files]))
    return _proposal(form, ["export", source, out, *flags], stated_count, obstacle)
