"""Reading and repairing a .inion file of any version. docs/inion-file.md describes the format."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from inion.errors import InionError
from inion.formats.inion import records, store_v1
from inion.formats.inion.contents import Chunk, Contents, arrays, parse, to_recording
from inion.formats.inion.header import Header
from inion.formats.inion.stored_header import parse_header
from inion.formats.inion.writer import Writer
from inion.formats.origin import infer_unit
from inion.formats.renaming import finish_layout
from inion.recording.layout import Layout
from inion.recording.limits import MAX_VALUES
from inion.recording.model import Gap, Recording
from inion.recording.neuradock_order import restated

_BYTES_WITH_HEADER = 1 << 16


def read_inion(path: Path) -> Recording:
    """Also opens a file that is still being written, or whose recorder was killed. Any damage is an error."""
    try:
        contents = _read_contents(Path(path))
        if contents.damage:
            raise InionError(
                f"it is damaged or cut short ({contents.damage[0]}). Copy it again from where it was recorded, or "
                "save what is intact with `inion repair`.",
                "damaged",
            )
        return to_recording(contents)
    except MemoryError as error:
        raise InionError("it does not fit in this computer's memory.", "too_large") from error


def read_with_unit(path: Path, layout: Layout) -> Recording:
    """As `read_inion`. If its stream named no unit, the values are in the stated one or in the one they look like."""
    recording = read_inion(path)
    if recording.step_uv or not any(each.fact == "unit" for each in recording.assumed):
        return finish_layout(recording, Layout(unit=layout.unit)) if layout.unit else recording
    scale, assumed = (
        (layout.uv_per_unit, []) if layout.uv_per_unit else infer_unit(recording.data_uv, recording.rate_hz)
    )
    np.multiply(recording.data_uv, scale, out=recording.data_uv)
    return restated(recording, {"unit"}, *assumed) if assumed or layout.unit else recording


def read_header(path: Path) -> Header:
    """The header alone, which costs little however long the recording is."""
    with path.open("rb") as file:
        start = file.read(_BYTES_WITH_HEADER)
    if _version(start) == records.VERSION:
        for kind, payload in records.decode(BytesIO(start)):
            with suppress(ValidationError):
                if kind == records.RecordKind.HEADER:
                    return parse_header(bytes(payload))
    if (header := _read_contents(path).header) is None:
        raise InionError("its header cannot be read.", "damaged")
    return header


def _read_contents(path: Path) -> Contents:
    try:
        with path.open("rb") as file:
            start = file.read(len(records.PREAMBLE) + len(records.seal(records.Ending.OPEN)))
            version = _version(start)
            if version == 1:
                return store_v1.read_contents(path)
            return parse(file)
    except ValidationError as error:
        return Contents(damage=[f"its header is impossible: {error.errors()[0]['msg']}"])
    except OSError as error:
        raise InionError("it cannot be opened. Check its name and permissions.", "cannot_read") from error


def _version(start: bytes) -> int:
    """The version in which to read a file that starts so. Damage to these bytes is reported by that reader."""
    stated = int.from_bytes(start[records.VERSION_FIELD])
    is_ours = start.startswith(records.SQLITE_MAGIC) and start[records.APPLICATION_FIELD] == records.APPLICATION_ID
    if is_ours and stated > records.VERSION:
        raise InionError(
            f"it is in version {stated} of the format, and this Inion reads up to {records.VERSION}. Update Inion.",
            "newer_version",
        )
    if is_ours and stated == 1:
        return 1
    has_seal = any(kind == records.RecordKind.SEAL for kind, _ in records.decode(BytesIO(start)))
    if not (is_ours or has_seal or records.PREAMBLE.startswith(start)):
        raise InionError("it is not an Inion recording, whatever its name says.")
    return records.VERSION


@dataclass(frozen=True)
class Repair:
    """What `repair` saved. `lost` are the gaps that it put in place of damaged samples."""

    sample_count: int
    marker_count: int
    lost: tuple[Gap, ...]
    was_damaged: bool


def repair(path: Path, out: Path, *, overwrite: bool = False) -> Repair:
    """Write all that passes its checks to a new file, in today's version, with gaps in place of the rest."""
    if out.exists() and path.exists() and out.samefile(path):
        raise InionError(f"{out} is the file to repair. Choose another name, so that the original is kept.")
    contents = _salvage(path)
    if contents.header is None or not any(isinstance(span, Chunk) for span in contents.spans):
        raise InionError(f"{path}: no samples can be saved, as none is intact or the header is lost.", "damaged")
    signal, lost = contents.header.signal, []
    writer = Writer(out, overwrite=overwrite)

    def fill_until(sample: int) -> None:
        if writer.length < sample <= MAX_VALUES // len(signal.channels):
            lost.append(Gap(writer.length, sample - writer.length))
            writer.add_gap(sample - writer.length)

    try:
        writer.begin(contents.header.model_copy(update={"notes": contents.all_notes}))
        for span in contents.spans:
            fill_until(span.start_sample)
            if span.start_sample != writer.length:
                break  # Only version 1 can give a start that is past all limits, as it has no check on it.
            if isinstance(span, Gap):
                writer.add_gap(span.sample_count, span.estimated)
            else:
                values, flags = arrays([span], signal)
                writer.add(values, np.zeros(values.shape, np.uint8) if flags is None else flags)
        fill_until(contents.length or 0)
        for number, marker in enumerate(contents.markers.values()):
            writer.put_marker(number, marker)
        for start, values in contents.auxiliary.items():
            writer.put_auxiliary(start, values)
        for unused in contents.unused.values():
            writer.add_unused(unused)
        for impedance in contents.impedances:
            writer.add_impedance(impedance)
        if contents.damage:
            count = sum(gap.sample_count for gap in lost)
            writer.add_note(
                f"This was repaired from a damaged file. {count:,} samples were lost with the damage, and are gaps. "
                "A marker or a note in the damaged part may be missing."
            )
    finally:
        writer.close(contents.measured_rate_hz)
    saved = sum(span.sample_count for span in contents.spans if isinstance(span, Chunk))
    return Repair(saved, len(contents.markers), tuple(lost), bool(contents.damage))


def _salvage(path: Path) -> Contents:
    try:
        return _read_contents(path)
    except InionError as error:
        # The damage may be in the very bytes that say what the file is. Records that pass their checks are proof.
        if error.reason != "cannot_read":
            with suppress(ValidationError), path.open("rb") as file:
                if (contents := parse(file)).header is not None:
                    return contents
        raise InionError(f"{path}: {error}", error.reason) from error
