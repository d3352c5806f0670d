"""A request to record, or to open the live page, becomes the arguments of `inion record` or `inion live`."""

import re

from inion.agent.requests.arguments import CALLED, command_of, earlier_parts
from inion.agent.requests.files import read_files
from inion.agent.requests.form import Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.overwriting import may_overwrite
from inion.agent.requests.paths import PATH
from inion.agent.requests.proposal import Parts, ProposedCommand
from inion.agent.requests.quantities import QUANTITY, Quantity
from inion.agent.requests.sites import spelt_site
from inion.agent.requests.switches import read_switches
from inion.agent.summary import SITE
from inion.agent.words import AND, Words, is_filler, unquoted
from inion.workflows import PACKAGES

# BrainFlow's names for the boards that people most often have.
_BOARDS = {
    r"cyton[ _+]*(?:with |and )?daisy|daisy": "cyton_daisy",
    "cyton": "cyton",
    "ganglion": "ganglion",
    "muse[ _]s": "muse_s",
    "muse[ _]2016": "muse_2016",
    "muse(?:[ _]?2)?": "muse_2",
    "synthetic": "synthetic",
    "crown": "crown",
    "unicorn": "unicorn",
    "brainbit": "brainbit",
}
_SOURCES = ("--device", "--replay", "--wearer", "--serial", "--tcp", "--from-lsl", "--brainflow")
_PORT = r"\bcom\d{1,3}\b|/dev/(?:tty|cu\.)[\w.-]{0,40}\w|\b(?:[\da-f]{2}:){5}[\da-f]{2}\b"
_ADDRESS = r"(?<!/)\b(\d{1,3}(?:\.\d{1,3}){3}(?=:|,? port)|localhost)(?::|,? port )(\d+)\b"
_NAMED = rf"(?:(?:called|named|name|is) )*({PATH})"
_PROTOCOLS = {
    "oddball": "oddball|p300",
    "reversal": r"(?:checkerboard )?reversal|checkerboard",
    "flicker": "flicker|ssvep",
    "codes": "codes|c-?vep",
    "rest-task": r"rest[ /-]task",
    "eyes": r"eyes(?:[ -](?:open|closed))?(?:(?:/| and )(?:eyes[ -])?(?:open|closed))?",
}
# A flag of the live page, and the words before its value.
_LIVE_VALUES = {
    "--gate-log": r"\blog(?: file)? (?:to |in )?([\w./-]+\.jsonl)",
    "--calibration": r"\bcalibration (?:is |in |from |file )*([\w./-]+\.json)",
    "--allow-origin": r"(https?://[\w.:-]*\w)",
    "--study": rf"\b(?:study(?: folder)?|folder|into) {CALLED}({PATH})",
    "--session": r"\b(?:session|visit) (?:label )?(\d+|pre|post|[a-z]+\d+)\b",
    "--task": r"\btask (?:name |label |called |is )+(\w+)",
    "--workflow": rf"\b({'|'.join(PACKAGES)}) (?:workflow|reports?)",
}
_PLAIN = (
    r"\b(?:record\w*|captur\w+|start\w*|sav\w+|grab|acquire|log|stor\w+|writ\w+|output|headset|device|board|brainflow"
    r"|bluetooth|stream\w*|lsl|tcp|usb|serial|port|neuradock|app|program|named?|call|stop|long|link|radio|traffic|bench"
    r"|replay\w*|play\w*|back|virtual|off|live|view|page|dashboard|open|watch|session|protocol|firmware|openbci|gate"
    r"|until ctrl-c|real.time|add|fixture|test)\b"
)


def _name(words: Words, pattern: str) -> str:
    """The name in the pattern's group, which is then used. An everyday word is no name."""
    for match in words.find_all(pattern):
        if not is_filler(match[1]) or match[1] in ("day", "study"):
            words.use(*match.span())
            return unquoted(match[1])
    return ""


