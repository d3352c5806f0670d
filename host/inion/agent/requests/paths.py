"""The paths of a request that are not recordings: where the results go, and the tables that go with a recording."""

import re
from pathlib import Path

from inion.agent.requests.form import Form
from inion.agent.summary import SITE
from inion.agent.words import QUOTED, unquoted

PATH = rf"(?:{QUOTED}|(?:[A-Za-z]:)?[\w~./\\*-]*[\w/*])"
_OUT = (
    rf"\b(?:(?:sav\w+|writ\w+|put(?:ting)?|stor\w+|output|send)(?: (?:the|it|them|all|everything|results?|reports?"
    rf"|output))* (?:to|in|into|under|as)|(?:results?|reports?|output) (?:go(?:es)? )?(?:to|in|into)"
    r"|to(?= folder)|(?:in|to)(?= (?:out|results?|reports?)\w*/)|out(?:put)? (?:folder|dir\w*)|into(?= (?:the "
    r"|a )?(?:new )?(?:folder|dir)|\s\S*/|\s\S+(?:,|$))|call it|folder name|(?<=, )out(?:put)?(?: to)?)"
    rf" (?:(?:the|a|an|new|folder|directory|dir|called|named) )*({PATH})(?: (?:folder|directory))?"
)


def read_out(form: Form) -> None:
    for match in form.words.find_all(_OUT):
        name = unquoted(match[1])
        # In "(T1 and T2, call it move)", the name is a condition's.
        if re.search(r"\([^)]*$", form.words.text[: match.start()]):
            continue
        if not re.fullmatch(r"(?i)svgs?|pngs?|pdf|csv|vector|microvolts|excel|word", name) and not (
            name.islower() and name in ("it", "them", "one", "the", "a")
        ):
            form.words.use(*match.span())
            form.choose("out", Path(name).expanduser(), match[0])


def read_leftover_folder(form: Form) -> None:
    """A name like a folder's that no other reader took, after "to" or "overwrite", is where the results go."""
    lead = r"(?:\b(?:to|into|in(?! [a-z]+/[a-z]{1,3}\b)|as|out|folder)|->|¦)"
    match = form.words.find(
        rf"{lead} (?:(?:the|a|new|folder|called|named) )*((?=\S*(?:[/_]|[a-z]\d))(?!\d){PATH})(?!¦)"
    )
    is_held = match and any(each.name.startswith(match[1].rstrip("/") + "/") for each in form.holdings.recordings)
    if (
        match
        and not is_held
        and not form.values("out")
        and "." not in match[1][1:]
        and not re.fullmatch(SITE, match[1], re.IGNORECASE)
    ):
        form.words.use(*match.span())
        form.choose("out", Path(match[1]).expanduser(), match[0])


def read_side_files(form: Form) -> None:
    """The files of codes, events and edits, which are looked for in the folder too."""
    patterns = {
        "edits": r"(?:edits (?:file )?(?:from |in )?)?([\w~./\\-]*edits[\w./-]*\.toml)",
        "codes": r"(?:codes? (?:table |file )?(?:from |in )?)?([\w./\\-]+\.toml)",
        "events": r"(?:events|markers|onsets) (?:table |file )?(?:from |in |are in )?([\w./\\-]+\.(?:tsv|xlsx))"
        r"|(?:timings?|times|blocks) (?:are )?(?:in|from) ([\w./\\-]+\.(?:[ct]sv|xlsx))"
        r"|(?:events|markers|onsets|triggers) (?:table|file|from|are in|listed in) ([\w./\\-]+\.csv)"
        r"|([\w./\\-]*(?:events|markers|onsets|triggers)\.[ct]sv|(?<![\w.])(?!participants)[\w./\\-]+\.xlsx)",
    }
    for name, pattern in patterns.items():
        if match := form.words.take(pattern):
            path, folder = Path(match[match.lastindex or 0]).expanduser(), form.holdings.folder
            form.choose(name, folder / path if folder and (folder / path).is_file() else path, match[0])
    form.words.take_all(r"\bparticipants\.tsv\b")
