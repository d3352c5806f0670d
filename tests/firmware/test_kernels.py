import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.cmac import CMAC
from hypothesis import given
from hypothesis import strategies as st
from tests.firmware.emulator import TARGETS, Kernels32
from tests.firmware.xtensa import XtensaKernels

from inion.recording.model import Flag
from inion.recording.signal import uv_per_count

TIME_S = np.arange(500) / 250


def chip_bytes(counts, off=0, negative=False):
    return (
        (0xC00000 | off << (4 if negative else 12)).to_bytes(3)
        + b"".join(int(count).to_bytes(3, signed=True) for count in counts)
        + bytes(3)
    )


def flags_of(firmware, signal_uv, off=0):
    """The flags of a signal on the first channel, with noise on the others. The counts must come out unchanged."""
    noise = np.random.default_rng(0).integers(-20, 20, (len(signal_uv), 7))
    state, out, flags = firmware.sampler.check_state(list(range(7)), False), bytearray(26), []
    for value_uv, counts in zip(signal_uv, noise, strict=True):
        counts[0] = np.clip(round(value_uv / uv_per_count()), -(2**23), 2**23 - 1)
        raw = chip_bytes(counts, off)
        firmware.kernels.check_sample(raw, state, out, 0)
        assert out[:21] == raw[3:24] and all(byte < 2 for byte in out[21:])
        flags.append(sum(byte << bit for bit, byte in enumerate(out[21:])))
    return np.array(flags)


def wave(hz, amplitude_uv):
    return amplitude_uv * np.sin(2 * np.pi * hz * TIME_S)


def test_eeg_on_a_large_electrode_offset_is_not_flagged(firmware):
    assert not flags_of(firmware, -120_000 + wave(10, 80)).any()


@pytest.mark.parametrize(("mains_hz", "other_hz"), [(50, 60), (60, 50)])
def test_hum_at_the_boards_mains_frequency_is_no_step(firmware, monkeypatch, mains_hz, other_hz):
    monkeypatch.setattr(firmware.board, "MAINS_HZ", mains_hz)
    assert not flags_of(firmware, wave(mains_hz, 2000)).any()
    assert (flags_of(firmware, wave(other_hz, 2000)) & Flag.STEP).any()


def test_a_jump_is_a_step_at_its_own_sample_and_is_extreme_until_the_baseline_follows(firmware):
    flags = flags_of(firmware, wave(10, 5) + 1000 * (TIME_S >= 0.4))
    assert np.flatnonzero(flags & Flag.STEP).tolist() == [100, 101, 102]
    # 1000 µV decays to 250 in ln(4) time constants of 64 samples.
    assert np.flatnonzero(flags & Flag.EXTREME)[[0, -1]] == pytest.approx([100, 101 + 64 * np.log(4)], abs=3)


def test_a_slow_swing_is_extreme_but_no_step(firmware):
    assert set(flags_of(firmware, wave(4, 400))) == {0, Flag.EXTREME}


def test_a_tenth_of_a_second_without_change_is_flat(firmware):
    signal_uv = wave(10, 20)
    signal_uv[200:300] = 33
    assert np.flatnonzero(flags_of(firmware, signal_uv) & Flag.FLAT).tolist() == list(range(224, 300))


@pytest.mark.parametrize("sign", [1, -1])
def test_either_rail_is_clipped(firmware, sign):
    assert (flags_of(firmware, sign * np.array([187_000, 187_400, 190_000])) & Flag.CLIPPED).tolist() == [0, 1, 1]


def test_lead_off_follows_the_chips_comparator(firmware):
    assert set(flags_of(firmware, wave(10, 20), off=1)) == {Flag.LEAD_OFF}


def run_all(architecture, calls):
    """For each call, its result and what its buffers then hold. The buffers are shared between calls."""
    if architecture == "xtensawin":
        return XtensaKernels().run(calls)
    board = Kernels32(architecture)
    return [(board.call(*call), buffers_of(call)) for call in calls]


def buffers_of(call):
    return [bytes(value) for value in call[1:] if not isinstance(value, int)]


@pytest.mark.parametrize("architecture", [*TARGETS, "xtensawin"])
@pytest.mark.parametrize(
    ("mains_hz", "rate_hz", "channels", "negative"), [(50, 250, 7, False), (60, 250, 1, False), (50, 500, 8, True)]
)
def test_32_bit_machine_code_agrees_with_unbounded_integers_at_full_scale(
    firmware, monkeypatch, architecture, mains_hz, rate_hz, channels, negative
):
    monkeypatch.setattr(firmware.board, "MAINS_HZ", mains_hz)
    monkeypatch.setattr(firmware.board, "RATE_HZ", rate_hz)
    monkeypatch.setattr(firmware.board, "GAIN", (24, 1, 24, 12, 24, 24, 24, 24)[:channels])
    generator = np.random.default_rng(2)
    rails = np.array([-(2**23), 2**23 - 1])
    held = np.repeat(rails, 400)[:, None].repeat(8, axis=1)
    signal = [*generator.choice(rails, (400, 8)), *held, *generator.integers(-(2**23), 2**23, (300, 8))]
    signal += [*generator.integers(-9000, 9000, (300, 8))]
    raws = [chip_bytes(counts, off=int(generator.integers(256)), negative=negative)[:27] for counts in signal]
    state, state32 = (firmware.sampler.check_state(list(range(channels)), negative) for _ in range(2))
    out, out32 = bytearray(29), bytearray(29)
    results = run_all(architecture, [("check_sample", raw, state32, out32, 0) for raw in raws])
    for raw, (_, buffers) in zip(raws, results, strict=True):
        firmware.kernels.check_sample(raw, state, out, 0)
        assert buffers == [raw, bytes(state), out]
        assert min(state) >= 0  # or a 64-bit load would read it differently


@pytest.mark.parametrize("architecture", [*TARGETS, "xtensawin"])
def test_32_bit_machine_code_moves_and_compares_bytes(architecture):
    out = bytearray(18)
    calls = [("copy", out, 1, b"\xff\x80\x7f", 1, 2), ("xor_block", out, 2, b"\xff" * 16)]
    calls += [("difference", out, 1, other, 2) for other in (b"\x80\x80", b"\x80\x00")]
    results = run_all(architecture, calls)
    assert results[1][1][0] == b"\x00\x80\x80" + b"\xff" * 15
    assert [result for result, _ in results[2:]] == [0, 0x80]


def test_cmac_gives_the_vectors_of_rfc_4493(firmware):
    key, message = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"), bytes.fromhex("6bc1bee22e409f96e93d7e117393172a")
    assert firmware.cmac.Cmac(key, 0).tag(b"").hex() == "bb1d6929e95937287fa37d129b756746"
    assert firmware.cmac.Cmac(key, 16).tag(message).hex() == "070a16b46b4d4144f79bdd9dd04a287c"


@given(key=st.binary(min_size=16, max_size=16), message=st.binary(max_size=260))
def test_cmac_agrees_with_openssl_call_after_call(firmware, key, message):
    ours = firmware.cmac.Cmac(key, len(message))
    for data in (message, message[::-1], message):
        theirs = CMAC(AES(key))
        theirs.update(data)
        assert ours.tag(data) == theirs.finalize()
