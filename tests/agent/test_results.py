"""Answers from a result: the figure or the stored reason comes first. All signals are synthetic."""

import asyncio
import json
from dataclasses import replace

import numpy as np
import pytest
from mcp import Client

import inion
from inion.agent.mcp.server import build_server
from inion.formats.registry import write
from inion.recording.model import Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS

TIME_S = np.arange(60 * 250) / 250


def alpha_recording(amplitude_uv, markers=(), seed=0):
    noise_uv = np.random.default_rng(seed).normal(0, 1, (7, TIME_S.size))
    data_uv = amplitude_uv * np.sin(2 * np.pi * 10 * TIME_S) + noise_uv
    return Recording(data_uv, HEADSET_CHANNELS, 250.0, markers=tuple(markers), hardware="inion")


def blocks(seed=0):
    """Alpha is twice as large in Zebra as in Quokka, so it has four times the power."""
    markers = [Marker(10 * n, ("Quokka", "Zebra")[n % 2]) for n in range(6)]
    return alpha_recording(np.where(TIME_S // 10 % 2, 20, 10), markers, seed)


def first_number(text):
    return next(float(word) for word in text.split() if word.replace(".", "", 1).isdigit())


@pytest.fixture(scope="module")
def uneven():
    """A sine of amplitude A has the power A² / 2: 200 µV² at O1, and 50 elsewhere."""
    return inion.analyze(alpha_recording(np.array([10, 10, 10, 10, 20, 10, 10])[:, None]), "psd")


def test_a_channels_figure_is_its_own(uneven):
    for channel, power_uv2 in (("O1", 200), ("PO4", 50)):
        answer = inion.ask(f"How large is alpha power on {channel.lower()}?", result=uneven).answer
        assert answer.startswith(f"Alpha power at {channel} is")
        assert first_number(answer) == pytest.approx(power_uv2, rel=0.02)


def test_a_models_wording_cannot_move_a_figure_to_another_channel(uneven, chat):
    def answer(change):
        chat.script = lambda handler, content: change(content.get("draft", "{}"))
        return inion.ask("What is the alpha power at O1 and O2?", result=uneven).answer

    assert "checked against its sources" in answer(lambda draft: draft.replace(" is ", " was ", 2))
    assert "another quantity" in answer(lambda draft: draft.replace("at O1", "at O2"))
    assert "another quantity" in answer(lambda draft: draft.replace(" at O1", ""))


@pytest.mark.parametrize("count", [2, 3])
def test_each_bad_channel_has_its_own_cause(count):
    recording = alpha_recording(10)
    data_uv = recording.data_uv.copy()
    data_uv[0] = 0
    data_uv[3] += 300 * (TIME_S % 0.5 < 0.25)
    data_uv[6] += 30 * np.sin(2 * np.pi * 30 * TIME_S) * (count == 3)
    result = inion.analyze(replace(recording, data_uv=data_uv), "quality")
    said = inion.ask("Which channels are bad, and why?", result=result).answer
    for channel, cause in [("CP5", "flatline"), ("PO4", "step"), ("O2", "muscle")][:count]:
        assert cause in said.partition(f"{channel} was left out")[2].partition(".")[0]
    alone = inion.ask("Why was PO4 thrown away?", result=result).answer.partition("\n")[0]
    assert alone.startswith("PO4 was left out") and "flatline" not in alone


def test_a_numbered_second_gets_its_own_cause():
    recording = alpha_recording(10)
    data_uv = recording.data_uv.copy()
    data_uv[:, 30 * 250 : 33 * 250] = 0
    result = inion.analyze(replace(recording, data_uv=data_uv), "quality")
    said = inion.ask("Why was second 31 rejected?", result=result).answer
    assert said.startswith("The signal from 31 to 32 s was rejected for flatline on CP5")
    assert "did not reject the signal at 12 s" in inion.ask("Why was second 12 rejected?", result=result).answer


def test_quality_is_answered_for_a_pair_on_any_montage():
    frontal = replace(alpha_recording(10), channels=("Fp1", "Fp2", "F3", "F4", "F7", "F8", "Fz"), hardware="unknown")
    said = inion.ask("Check the signal quality", recording=[frontal, frontal]).answer
    assert "Recording 1: The grade is good" in said and "Recording 2: The grade is good" in said


def test_a_study_is_answered_from_its_group_result(tmp_path):
    (tmp_path / "study").mkdir()
    for person in range(3):
        write(blocks(person), tmp_path / "study" / f"sub-{person}.npz")
    inion.analyze(tmp_path / "study", "conditions", out=tmp_path / "out", figures=False)
    said = inion.ask("What is the effect across the group?", result=tmp_path / "out").answer
    assert said.startswith("Over 3 people") and "higher in Zebra" in said and "group's result in out" in said
    assert first_number(said.partition("which is")[2]) == pytest.approx(4, rel=0.02)


def test_conditions_are_named_to_the_user_and_never_to_a_model_or_an_mcp_client(chat, tmp_path):
    write(blocks(), path := tmp_path / "sub-smith_task-secret.npz")
    said = inion.ask(
        "Which condition has more alpha, Zebra or Quokka?", result=inion.analyze(path, "conditions")
    ).answer
    assert "highest: Zebra, 200 µV²; Quokka, 50 µV²" in said and path.name in said and "checked against" in said

    async def replies():
        async with Client(build_server(tmp_path)) as client:
            calls = [
                ("conditions", {"recording": [path.name], "sites": "O1,O2", "window_s": 2}),
                ("conditions", {"recording": path.name, "baseline": "none such"}),
                ("ask", {"question": "Compare the marked conditions", "recordings": [path.name]}),
            ]
            return [(await client.call_tool(*call)).model_dump() for call in calls]

    run, refused, asked = asyncio.run(replies())
    assert run["structured_content"]["result"]["sites"] == ["O1", "O2"] and refused["is_error"]
    assert "Alpha power in condition-" in asked["structured_content"]["answer"]
    sent = json.dumps([run, refused, asked, *(body.decode() for _, _, body in chat.requests)])
    assert [text for text in ("Zebra", "Quokka", "smith", "task-secret") if text in sent] == []


def test_the_events_columns_are_named_to_the_user_and_never_to_a_model(chat):
    markers = [Marker(1 + at, "1", columns={"ward": "Zebra" if at % 2 else "Quokka", "roe": "0.5"}) for at in range(40)]
    result = inion.analyze(alpha_recording(10, markers), "erp", within="ward")
    assert "roe in Zebra (ward) is 0.5" in inion.ask("mean roe for Zebra", result=result).answer
    sent = " ".join(body.decode() for _, _, body in chat.requests)
    assert (
        len(chat.requests) == 2
        and [text for text in ("Zebra", "Quokka", "ward ", "(ward", "roe ") if text in sent] == []
    )


def test_a_columns_mean_is_of_the_trials_and_not_of_unequal_cells():
    markers = [
        Marker(1 + at, "rare" if at < 10 else "usual", columns={"roe": "5" if at < 10 else "1"}) for at in range(40)
    ]
    result = inion.analyze(alpha_recording(10, markers), "erp")
    assert inion.ask("what is the mean roe?", result=result).answer.startswith("The events' mean roe is 2.")
