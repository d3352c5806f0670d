"""The running firmware, as a central sees it. Each test plays the central by hand."""

import random

import numpy as np
import pytest
from tests.firmware.central import SOURCE, only

from inion.link import wire


def test_a_central_without_the_key_gets_no_samples_and_is_hung_up_on(central):
    stranger = central()
    stranger.connect()
    stranger.greet()
    stranger.write(
        stranger.command(wire.OPEN, key=bytes(16)), stranger.command(wire.RESEND, b"\0\0" + b"\xff" * 6, bytes(16))
    )
    assert stranger.listen(31) == []
    assert len(stranger.happened("hang_up")) == 1 and len(stranger.happened("advertising")) == 2
    assert only(wire.Status, stranger.open().listen(0.3))[0].refused_commands == 2


@pytest.mark.parametrize("key_size", [0, 7])
def test_nothing_is_sent_on_a_link_with_no_or_weak_encryption(central, key_size):
    plain = central()
    plain.connect(key_size=key_size)
    plain.write(wire.hello(b"12345678"))
    assert plain.listen(1) == []
    assert plain.happened("service")[0][2]["le_secure"]


def test_an_earlier_handshake_cannot_be_played_back(central):
    host = central()
    host.connect()
    host.greet()
    opening = host.command(wire.OPEN)
    host.write(opening)
    assert only(wire.Frame, host.listen(0.3))
    host.bench.act("disconnect")
    host.listen(0.2)
    host.connect()
    host.greet()
    host.write(opening)
    assert host.listen(1) == []


def test_replayed_altered_and_overlong_commands_are_refused_and_counted(central):
    host = central().open()
    host.listen(1)
    first_frame = host.command(wire.RESEND, wire.resend_arguments([0])[0])
    host.write(first_frame)
    assert [frame.first_sample for frame in only(wire.Frame, host.listen(0.5))].count(0) == 1
    fresh = host.command(wire.RESEND, wire.resend_arguments([0])[0])
    host.write(first_frame, fresh[:6] + b"\x03" + fresh[7:], fresh + b"\0", fresh[:-1])
    messages = host.listen(0.6)
    assert min(frame.first_sample for frame in only(wire.Frame, messages)) > 250
    assert only(wire.Status, messages)[-1].refused_commands == 4


def test_arbitrary_writes_neither_crash_it_nor_disturb_a_sample(central):
    host, generator, messages, written = central().open(), random.Random(1), [], 0
    for _ in range(200):
        for _ in range(8):
            junk = bytes([generator.choice([0, 2, 3, 255])]) + generator.randbytes(40)
            host.write(junk[: generator.choice([0, 1, 9, 19, 20, 20, 20, 21, 40])])
            written += 1
        # With the key too, any span may be asked for.
        host.write(host.command(wire.RESEND, generator.randbytes(8)))
        messages += host.listen(0.04)
    status = only(wire.Status, messages + host.listen(0.5))[-1]
    assert (status.refused_commands, status.missed_samples) == (written, 0)
    for frame in only(wire.Frame, messages):
        expected = SOURCE.data_uv[:, frame.first_sample : frame.first_sample + 8] / SOURCE.step_uv[0]
        np.testing.assert_array_equal(wire.unpack([frame])[0], np.rint(expected))


