"""The allow-listed summary of a result: all that a language model or an MCP client ever learns of a recording."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from inion.agent.pack import load_pack
from inion.results.stretches import longest_stretches

if TYPE_CHECKING:
    from inion.results.model import Result

Summary = dict[str, Any]
MAX_LIST_ITEMS = 20
_MAX_TEXT_CHARS = 400
# A site of the 10-5 system.
SITE = r"(?:fp|af[fp]?|f{1,2}[ct]?|fcc|ftt|[ct]p{0,2}|ccp|ttp|p{1,2}o?|poo|oi?|[aimn])(?:z|\d{1,2}h?)"
# Any other name than a site's, or a bare number such as "ch3", is the file's own free text.
_PLAIN_CHANNEL = re.compile(rf"(?i){SITE}|(?:ch|eeg)? ?\d{{1,3}}")
# These hold the engine's own words, which stay as they are when a channel happens to be called "load" or "pass".
_FIXED_WORDS = ("workflow", "status", "profile", "check", "code", "grade", "measure")


def _replace_words(text: str, replacements: Mapping[str, str]) -> str:
    """`replacements` has its keys in lower case."""
    if not replacements:
        return text
    words = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(rf"(?i)(?<![^\W_])(?:{words})(?![^\W_])", lambda match: replacements.get(match[0].lower(), "…"), text)


def _own_texts(columns: Mapping[str, str]) -> Iterable[str]:
    """The names of an event's columns, and those of their values that are words."""
    for name, value in columns.items():
        yield from [name, value] if re.search(r"[^\W\d]", value) else [name]


def is_plain(text: str) -> bool:
    """A bare code such as the marker 2, or a name such as "rest", tells nothing, and masks would garble it."""
    plain_names = load_pack().about["words"]["plain_names"].split()
    words = re.findall(r"[^\W_]+", text.casefold())
    if re.fullmatch(r"(?i)\W*\d{0,3}\W*|[\d.]{1,5} ?hz", text):
        return True
    return all(word in plain_names or word in load_pack().fillers for word in words)


class Masks:
    """Stand-ins, such as ch5 or condition2, for the user's own texts. `texts` has those of each kind, in order.

    With a `salt`, a stand-in is made from its text, as in person-3fa29c, and so does not change when others come or go.
    """

    def __init__(self, channels: Iterable[str] = (), salt: bytes = b"", **texts: Iterable[str | None]) -> None:
        self._texts = {f"ch{at}": name for at, name in enumerate(channels, 1) if not _PLAIN_CHANNEL.fullmatch(name)}
        for kind, of_kind in texts.items():
            for at, text in enumerate(dict.fromkeys(of_kind), 1):
                if text and not is_plain(text):
                    digest = hashlib.sha256(salt + text.casefold().encode(errors="replace")).hexdigest()
                    self._texts[f"{kind}-{digest[:6]}" if salt else f"{kind}{at}"] = text
        self.texts = list(self._texts.values())
        self._masks = {text.lower(): mask for mask, text in reversed(self._texts.items())}

    @classmethod
    def of(cls, result: Result) -> Masks:
        """For all that a result says of who and what was recorded."""
        from inion.report.sections import describe

        recordings = [part.recording for part in result.parts().values()]
        return cls(
            result.recording.channels,
            condition=describe(result).conditions,
            marker=[marker.text for each in recordings for marker in each.markers],
            column=[text for trial in getattr(result, "trials", ()) for text in _own_texts(trial.columns)],
            # A task's name, such as "rest", is in no sentence unless it names a condition.
            name=[text for each in recordings for text in (each.file, each.participant, each.started_at)],
        )

    def hide(self, text: str) -> str:
        """The text as it may be sent."""
        return _replace_words(text, self._masks)

    def reveal(self, text: str) -> str:
        """A reply in the user's own words again."""
        return _replace_words(text, self._texts)


def _compact(value: Any, masks: Masks) -> Any:
    if isinstance(value, dict):
        items = list(value.items())[:MAX_LIST_ITEMS]
        return {key: item if key in _FIXED_WORDS else _compact(item, masks) for key, item in items}
    if isinstance(value, list | tuple):
        return [_compact(item, masks) for item in value[:MAX_LIST_ITEMS]]
    if isinstance(value, str):
        return masks.hide(value)[:_MAX_TEXT_CHARS]
    return float(f"{value:.4g}") if isinstance(value, float) and abs(value) < 1000 else value


def derived_counts(content: dict[str, Any]) -> dict[str, Any]:
    """Counts that stand for the long lists of a result, or of one of its recordings, as `model_dump` gives it."""
    gaps, rejections = content["recording"]["gaps"], content["quality"].get("rejections", [])
    # A channel's second is put down to the first check that it failed.
    failures = [{name: checks[0] for name, checks in each["reasons"].items()} for each in rejections]
    causes = Counter(check for each in failures for check in sorted(set(each.values())))
    pairs = dict.fromkeys(pair for each in failures for pair in each.items())
    return {
        "lost_sample_count": sum(gap["sample_count"] for gap in gaps),
        "gap_count": len(gaps),
        "rejected_second_count": len(content["quality"]["rejected_segment_indices"]),
        "rejection_causes": [
            {"check": check, "channels": [name for name, failed in pairs if failed == check], "seconds": seconds}
            for check, seconds in causes.most_common(5)
        ],
        "rejected_stretches": longest_stretches([(each["trial"], each["start_sec"]) for each in rejections], 1, 1),
    }


def shared_fields(workflow: str) -> dict[str, str]:
    """The allow-list for this workflow's results, with each field's meaning."""
    return load_pack().shared_fields | load_pack().results[workflow]["shared"]


def _allowed(content: dict[str, Any], fields: Iterable[str]) -> Summary:
    summary: Summary = {}
    for field in fields:
        section, _, name = field.rpartition(".")
        source = content.get(section, {}) if section else content
        if name in source:
            (summary.setdefault(section, {}) if section else summary)[name] = source[name]
    return summary | {"derived": derived_counts(content)}


def summarise(result: Result, masks: Masks | None = None) -> Summary:
    """Each of several recordings has the same fields again, under its name. `said` is the workflow's own sentences."""
    from inion.report.sections import describe

    description, masks, fields = describe(result), masks or Masks.of(result), shared_fields(result.workflow)
    parts = {name: part for name, part in result.parts().items() if name}
    summary = _allowed(result.model_dump(), fields)
    summary["derived"] |= description.derived
    summary |= {"recordings": list(parts), "said": dict(description.answers) or {"all": description.findings}}
    summary |= {masks.hide(name).lower(): _allowed(part.model_dump(), fields) for name, part in parts.items()}
    return _compact(summary, masks)
