import asyncio
import json
import os
import shutil
import sys

from mcp import Client, StdioServerParameters

from inion.agent.mcp.folder import ServedFolder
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
