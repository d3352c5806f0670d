"""A workflow from outside the package reaches `ask` and MCP through its entry.toml alone, with no training."""

import asyncio
from pathlib import Path

import pytest
from mcp import Client

import inion
from inion.agent.mcp.server import build_server
from inion.workflows import PACKAGES, register_workflow


@pytest.fixture(autouse=True)
def peaks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "workflows" / "toy_workflows")
    register_workflow("peaks")
    yield
    del PACKAGES["peaks"]


def test_it_is_asked_about_and_run(recording_file):
    answer = inion.ask("How do I count my file's tall samples?")
    assert (answer.decision, answer.alternative) == ("supported", "inion analyze FILE --workflow peaks --out DIR")
    said = inion.ask("tell me how many samples are tall", recording=recording_file).answer
    assert said.startswith(f"{inion.analyze(recording_file, 'peaks').peak_count} samples are tall.")


def test_it_takes_no_other_entrys_questions():
    others = {"What is the sampling rate?": "sampling", "Compute the coherence of the channels": "connectivity"}
    assert {question: inion.ask(question).sources[0] for question in others} == others


def test_its_tool_takes_its_own_option(recording_file):
    async def call():
        async with Client(build_server(recording_file.parent)) as client:
            return await client.call_tool("peaks", {"recording": recording_file.name, "height_uv": 15})

    count = inion.analyze(recording_file, "peaks", height_uv=15).peak_count
    assert count != inion.analyze(recording_file, "peaks").peak_count
    assert asyncio.run(call()).structured_content["result"]["said"] == {"tall": f"{count} samples are tall."}
