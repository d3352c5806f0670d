"""The researcher's last word: bad and kept channels, rejected spans, a crop, sites, reference, bands and filter.

Edits come from flags, from a TOML file beside the recording, and from the recording itself (MNE's bad channels and
`BAD_` annotations). Channels and spans from all three add up. Where they disagree a flag wins over the file, and the
file over the recording.
"""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from inion.analysis.option_values import Range
from inion.analysis.options import AVERAGE, Options
from inion.errors import InionError
from inion.formats.text.decoding import parse_toml, read_text
from inion.recording.model import Marker, Recording
from inion.recording.sites import site

EDITS_VERSION = 1
EDITS = ("sites", "bad", "keep", "reject", "crop", "reference", "band", "filter")
# Far above the thousands of spans that a night's recording can have.
_MOST_BYTES = 10 << 20

_Options = TypeVar("_Options", bound=Options)


def edits_path(recording: Path) -> Path:
    """S01.edf has its edits in S01.edits.toml."""
    return recording.with_suffix(".edits.toml")


def read_toml(path: Path, advice: str) -> dict[str, Any]:
    """A file of settings. Its keys may be in any letter case, and spelt like flags."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InionError(f"{path} is over the limit of {_MOST_BYTES >> 20} MiB.", "too_large")
        content = parse_toml(read_text(path))
    except OSError as error:
        raise InionError(f"{path}: {error.strerror}.", "cannot_read") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InionError(f"{path}: {error}. {advice}") from error
    return {key.casefold().replace("-", "_"): value for key, value in content.items()}


def require_version(stated: object, known: int) -> None:
    if isinstance(stated, int) and stated > known:
        raise InionError("its version is from a newer Inion. Upgrade.")
    if stated not in (known, str(known)):
        raise InionError(f"its version is {stated!r}. Write version = {known}.")


def read_edits(path: Path) -> Options:
    content = read_toml(path, 'Edits are TOML, as in bad = ["O1"] or reject = ["10-40"].')
    try:
        require_version(content.pop("version", EDITS_VERSION), EDITS_VERSION)
        if unknown := content.keys() - EDITS:
            raise InionError(f"{min(unknown)!r} is not an edit. The edits are {', '.join(EDITS)}.")
        return Options.parse(content)
    except InionError as error:
        raise InionError(f"{path}: {error}", error.reason) from error


def is_left_out_span(marker: Marker) -> bool:
    """Whether a marker is a pause or, as in MNE, starts with "bad". Unlike in MNE, "badge" is an ordinary word."""
    text = marker.text.strip().casefold()
    return marker.columns.get("kind") == "pause" or (text.startswith("bad") and not text[3:4].isalpha())


def find_channels(names: Iterable[str], channels: Sequence[str], flag: str) -> tuple[str, ...]:
    """The recording's own spelling of each name."""
    by_spelling = {channel.casefold(): channel for channel in channels} | {channel: channel for channel in channels}
    found = []
    for name in names:
        channel = by_spelling.get(name) or by_spelling.get((site(name) or name).casefold())
        if channel is None:
            raise InionError(
                f"{flag} names {name}, which this recording lacks. Its channels are {', '.join(channels)}.",
                "missing_sites",
            )
        found.append(channel)
    return tuple(dict.fromkeys(found))


def _with_channels_found(options: _Options, channels: Sequence[str]) -> _Options:
    kept_channels = find_channels(options.kept_channels, channels, "--keep")
    bad = find_channels(options.bad, channels, "--bad")
    if both := set(bad) & set(kept_channels):
        raise InionError(f"{min(both)} is named as both bad and kept.")
    is_average = [name.casefold() for name in options.reference] == [AVERAGE]
    return replace(
        options,
        sites=find_channels(options.sites, channels, "--sites"),
        site_contrast=find_channels(options.site_contrast, channels, "--site-contrast"),
        bad=bad,
        keep=(*kept_channels, *options.kept_spans),
        reference=(AVERAGE,) if is_average else find_channels(options.reference, channels, "--reference"),
    )


def _less(spans: Iterable[Range], holes: Iterable[Range]) -> list[Range]:
    """What is left of the spans outside the holes."""
    left = list(spans)
    for hole_start, hole_end in holes:
        apart = [span for span in left if span[1] <= hole_start != span[0] or hole_end <= span[0]]
        cut = [span for span in left if span not in apart]
        before = [(start, hole_start) for start, _ in cut if start < hole_start]
        left = apart + before + [(hole_end, end) for _, end in cut if hole_end < end]
    return left


def _over(upper: _Options, lower: Options) -> _Options:
    """Both sets of edits, where `upper` has the last word."""
    kept_channels = [*(name for name in lower.kept_channels if name not in upper.bad), *upper.kept_channels]
    kept_spans = {*_less(lower.kept_spans, upper.reject), *upper.kept_spans}
    return replace(
        upper,
        bad=tuple(dict.fromkeys([*(name for name in lower.bad if name not in upper.keep), *upper.bad])),
        keep=(*dict.fromkeys(kept_channels), *sorted(kept_spans)),
        reject=tuple(sorted({*_less([*lower.reject, *upper.reject], upper.kept_spans)})),
        band=tuple((dict(lower.band) | dict(upper.band)).items()),
        sites=upper.sites or (() if upper.site_contrast else lower.sites),
        **{name: getattr(upper, name) or getattr(lower, name) for name in ("crop", "reference", "filter")},
    )


def combine_edits(options: _Options, saved: Options, recording: Recording) -> _Options:
    """The options for one recording, with its saved edits in them and its channels as it spells them."""
    saved = _over(_with_channels_found(saved, recording.channels), Options())
    combined = _over(_with_channels_found(options, recording.channels), saved)
    for flag, spans in (("--reject", combined.reject), ("--keep", combined.kept_spans)):
        if late := [span for span in spans if span[0] >= recording.duration_s]:
            raise InionError(
                f"{flag} {late[0][0]:g}-{late[0][1]:g} lies past the recording's end at {recording.duration_s:g} s."
            )
    return combined


def with_own_marks(options: _Options, recording: Recording) -> _Options:
    """The options, over the channels and spans that the recording itself marks as bad."""
    spans = [(each.onset_s, each.onset_s + each.duration_s) for each in recording.markers if is_left_out_span(each)]
    return _over(
        options,
        Options(bad=tuple(name for name in recording.bad_channels if name in recording.channels), reject=tuple(spans)),
    )
