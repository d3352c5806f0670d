import asyncio
import json
import os
import re
import shutil
import sys

from mcp import Client, StdioServerParameters

import inion
from inion.agent.mcp.folder import ServedFolder
from inion.agent.mcp.server import build_server
from inion.workflows import PACKAGES


def test_the_official_client_lists_and_calls_the_tools_inside_the_folder_only(recording_file, tmp_path):
    folder, outside = recording_file.parent, shutil.copy(recording_file, tmp_path / "outside.npz")
    (folder / "notes.txt").write_text("Jane Roe, born in May\n", "utf-8")
    escapes = ["../outside.npz", str(outside), "sub/../../outside.npz", "", "\0"]
    if sys.platform != "win32":
        (folder / "link.npz").symlink_to(outside)
        (folder / "up").symlink_to(tmp_path)
        escapes += ["link.npz", "up/outside.npz"]
    before, seen = sorted(tmp_path.rglob("*")), []

    async def session():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "inion", "mcp", str(folder)], env=dict(os.environ)
        )
        async with Client(server) as client:

            async def call(tool, **arguments):
                reply = await client.call_tool(tool, arguments)
                seen.append(reply.model_dump_json())
                return reply.content[0].text if reply.is_error else reply.structured_content

            assert {tool.name for tool in (await client.list_tools()).tools} == {
                *PACKAGES,
                "ask",
                "list_recordings",
                "describe_study",
                "query",
            }
            listed = (await call("list_recordings"))["recordings"]
            assert [row["format"] for row in listed] == ["txt", "npz"]
            for name in (listed[1]["id"], recording_file.name):
                load = await call("load", recording=name)
                assert load["result"]["quality"]["retention_rate"] == 0.9 and "relative" in load["must_say"][0]
            pair = await call("compare", rest=listed[1]["id"], task=listed[1]["id"])
            assert pair["result"]["contrast"]["posterior_log_alpha_power"]["task_minus_rest"] == 0
            assert (await call("ask", question="is he lying?"))["decision"] == "unsupported"
            assert "10.0" in (await call("ask", question="IAF?", recordings=[listed[1]["id"]]))["answer"]
            assert "cannot be read" in await call("quality", recording="notes.txt")
            for name in escapes:
                assert "no such recording" in await call("quality", recording=name)
                assert "no such recording" in await call("ask", question="psd", recordings=[name])

    asyncio.run(session())
    assert [text for text in ("Jane", "smith", tmp_path.name) if text in json.dumps(seen)] == []
    assert sorted(tmp_path.rglob("*")) == before


def test_a_link_that_loops_hides_no_recording(recording_file):
    (recording_file.parent / "loop.csv").symlink_to("loop.csv")
    assert ServedFolder(recording_file.parent).sources([]) == [recording_file.resolve()]


def session_on(folder, script, out=None):
    """Runs `script(call)` against the server, and gives all that the client was sent."""
    seen = []

    async def session():
        async with Client(build_server(folder, out)) as client:

            async def call(tool, **arguments):
                reply = await client.call_tool(tool, arguments)
                seen.append(reply.model_dump_json())
                return reply.content[0].text if reply.is_error else reply.structured_content

            await script(call)

    asyncio.run(session())
    return "".join(seen)


def test_a_study_is_finished_under_masked_names_and_gives_the_command_lines_result(study, tmp_path):
    expected = next(each for each in inion.analyze(study, "conditions").contrasts if "alpha" in each.measure)

    async def script(call):
        design = await call("describe_study")
        assert design == await call("describe_study") and design["person_count"] == 3 and "rest" in design["tasks"]
        group = await call("conditions", baseline="rest")
        assert group["contrasts"][0]["difference"] == expected.difference and group["grades"] == {"good": 6}
        assert (tmp_path / "reports" / group["report"]).is_file()
        most = await call("query", result_id=group["result_id"], question="who had the biggest drop in beta?")
        person = re.search(r"person-\w+", most["answer"])[0]
        rows = [row for row in (await call("list_recordings"))["recordings"] if row["person"] == person]
        # sub-02's alpha has a ninth of its power in sums, whichever way round the two files are given.
        pair = await call("compare", rest=rows[1]["id"], task=rows[0]["id"])
        assert round(pair["result"]["contrast"]["posterior_log_alpha_power"]["task_to_rest_power_ratio"], 2) == 0.11
        assert "no argument 'site'" in await call("psd", site="O1")
        assert "is not a condition" in await call("psd", baseline="none")

    sent = session_on(study, script, tmp_path / "reports")
    assert [text for text in ("sub-0", "sums", "sinister", "roe-lab") if text in sent] == []


def test_no_option_reads_a_file_outside_the_folder(recording_file, tmp_path):
    (tmp_path / "codes.toml").write_text("Jane's secret")
    (tmp_path / "events.tsv").write_text("onset\tduration\ttrial_type\n1\t9\tsecret\n")

    async def script(call):
        for name in (str(tmp_path / "codes.toml"), "../codes.toml"):
            assert "no such TOML file" in await call("cvep", codes=name)
        for option in ("events", "edits"):
            assert "has no argument" in await call("conditions", **{option: "../events.tsv"})
        for question in (
            f"conditions with events from {tmp_path / 'events.tsv'}",
            f"cvep with {tmp_path / 'codes.toml'}",
        ):
            asked = await call("ask", question=question, recordings=[recording_file.name])
            assert "names a file" in asked

    assert "secret" not in session_on(recording_file.parent, script)