def test_a_frame_that_is_not_sampled_yet_or_is_overwritten_is_not_sent(central):
    host = central()
    host.listen(20)
    now = only(wire.Status, host.open().listen(0.3))[-1].next_sample // 8
    for frame in (0, now - 372, now - 330, now + 200):
        host.write(host.command(wire.RESEND, wire.resend_arguments([frame])[0]))
    numbers = [frame.first_sample // 8 for frame in only(wire.Frame, host.listen(0.5))]
    assert [number for number in numbers if not now <= number < now + 40] == [now - 330]
    assert len(set(numbers)) == len(numbers)


@pytest.mark.parametrize("mtu", [23, 24, 86, 185, 244, 245, 247, 517])
def test_every_mtu_carries_whole_frames(central, mtu):
    host = central(interval_ms=7.5, burst=6).open(mtu=mtu)
    messages = host.listen(0.6)
    starts = [frame.first_sample for frame in only(wire.Frame, messages)]
    assert None not in messages and len(starts) > 12 and set(np.diff(starts)) == {8}
    assert max(map(len, host.packets)) == min(mtu - 3, 244)


def test_a_full_stack_is_waited_for_while_sampling_goes_on(central):
    messages = central(burst=8).open(mtu=23).listen(3)
    status = only(wire.Status, messages)[-1]
    assert status.busy_count > 50 and status.unsent_frames > 30 and status.missed_samples == 0
    assert set(np.diff([frame.first_sample for frame in only(wire.Frame, messages)])) == {8}


def test_a_host_that_has_died_is_hung_up_on(central):
    host = central().open()
    host.listen(7)
    assert not host.happened("hang_up")
    host.listen(2)
    assert host.happened("hang_up")


def test_only_a_pairing_with_the_key_is_written_to_flash_and_outlives_a_reboot(central, tmp_path):
    host = central(disk=tmp_path, reboots=(3,))
    host.connect()
    host.bench.act("bond", "stranger", "aa" * 16)
    host.listen(0.2)
    host.bench.act("disconnect")
    host.listen(0.2)
    assert not list(tmp_path.iterdir())
    host.bench.act("bond", "owner", "bb" * 16)
    host.open().listen(7)
    assert host.happened("bond") == [["bb" * 16]]
    # The owner was given the identity key that the stack made before the stranger came.
    before, after = host.happened("identity")
    assert before == after


@pytest.mark.parametrize(
    ("defect", "failures"),
    [(None, 0), ("absent", 1), ("no_drdy", 2), ("dead_input", 8), ("noisy", 16), ("stuck_current_bit", 4)],
)
def test_the_self_test_finds_each_defect(central, defect, failures):
    (info,) = only(wire.Info, central(defect=defect).open().listen(0.3))
    assert info.self_test_failures == failures
    if defect is None:
        assert info.test_span_nv == pytest.approx([3_750_000] * 7, rel=0.002)


@pytest.mark.parametrize(
    ("faults", "opens", "flashes"),
    [({}, False, 1), ({}, True, 0), ({"battery_v": 3.4}, True, 3), ({"defect": "noisy"}, False, 8)],
)
def test_the_led_tells_waiting_from_streaming_low_battery_and_failure(central, faults, opens, flashes):
    host = central(**faults)
    (host.open() if opens else host).listen(6)
    # One cycle is 16 steps of 130 ms.
    assert sum(kind == "led" and lit == [1] and 3 <= at_s < 3 + 2.08 for at_s, kind, lit in host.events) == flashes


def secret_for(host, peer):
    host.bench.act("ask_secret", peer)
    host.listen(0.1)
    return host.happened("secret")[-1][0]


def pair_and_leave(host, peer, secret):
    host.connect()
    host.bench.act("bond", peer, secret)
    host.listen(0.3)
    host.bench.act("disconnect")
    host.listen(0.1)


def test_a_pairing_that_got_no_further_is_kept_and_is_saved_once_it_does(central, tmp_path):
    host = central(disk=tmp_path)
    pair_and_leave(host, "owner", "bb" * 16)
    pair_and_leave(host, "stranger", "aa" * 16)
    assert secret_for(host, "owner") == "bb" * 16
    host.open().listen(0.3)
    host.bench.act("reboot")
    host.listen(5)
    assert (secret_for(host, "owner"), secret_for(host, "stranger")) == ("bb" * 16, None)


def test_strangers_cannot_fill_the_memory_or_push_a_saved_pairing_out(central, tmp_path):
    host = central(disk=tmp_path)
    host.bench.act("bond", "owner", "bb" * 16)
    host.listen(0.3)
    host.open().listen(0.3)
    host.bench.act("disconnect")
    host.listen(0.1)
    for number in range(10):
        pair_and_leave(host, f"stranger {number}", f"{number:02}" * 16)
    assert [secret_for(host, peer) for peer in ("owner", "stranger 0", "stranger 9")] == ["bb" * 16, None, "09" * 16]


def test_the_samples_that_a_pairing_costs_are_counted_exactly(central):
    host = central().open()
    messages = host.listen(0.5)
    host.bench.act("bond", "owner", "bb" * 16)
    messages += host.listen(1)
    frames = only(wire.Frame, messages)
    missed = sum(8 - frame.taken.bit_count() for frame in frames)
    assert missed == only(wire.Status, messages)[-1].missed_samples == pytest.approx(0.15 * 250, abs=1.5)
    expected = SOURCE.data_uv[:, frames[-1].first_sample :][:, :8] / SOURCE.step_uv[0]
    np.testing.assert_array_equal(wire.unpack(frames[-1:])[0], np.rint(expected))


@pytest.mark.parametrize("opens", [False, True])
def test_the_processor_does_not_spin_while_it_waits(central, opens):
    host = central()
    for _ in range(2):
        host.bench.act("ask_spin")
        (host.open() if opens and not host.packets else host).listen(3)
    (before_us,), (after_us,) = host.happened("spun_us")
    assert after_us - before_us < 0.001 * 3e6


@pytest.mark.parametrize("when", ["before", "during"])
def test_an_exception_while_pairing_leaves_a_headset_that_pairs_next_time(central, when):
    host = central()
    host.bench.act("fail", f"{when}_set_secret")
    host.connect()
    host.bench.act("bond", "owner", "aa" * 16)
    host.listen(3)
    host.bench.act("disconnect")
    host.listen(1)
    pair_and_leave(host, "owner", "bb" * 16)
    assert host.happened("failed") and secret_for(host, "owner") == "bb" * 16
    assert only(wire.Frame, host.open().listen(0.3))