def _replayed(form: Form) -> str:
    """A recording to play: a file that is named, or one that the folder has."""
    if not form.words.has(r"\b(?:replay|play)|\bthrough the (?:virtual headset|firmware)|\.py\b"):
        return ""
    if not form.holdings.recordings:
        return _name(form.words, rf"({PATH}\.(?:inion|link|edf|bdf|npz|csv|txt|fif|xdf))\b")
    read_files(form)
    return str(form.picked[0].path) if form.picked and len(form.picked) == 1 else ""


def _source(form: Form, earlier: Parts) -> Parts:
    words, found = form.words, form.words.take(_PORT)
    port = re.sub("(?i)^com", "COM", found[0]) if found else ""
    if replayed := _replayed(form):
        return {"--replay": replayed}
    if words.take_all(r"\b(?:(?:virtual|simulated|synthetic|fake) (?:participant|person))\b|(?:virtual )?\bwearer\b"):
        answers = words.take_all(r"\b(?:away|yes|no(?! (?:head|hard|effect)))\b")
        return {"--wearer": ",".join(match[0].lower() for match in answers) or "yes"}
    if name := _name(words, rf"\b(?:lsl(?: eeg)?(?: stream)?|stream lsl) (?!stream|publish|too|off){_NAMED}"):
        return {"--from-lsl": name}
    for pattern, board in _BOARDS.items():
        if words.take(rf"(?<![\w/])(?:{pattern})\b(?!\.\w)"):
            needs_port = board.startswith(("cyton", "ganglion"))
            return {"--brainflow": f"{board}:{port or 'PORT'}" if port or needs_port else board}
    if (address := words.take(_ADDRESS)) or words.find(r"\b(?:tcp|neuradock)\b"):
        return {"--tcp": f"{address[1]}:{address[2]}" if address else "127.0.0.1:9600"}
    if port and "--brainflow" in earlier and not words.find(r"\b(?:usb|serial)\b"):
        return {"--brainflow": f"{str(earlier['--brainflow']).partition(':')[0]}:{port}"}
    if port or words.find(r"\b(?:usb|serial)\b"):
        return {"--serial": port or "PORT"}
    if named := words.take(
        r"\b(Inion-\w+|(?-i:[A-Z])\w*-\w*\d\w*)\b(?!\.\w)|\b(?:headset|device) (?:called "
        r"|named )?((?-i:[A-Z])[\w-]*|\w+-\w+)"
    ):
        return {"--device": named[1] or named[2]}
    if words.take(r"\b(?:no|without) (?:hardware|headset)\b|\brehears(?:e|al)\b"):
        return {"--wearer": "yes"}
    return {"--from-lsl": "NAME"} if words.find(r"\bfrom (?:\w+ )?lsl\b") else {}


def _with_source(form: Form, stated: Parts, earlier: Parts) -> Parts:
    """All the parts, with one source. Another amplifier may also be given its channels and its unit."""
    stated |= _source(form, earlier)
    kept = {flag: value for flag, value in earlier.items() if flag not in _SOURCES or not stated.keys() & _SOURCES}
    source = next((flag for flag in _SOURCES if flag in kept | stated), "--device")
    if source in ("--from-lsl", "--brainflow", "--tcp"):
        if match := form.words.take(rf"\b{SITE}(?:(?:{AND}| ){SITE})+\b"):
            stated["--channels"] = ",".join(map(spelt_site, re.findall(rf"(?i)\b{SITE}\b", match[0])))
        read_switches(form)
        for name, value, said in form.choices:
            if name in ("unit", "channels"):
                stated[f"--{name}"] = value
            else:
                form.refuse(said, "That is for the analysis afterwards.")
    return {source: "NAME"} | kept | stated


def _new_recording(words: Words) -> str:
    """The file to be written, which is not one that is to be played."""
    files = words.find_all(rf"({PATH}\.inion)\b")
    played = rf"(?i)\b(?:replay\w*|play\w*)(?: back| of)? {CALLED}$"
    new = [each for each in files if not re.search(played, words.text[: each.start()])]
    if new:
        words.use(*new[-1].span())
        return unquoted(new[-1][1])
    name = _name(words, rf"\b(?:into|call it|name it|save (?:it )?(?:as|to)) {CALLED}({PATH})")
    return name and f"{name}.inion"


