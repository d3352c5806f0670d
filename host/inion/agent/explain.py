"""`analyze --explain`: a result in words, written after the local artifacts and without touching them."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path

from inion.agent.draft import overview
from inion.agent.llm.consult import word
from inion.agent.llm.model import ModelError, configured_model
from inion.agent.pack import load_pack
from inion.agent.queries.readout import result_readout
from inion.output import replacing
from inion.results.model import Result

_QUESTION = "What does this result show, and what are its limits?"


def explain(result: Result, out_dir: str | os.PathLike[str]) -> None:
    """Writes llm_interpretation.md, and `interpretation` in agent_trace.json. Both state a model's failure."""
    pack, readout = load_pack(), result_readout(result)
    draft = overview(readout)
    body, notice = None, "No language model is configured, so this is the plain answer."
    record: dict[str, object] = {"status": "no_model"}
    try:
        if model := configured_model():
            body, exchange = word(model, _QUESTION, draft, readout.masks)
            record, notice = asdict(exchange), exchange.notice()
    except ModelError as error:
        record = {"status": "failed", "reason": error.reason, "details": [str(error)]}
        notice = f"No language model was used: {error}."
    record |= {"entries": [result.workflow], "context_version": pack.about["version"], "context_hash": pack.hash}

    text = body or "\n\n".join(draft.body)
    notice += " The measurements are in report.md and results.json."
    page = f"# Interpretation\n\n{_as_text(text)}\n\n{_as_text(notice)}\n"
    with replacing(Path(out_dir) / "llm_interpretation.md") as scratch:
        scratch.write_bytes(page.encode())
    path = Path(out_dir) / "agent_trace.json"
    trace = json.loads(path.read_bytes()) if path.exists() else {}
    with replacing(path) as scratch:
        scratch.write_bytes(json.dumps(trace | {"interpretation": record}, indent=2).encode() + b"\n")


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>#|]", r"\\\g<0>", text)
