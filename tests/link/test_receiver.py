import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.link.headset_model import KEY, Model, first_channel, frame, packet

from inion.errors import InionError
from inion.link import wire
from inion.link.receiver import Receiver
from inion.link.source import Missing


def connected():
    receiver = Receiver(KEY, from_boot=True)
    return receiver, Model(receiver)


@given(st.permutations(list(range(12)) * 2))
def test_any_order_with_duplicates_comes_out_in_order(order):
    receiver, headset = connected()
    events = []
    for number in order:
        headset.send([number])
        events += receiver.take()
    assert first_channel(events) == list(range(96)) and receiver.link.duplicate_frames == 12


@pytest.mark.parametrize("lost", [1, 255, 256, 257, 32_768, 65_535, 65_536, 65_537])
def test_frames_that_left_the_buffer_are_a_gap_of_exact_length(lost):
    receiver, headset = connected()
    headset.send(range(5))
    receiver.disconnect()
    headset = Model(receiver, filling=5 + lost + 510)
    headset.send(range(5 + lost, 5 + lost + 510))
    resumes = 8 * (5 + lost)
    assert first_channel(receiver.take()) == [*range(40), *[-1] * (8 * lost), *range(resumes, resumes + 4080)]


@pytest.mark.parametrize("wrap", [2**15, 2**16, 2**27, 2**29, 2**45])
def test_a_hole_at_a_wrap_is_asked_for_and_filled(wrap):
    receiver = Receiver(KEY)
    headset = Model(receiver, filling=wrap - 3)  # the stream starts with the next whole frame
    headset.send([wrap - 2, wrap + 1])
    (command,) = receiver.commands(1.0)
    assert command[4:12] == ((wrap - 1) & 0xFFFF).to_bytes(2) + b"\x03" + bytes(5)
    headset.send([wrap, wrap - 1])
    assert first_channel(receiver.take()) == [index % 2**23 for index in range(8 * wrap - 16, 8 * wrap + 16)]
    assert receiver.link.resent_samples == 16


def test_the_command_counter_starts_a_new_handshake_before_it_wraps(monkeypatch):
    monkeypatch.setattr(wire, "LAST_COUNTER", 1002)
    receiver, headset = connected()
    operations = []
    for step in range(1, 5):
        headset.send([2 * step], now_s=step)
        operations += [command[0] for command in receiver.commands(step)]
    assert operations == [wire.RESEND] * 3 + [1]


@pytest.mark.parametrize("late_s", [0, 0.1, 2])
def test_a_reboot_is_a_break_as_long_as_the_hosts_clock_says_however_late_the_last_status_came(late_s):
    receiver, headset = connected()
    headset.send(range(10))
    headset.status(10, now_s=0.32 + late_s)
    Model(receiver, filling=25, boot_id=2, now_s=10.32 + 25 * 0.032).send(range(25))
    events = receiver.take()
    assert Missing(2500, estimated=True) in events
    assert first_channel(events) == [*range(80), *[-1] * 2500, *range(200)]


def test_a_headset_that_comes_back_with_another_gain_ends_the_stream():
    receiver, _ = connected()
    with pytest.raises(InionError, match="another gain"):
        Model(receiver, boot_id=2, gain=12)


def test_samples_that_the_headset_missed_are_gaps_inside_a_frame():
    receiver, _ = connected()
    receiver.receive(frame(0, taken=0b01111001), 0)
    assert first_channel(receiver.take()) == [0, -1, -1, 3, 4, 5, 6, -1]


def test_forged_frames_and_those_of_an_earlier_boot_or_handshake_are_refused_and_counted():
    receiver, old = connected()
    Model(receiver, boot_id=2)
    receiver.take()
    receiver.receive(frame(0, boot_id=2, key=bytes(16)), 0)
    old.send([0])
    old.status(100_000)
    assert receiver.finish() == [] and receiver.link.refused_frames == 3


@given(st.lists(st.binary(max_size=300), max_size=30))
def test_arbitrary_packets_give_no_sample_and_do_not_stop_true_ones(packets):
    receiver, headset = connected()
    for junk in packets:
        receiver.receive(junk, 0)
    assert receiver.take() == []
    headset.send([0])
    assert first_channel(receiver.take()) == list(range(8))


def test_no_changed_bit_or_cut_of_a_frame_is_accepted():
    receiver, _ = connected()
    true = frame(0)
    changed = [
        true[:at] + bytes([true[at] ^ 1 << bit]) + true[at + 1 :] for at in range(3, len(true)) for bit in range(8)
    ]
    changed += [true[:length] for length in range(len(true))] + [true + b"\0"]
    for wrong in changed:
        receiver.receive(wrong, 0)
    assert receiver.finish() == [] and receiver.link.refused_frames == len(changed)


VALUES = st.one_of(
    st.integers(-5, 2**64 - 1), st.binary(max_size=210), st.text(max_size=3), st.lists(st.integers(0, 9))
)


@given(st.integers(-1, 4), st.lists(VALUES, max_size=11))
def test_a_true_tag_on_a_wrong_shape_gives_no_sample(kind, fields):
    receiver, _ = connected()
    receiver.receive(packet(kind, *fields), 0)
    assert receiver.finish() == []


def test_a_newer_protocol_says_to_update():
    with pytest.raises(InionError, match="Update Inion"):
        connected()[0].receive(packet(1, b"", b"", version=4), 0)


def asked_for(receiver, now_s):
    commands = [command for command in receiver.commands(now_s) if command[0] == wire.RESEND]
    masks = [(int.from_bytes(command[4:6]), int.from_bytes(command[6:12], "little")) for command in commands]
    return [first + bit for first, mask in masks for bit in range(48) if mask >> bit & 1]


def test_a_frame_is_asked_for_again_only_once_it_is_known_to_be_lost():
    receiver, headset = connected()
    headset.send([10], now_s=1.0)
    assert asked_for(receiver, 1.0) == list(range(10))
    headset.send([0, 1], now_s=1.5)
    assert asked_for(receiver, 2.0) == []
    headset.send([4], now_s=2.1)
    assert asked_for(receiver, 2.3) == [2, 3]
    # These were on their way before 2 and 3 were asked for again, so they say nothing of those.
    headset.send([5, 6], now_s=2.4)
    assert asked_for(receiver, 2.6) == []
    assert asked_for(receiver, 3.3) == [2, 3, 7, 8, 9]


def test_a_long_outage_is_asked_for_in_bursts_that_macos_does_not_drop():
    receiver, headset = connected()
    headset.send([500])
    assert len(receiver.commands(1.0)) == 4


@given(
    st.lists(st.tuples(st.binary(max_size=20).filter(lambda text: b"\xa5" not in text), st.binary(max_size=272))),
    st.integers(1, 300),
)
def test_serial_messages_are_found_among_printed_text_however_the_bytes_are_cut(parts, size):
    data = b"".join(text + b"\xa5\x5a" + len(message).to_bytes(2) + b"id" + message for text, message in parts)
    finder = wire.SerialPackets()
    packets = [packet for at in range(0, len(data), size) for packet in finder.add(data[at : at + size])]
    assert packets == [b"id\0" + message for _, message in parts]