def propose_recording(question: str, holdings: Holdings, last: ProposedCommand | None = None) -> ProposedCommand:
    """`last` is the command that this request changes, if it changes one."""
    form = Form(Words(question), holdings)
    words = form.words
    stated: Parts = {"--overwrite": True} if may_overwrite(words) else {}
    values = {
        "out": _new_recording(words),
        "--board": _name(words, r"([\w./-]+\.py)\b"),
        "--firmware": _name(words, rf"\bfirmware (?:in |from )?{CALLED}({PATH})"),
        "--capture": "" if words.has(r"\b(?:replay|play)") else _name(words, r"([\w./-]+\.link)\b"),
    }
    stated |= {name: value for name, value in values.items() if value}
    if words.take(r"\b(?:as )?(?:fast|quick(?:ly)?|full speed)(?: as (?:possible|you can))?"):
        stated["--fast"] = True
    elif words.take(r"\breal.time\b"):
        stated["--fast"] = False
    parts = _with_source(form, stated, earlier_parts(last))
    for match in words.find_all(QUANTITY):
        quantity = Quantity.of(match)
        if quantity.unit == "s" and quantity.end is None and "--duration" not in stated:
            words.use(*match.span())
            parts["--duration"] = stated["--duration"] = f"{quantity.start:g}"
    if words.take(r"\bno (?:time )?limit\b"):
        parts["--duration"] = stated["--duration"] = False
    words.take_all(_PLAIN)
    ends = parts.get("--duration") or "--replay" in parts
    obstacle = "" if ends else "It records until Ctrl-C, so run it yourself, or say for how long."
    return command_of(form, "record", [str(parts.get("out", "recording.inion"))], parts, len(stated), obstacle)


def _live_files(words: Words) -> Parts:
    stated: Parts = {}
    for match in words.take_all(r"[\w./-]+\.toml\b"):
        is_of_tools = "tool" in match[0] or (words.has(r"\bgate\b") and not words.has(r"\bprotocol\b"))
        stated["--gate" if is_of_tools else "--protocol"] = match[0]
    if words.take(r"\b(?:remove|drop|without|no) (?:the )?gate\b"):
        stated["--gate"] = False
    if name := _name(words, rf"\b(?:record\w*|sav\w+)(?: it)? (?:to|into|as|in) ({PATH}\.inion)\b"):
        stated["--record"] = name
    return stated


def propose_live(question: str, holdings: Holdings, last: ProposedCommand | None = None) -> ProposedCommand:
    """Nothing that words say lets tools run on a synthetic signal, or opens the page to the network."""
    form = Form(Words(question), holdings)
    words = form.words
    stated = _live_files(words)
    if name := _name(words, rf"\bmarkers (?:come |are )?(?:from|on|in) (?:(?:the|\w+) )*?(?:lsl )?stream {_NAMED}"):
        stated["--lsl-markers"] = name
    if words.take(r"\b(?:no|without) lsl\b|\blsl off\b"):
        stated["--lsl"] = False
    elif words.take(r"\b(?:re)?publish\w*(?: \w+){0,2}? (?:on|to|over) lsl\b|\blsl (?:publishing|output|out)\b"):
        stated["--lsl"] = True
    stated |= {flag: name for flag, pattern in _LIVE_VALUES.items() if (name := _name(words, pattern))}
    for name, pattern in _PROTOCOLS.items():
        if "--protocol" not in stated and words.take(rf"(?<![\w/-])(?:{pattern})(?![\w/-])"):
            stated["--protocol"] = name
    if words.take(r"\b(?:unknown hardware|hardware unknown|relative limits)\b"):
        stated["--hardware"] = "unknown"
    parts = _with_source(form, stated, earlier_parts(last))
    words.take_all(_PLAIN)
    return command_of(form, "live", [], parts, len(stated), "It runs until Ctrl-C, so run it yourself.")
