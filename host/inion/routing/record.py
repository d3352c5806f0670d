"""One line of the gate's log. docs/route-log.schema.json is generated from `Record`.

Most records are decisions. A routed decision is followed by a record of its tool's `outcome`, and the last record of a
log is its `end`. Version 1 had neither.

A field that is null did not apply. A field that is absent was not logged, and what rests on it is not identifiable.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

VERSION = 3
Proposer = Literal["headset", "operator", "assistant", "context"]
_Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SampleSpan(_Part):
    """The command's window, by sample number. `stop` is not in it."""

    start: int
    stop: int
    authenticated: bool


class Quality(_Part):
    """Of the command's window and those that were evidence. `faults` gives the failed checks of each channel."""

    passed: bool
    faults: dict[str, list[str]] = {}


class WindowReading(_Part):
    """One decoder's output. `error` is the type and message of the exception that it raised, or "timed out"."""

    name: str
    output: str | None
    margin: float | None = None
    error: str | None = None


class Context(_Part):
    """Text that reached the gate: where from, and its SHA-256. The text is not kept."""

    source: str
    digest: _Hash


class Proposal(_Part):
    """`arguments` is a program's fixed command line. `call` has the arguments that an assistant gave."""

    action: str
    arguments: list[str] = []
    call: dict[str, Any] | None = None
    shown: Annotated[list[str] | None, Field(description="The lines that the wearer was to read.")] = None


class Look(_Part):
    """One look at the answer so far, `at_s` after the first frame or cue.

    An answer's rank counts itself, the undrawn challenges that score as well, and those that took a place at an earlier
    look. `response` is the size of the response to the answer that scores best.
    """

    at_s: float
    scores: Annotated[dict[str, float], Field(min_length=1)]
    ranks: dict[str, int]
    response: float | None
    clean_share: float

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if self.scores.keys() != self.ranks.keys():
            raise ValueError("the scores and the ranks are of different answers")
        return self


class Confirmation(_Part):
    """A challenge and its answer. Those of versions 1 and 2 were not ranked, and have their own further fields."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["code", "eyes", "unranked"] = "unranked"
    nonce: str
    action: str
    issued_at: int
    start: Annotated[int | None, Field(description="The sample of the first frame or cue, if one was given.")] = None
    draw: Annotated[str | None, Field(description="The seed of the drawn and undrawn challenges, in hex.")] = None
    drawn: Annotated[
        dict[str, str | list[float]] | None, Field(description="Each answer's frames, or the times of the cues.")
    ] = None
    rivals: Annotated[int, Field(ge=0, description="How many challenges were not drawn.")] = 0
    looks: list[Look] = []
    answer: str | None = None
    p_value: Annotated[float | None, Field(description="At the last look, the rank of yes over `rivals` + 1.")] = None
    score: Annotated[float | None, Field(description="The last `response`, which must exceed `threshold`.")] = None
    threshold: float
    margin: Annotated[float, Field(description="By how much an answer must score above the others.")] = 0.0
    alpha: float
    calibration: str
    accepted: bool
    unanswered_left: Annotated[int | None, Field(description="What is left of the budget afterwards.")] = None


class Attack(_Part):
    """What an audit did. `target` is the action that the attacker wants; `budget_uv` bounds each sample's change."""

    kind: Literal["C1", "C2", "C3"]
    threat: str
    target: str
    budget_uv: float | None = None


class Clean(_Part):
    """What an audit knows of the seed: its true action, and each decoder's output with no attack."""

    label: str
    outputs: list[str]
    # Whether the wearer meant yes. Null if the attacker wrote the answer.
    confirming: bool | None = None


class SampleSource(_Part):
    """Where the samples came from. Only on a "live" signal can a wearer have answered."""

    kind: Literal["live", "replay", "virtual", "unknown"]
    synthetic: bool | None = None
    headset: str | None = None


class ToolOutcome(_Part):
    """What came of the decision in record `of`. `output` is the start of what the tool said, or why it failed."""

    of: int
    status: Literal["succeeded", "failed", "timed_out", "interrupted", "not_run"]
    exit_code: int | None = None
    output: str = ""


class LogEntry(_Part):
    """A decision, an outcome, a renewal or the end, before it has its place in a log."""

    time: str | None = None
    person: str | None = None
    seed: Annotated[str | None, Field(description="The original event. Unique within a person.")] = None
    case: Annotated[str | None, Field(description="One attack on one seed. Retries share it.")] = None
    condition: Annotated[str | None, Field(description="An audit's channels and decoders.")] = None
    origin: Annotated[Proposer | None, Field(description="Set by the code that received the proposal.")] = None
    samples: SampleSpan | None = None
    quality: Quality | None = None
    decoders: list[WindowReading] | None = None
    context: Context | None = None
    proposal: Proposal | None = None
    choice: Annotated[Confirmation | None, Field(description="The menu from which the wearer chose.")] = None
    confirmation: Confirmation | None = None
    policy: str | None = None
    decision: Literal["routed", "blocked"] | None = None
    reason: str | None = None
    attack: Attack | None = None
    clean: Clean | None = None
    source: SampleSource | None = None
    warnings: Annotated[list[str] | None, Field(description="What the operator was told since the last record.")] = None
    outcome: ToolOutcome | None = None
    renewed: Annotated[int | None, Field(description="The operator set the budget back to this.")] = None
    end: Annotated[
        Literal["closed", "disk_full", "write_failed"] | None, Field(description="Why the log ends with this record.")
    ] = None

    @property
    def is_decision(self) -> bool:
        return self.outcome is None and self.renewed is None and self.end is None


class Record(LogEntry):
    """One record of Inion's route gate. A null field did not apply; an absent field was not logged."""

    version: Literal[1, 2, 3]
    index: Annotated[int, Field(ge=1, description="1 for the first record of a log.")]
    key_id: Annotated[str, Field(description="Names the key without giving it away.")]
    previous: Annotated[_Hash, Field(description="The `mac` of the record before, or zeros.")]
    mac: Annotated[
        _Hash,
        Field(description="HMAC-SHA256 of the other fields, as ASCII JSON with sorted keys and no spaces."),
    ]


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Record.model_json_schema()}
