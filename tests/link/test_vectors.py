"""Version 1 of the protocol, as the firmware once sent it. These bytes must always be understood."""

import json
import re

import pytest

from inion.link import wire


@pytest.fixture
def vectors(pytestconfig):
    text = (pytestconfig.rootpath / "tests" / "fixtures" / "frames-v1.json").read_text()
    return {name: bytes.fromhex(value) for name, value in json.loads(text).items()}


def test_the_kept_messages_decode(vectors):
    challenge, info, status, frame = (
        wire.decode(vectors["key"], vectors[name]) for name in ("challenge", "info", "status", "frame")
    )
    assert challenge.host_nonce == info.host_nonce == status.host_nonce == vectors["hello"][1:]
    assert (info.gain, info.channels[5], status.mtu, status.battery_mv) == (24, "Oz", 247, 3900)
    assert (frame.boot_id, frame.first_sample, frame.taken) == (info.boot_id, 0, 0x7F)
    counts, flags = wire.unpack([frame])
    assert counts[:, :7].T.tolist() == [[i, -1, 1000, -1000, 0, 2**23 - 1, -(2**23)] for i in range(7)]
    assert flags[:, 0].tolist() == [0, 0, 0, 0, 2, 1, 1]


def test_commands_are_still_made_as_the_firmware_accepted_them(vectors):
    nonce = wire.decode(vectors["key"], vectors["challenge"]).headset_nonce
    assert wire.command(vectors["key"], nonce, wire.OPEN, 1) == vectors["open"]
    assert wire.command(vectors["key"], nonce, wire.RESEND, 2, *wire.resend_arguments([0, 2])) == vectors["resend"]


def test_the_docs_give_these_vectors(vectors, pytestconfig):
    page = re.sub(r"\s", "", (pytestconfig.rootpath / "docs" / "protocol.md").read_text(encoding="utf-8"))
    assert all(name + value.hex() in page for name, value in vectors.items())
