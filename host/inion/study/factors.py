"""A design's names, checked against the recordings: which column each one is, and each recording's level of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inion.analysis.conditions import BASELINE_NAMES, CONDITION, factor_key, is_among, marker_key
from inion.analysis.options import Design
from inion.errors import InionError
from inion.formats.text.small_table import number
from inion.plural import listed
from inion.recording.names import parse_name
from inion.study.people import StudyRecording, find_person

TASK, SESSION, ACQUISITION = "task", "session", "acq"
# Recordings that differ in one of these are not runs of one thing.
NAME_PARTS = (SESSION, TASK, ACQUISITION)

Levels = Mapping[str, str]


@dataclass(frozen=True)
class BetweenFactor:
    """Each person's group or, for a correlation, their score."""

    name: str
    groups: Mapping[str, str]
    scores: Mapping[str, float]


@dataclass(frozen=True)
class Factors:
    # By the recording's name, its level of each factor that tells cells apart.
    levels: Mapping[str, Levels]
    # The factors of recordings, and the columns of events, that were asked for as varying within a person.
    within: tuple[str, ...]
    event_columns: tuple[str, ...]
    between: tuple[BetweenFactor, ...]
    # By each factor's key.
    baselines: Mapping[str, str]
    excluded: tuple[str, ...]

    def baseline_among(self, factor: str, levels: Sequence[str], default: str | None = None) -> str:
        """The stated one, or else the level called pre, rest or control, or else `default` or the first by name."""
        for wanted in (self.baselines.get(factor_key(factor)), *BASELINE_NAMES, default):
            if found := [level for level in levels if wanted and is_among(level, [wanted])]:
                return found[0]
        return min(levels, key=by_name)


def by_name(level: str) -> tuple[float, str]:
    """Sorts numbers as numbers, so that session 2 comes before session 10."""
    value = number(level)
    return (float("inf") if value is None else value, level.casefold())


def _columns(recordings: Sequence[StudyRecording]) -> dict[str, dict[str, str]]:
    """For each column, its level in each recording that has one, in the spelling that was met first."""
    columns: dict[str, dict[str, str]] = {}
    spellings: dict[tuple[str, str | float], str] = {}
    for recording in recordings:
        identity, acquisition = recording.identity, parse_name(recording.name).acquisition
        cells = {SESSION: identity.session, TASK: identity.task, ACQUISITION: acquisition}
        for column, level in (dict(recording.columns) | {name: cell for name, cell in cells.items() if cell}).items():
            value = number(level)
            spelt = spellings.setdefault((column, marker_key(level) if value is None else value), level)
            columns.setdefault(column, {})[recording.name] = spelt
    return columns


def find_factors(design: Design, recordings: Sequence[StudyRecording], takes_event_columns: bool) -> Factors:
    columns = _columns(recordings)
    by_key = {factor_key(column): column for column in columns}
    if any(recording.identity.task_is_stated for recording in recordings):
        by_key.setdefault(CONDITION, TASK)
    people = {recording.name: recording.identity.participant for recording in recordings}

    def column_for(name: str, flag: str) -> str:
        if factor_key(name) not in by_key:
            known = f"It has {listed(list(columns))}." if columns else "Its recordings have no session, task or table."
            raise InionError(f"{flag} names {name!r}, and this study has no such column. {known}")
        return by_key[factor_key(name)]

    asked = [name for name in design.within if factor_key(name) != CONDITION or CONDITION in by_key]
    of_events = [name for name in asked if factor_key(name) not in (*by_key, *NAME_PARTS) and takes_event_columns]
    within = tuple(column_for(name, "--within") for name in asked if name not in of_events)
    for column in within:
        if len(levels := set(columns[column].values())) == 1:
            raise InionError(f"The only {column} is {levels.pop()}, so leave out --within {column}.")
        if not _varies_within_a_person(columns[column], people):
            raise InionError(
                f"Nobody has recordings of two levels of {column}. If it differs between people, use --between."
            )
    between = tuple(
        _between(column, columns[column], people)
        for column in (column_for(name, "--between") for name in design.between)
    )

    not_apart = {*(factor.name for factor in between), *(name.casefold() for name in design.pool)}
    apart = [part for part in NAME_PARTS if part in columns and part not in not_apart]
    # Sessions that are named by their dates differ between people, and are no factor for that.
    apart = [part for part in apart if part == TASK or _varies_within_a_person(columns[part], people)]
    levels = {
        name: {column: columns[column][name] for column in (*apart, *within) if name in columns[column]}
        for name in people
    }
    known = {column: columns[column] for column in (*apart, *within, *(factor.name for factor in between))}
    return Factors(levels, within, tuple(of_events), between, _baselines(design, known), _excluded(design, people))


def _varies_within_a_person(levels: Mapping[str, str], people: Mapping[str, str | None]) -> bool:
    pairs = {(people[name], level) for name, level in levels.items() if people[name]}
    return len(pairs) > len({person for person, _ in pairs})


def _between(column: str, levels: Mapping[str, str], people: Mapping[str, str | None]) -> BetweenFactor:
    if _varies_within_a_person(levels, people):
        raise InionError(f"{column} differs between one person's recordings, so use --within for it.")
    groups = {person: level for name, level in levels.items() if (person := people[name])}
    numbers = {person: value for person, level in groups.items() if (value := number(level)) is not None}
    if len(set(groups.values())) < 2:
        raise InionError(f"Everybody has the same {column}, so there is nothing to contrast.")
    if len(set(numbers.values())) <= 2:
        spellings = {value: groups[person] for person, value in numbers.items()}
        return BetweenFactor(column, groups | {person: spellings[value] for person, value in numbers.items()}, {})
    if others := sorted(groups.keys() - numbers.keys()):
        raise InionError(
            f"{column} holds numbers, but that of {others[0]} is {groups[others[0]]!r}. Write a number or n/a."
        )
    return BetweenFactor(column, {}, numbers)


def _baselines(design: Design, columns: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """A baseline that names no factor belongs to the one that has such a level, or else to the conditions."""
    baselines = {factor_key(factor): level for factor, level in design.baselines.items()}
    for column, levels in columns.items():
        key, known = factor_key(column), sorted(set(levels.values()), key=by_name)
        if key in baselines and not is_among(baselines[key], known):
            raise InionError(f"{baselines[key]!r} is not a level of {column}. They are {listed(known)}.")
        if CONDITION in baselines and key not in baselines and is_among(baselines[CONDITION], known):
            baselines[key] = baselines[CONDITION] if column == TASK else baselines.pop(CONDITION)
    return baselines


def _excluded(design: Design, people: Mapping[str, str | None]) -> tuple[str, ...]:
    known = sorted(set(filter(None, people.values())))
    excluded = {text: find_person(text, known) for text in design.exclude_people}
    if unknown := [text for text, person in excluded.items() if person is None]:
        raise InionError(
            f"--exclude-people names {unknown[0]!r}, who is not in the study. Its people are {listed(known)}."
        )
    if known and set(known) <= set(excluded.values()):
        raise InionError("--exclude-people names everybody, which leaves no group.")
    return tuple(sorted(set(filter(None, excluded.values()))))
