"""Which recording this is, and whose."""

from dataclasses import dataclass, field
from pathlib import Path

from inion.recording.names import parse_name


@dataclass(frozen=True)
class Identity:
    """Each part is None where nothing gives it. None of it is ever sent to a language model."""

    # The file's name, without its folder.
    file: str | None = None
    participant: str | None = None
    # The condition of the whole file: its `task-` name, or what a study's table or the caller gave.
    task: str | None = None
    # Whether `task` was stated for this analysis, so that it counts whatever markers the file has.
    task_is_stated: bool = False
    session: str | None = None
    # The folders that hold a file which was named by itself.
    folders: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @property
    def whole_file_condition(self) -> str | None:
        """What the recording is called when all of it is one condition."""
        return self.task or (self.file and Path(self.file).stem)


def identity_of(path: Path) -> Identity:
    name = parse_name(path)
    return Identity(path.name, name.subject and f"sub-{name.subject}", name.task, session=name.session)
