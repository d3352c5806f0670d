"""What a recording's path says of it: whose it is, and what tells it from that person's other recordings."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Literal

from inion.formats.registry import format_of
from inion.recording.names import parse_name
from inion.results.identity import Identity, identity_of

_PERSON_FOLDER = re.compile(r"(?i)(?:subject|subj|sub|participant|person|patient|vp|s|p)[ _-]?\d+")
_PERSON_IN_A_FILE = re.compile(r"(?i)(?:subject|subj|participant)[ _-]?\d+")
_SESSION_IN_A_FILE = re.compile(r"(?i)(?<![a-z])(?:session|ses|visit|day|week)[ _]?\d+")
_BIDS_PART = re.compile(r"(?i)(?<![a-z])(?:sub|ses|task|acq)-[a-z0-9]+")
# A number counts runs or gives a date, unless it begins a word, as in 2back.
_WORD = re.compile(r"\d+[^\W\d_]{2,}|[^\W\d_]+")
_COUNTING_WORDS = {"run", "part", "block", "split", "eeg", "raw"}


def identity_from_path(name: str) -> Identity:
    """Below a person's own folder, the next folder is a session, as in subject12/pre/."""
    identity, folders = identity_of(Path(name)), _folders(name)
    own = [at for at, part in enumerate(folders) if _PERSON_FOLDER.fullmatch(part) or part == identity.participant]
    in_its_name = _PERSON_IN_A_FILE.match(PurePosixPath(name).name)
    person = identity.participant or (folders[own[0]] if own else in_its_name and in_its_name[0])
    below = folders[own[0] + 1 :] if own else []
    return replace(identity, participant=person, session=identity.session or "/".join(below) or None)


def told_apart(identities: Mapping[str, Identity]) -> dict[str, Identity]:
    """By path, each identity with a task or session where a person's recordings would otherwise pass for runs.

    subject1_rest.edf and subject1_sums.edf are two tasks. pre/subject1.edf and post/subject1.edf are two sessions.
    """
    return _with_part(_with_part(dict(identities), "task", _task_words), "session", _session_words)


def _with_part(
    identities: dict[str, Identity], part: Literal["task", "session"], words_of: Callable[[str, Identity], list[str]]
) -> dict[str, Identity]:
    lacking = {name: each for name, each in identities.items() if each.participant and not getattr(each, part)}
    words = {name: words_of(name, identity) for name, identity in lacking.items()}
    common = set.intersection(*map(set, words.values())) if words else set()
    labels = {name: " ".join([word for word in own if word not in common] or own) for name, own in words.items()}
    cells: dict[object, set[str]] = {}
    for name, each in lacking.items():
        parts = parse_name(name)
        cell = each.participant, each.session, each.task, parts.acquisition, parts.run
        cells.setdefault(cell, set()).add(labels[name])
    # A design repeats from one person to the next, and a stray copy or remark does not.
    counts = Counter(label for own in cells.values() if len(own) > 1 for label in own)
    if sum(count > 1 for count in counts.values()) < 2:
        return identities
    return identities | {name: replace(lacking[name], **{part: label or None}) for name, label in labels.items()}


def _folders(name: str) -> list[str]:
    return [part for part in PurePosixPath(name).parent.parts if part.casefold() != "eeg"]


def _task_words(name: str, identity: Identity) -> list[str]:
    path = Path(name)
    stem = path.name[: -len(file_format.suffix)] if (file_format := format_of(path)) else path.stem
    stem = _BIDS_PART.sub(" ", stem).casefold().replace(str(identity.participant).casefold(), " ")
    stem = _SESSION_IN_A_FILE.sub(" ", _PERSON_IN_A_FILE.sub(" ", stem))
    return [word for word in _WORD.findall(stem) if word not in _COUNTING_WORDS]


def _session_words(name: str, identity: Identity) -> list[str]:
    folders = [part for part in _folders(name) if part.casefold() != str(identity.participant).casefold()]
    beside_the_task = _task_words(name, identity) if parse_name(name).task else []
    numbered = _SESSION_IN_A_FILE.findall(PurePosixPath(name).name)
    return [word.casefold() for word in (*folders, *numbered, *beside_the_task)]
