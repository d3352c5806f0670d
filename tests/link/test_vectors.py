"""The protocol's messages, as the firmware once sent them."""

import json
import re

import pytest
from tests.link.headset_model import CHANNELS, KEY, packet

from inion.errors import InionError
from inion.link import wire
from inion.link.receiver import Receiver


def load(pytestconfig, version):
    text = (pytestconfig.rootpath / "tests" / "fixtures" / f"frames-v{version}.json").read_text()
    return {name: bytes.fromhex(value) for name, value in json.loads(text).items()}


@pytest.fixture
def vectors(pytestconfig):
    return load(pytestconfig, 1)


def test_the_kept_messages_of_version_2_decode(pytestconfig):
    vectors = load(pytestconfig, 2)
    key = vectors["key"]
    challenge, info, details, frame = (
        wire.decode(key, vectors[name]) for name in ("challenge", "info", "details", "frame")
    )
    assert (info.version, info.channels, details.rate_hz, details.interval_us) == (2, ["C3", "C4"], 500, 30_000)
    assert (frame.taken, frame.triggers, frame.mode) == (0xFF, 1 << 3, wire.EEG_MODE)
    assert wire.unpack([frame])[0].tolist() == [list(range(8)), [-1] * 8]
    assert wire.command(key, challenge.headset_nonce, wire.OPEN, 1, b"\x02" + bytes(7)) == vectors["open"]
    assert wire.command(key, challenge.headset_nonce, wire.IMPEDANCE, 3, b"\x03" + bytes(7)) == vectors["impedance"]


def test_of_version_1_only_the_handshake_decodes_and_the_host_says_to_flash_again(vectors):
    assert [wire.decode(vectors["key"], vectors[name]) for name in ("status", "frame")] == [None, None]
    receiver = Receiver(KEY)
    receiver.connect(0)
    nonce = receiver.commands(0)[0][1:]
    receiver.receive(packet(1, nonce, b"headset!", version=1), 0)
    with pytest.raises(InionError, match="inion flash"):
        receiver.receive(packet(2, nonce, 1, 24, 50, 510, CHANNELS, 0x3E, 0, [], [], version=1), 0)


def test_a_resend_is_made_as_the_firmware_accepted_it(vectors):
    nonce = wire.decode(vectors["key"], vectors["challenge"]).headset_nonce
    assert wire.command(vectors["key"], nonce, wire.RESEND, 2, *wire.resend_arguments([0, 2])) == vectors["resend"]


def test_the_docs_give_these_vectors(pytestconfig):
    vectors = load(pytestconfig, 2)
    page = re.sub(r"\s", "", (pytestconfig.rootpath / "docs" / "protocol.md").read_text(encoding="utf-8"))
    assert all(name + value.hex() in page for name, value in vectors.items())
