import numpy as np
import pytest

from inion.formats.inion.header import Header
from inion.link.clock import ClockFit
from inion.recording.model import Marker
from inion.recording.signal import HEADSET_SIGNAL
from inion.streaming.timeline import Timeline

LEAST_DELAY_S = 0.004


def arrivals(taken_s, generator, outages):
    """Frames arrive at a 30 ms connection event, often retried, never out of order, and late after an outage."""
    ready_s = taken_s + generator.uniform(0, 0.01, len(taken_s))
    at_s = np.ceil(ready_s / 0.03) * 0.03 + 0.03 * (generator.geometric(0.7, len(taken_s)) - 1)
    at_s += generator.exponential(0.003, len(taken_s)) + 0.5 * (generator.random(len(taken_s)) < 0.002)
    for start_s, length_s in outages:
        at_s[(start_s <= at_s) & (at_s < start_s + length_s)] = start_s + length_s
    return np.maximum.accumulate(at_s) + LEAST_DELAY_S


@pytest.mark.parametrize(("error", "drift"), [(100e-6, 0), (0.01, 0), (-0.01, 0.001)])
def test_markers_land_within_two_samples_over_an_hour(error, drift):
    generator = np.random.default_rng(8)
    samples = np.arange(7, 900_000, 8)
    taken_s = 1000 + np.cumsum(8 / 250 / (1 + error + drift * samples / 900_000))
    at_s = arrivals(taken_s, generator, outages=[(1600, 10), (3000, 100)])
    events_s = np.sort([1000.5, 1001, 1603, 3050, *generator.uniform(1000.5, taken_s[-1] - 1, 500)])

    timeline, due = Timeline(), list(events_s[::-1])
    timeline.begin(Header(signal=HEADSET_SIGNAL))
    fit = timeline.fit
    for sample, arrived_s in zip(samples.tolist(), at_s.tolist(), strict=True):
        while due and due[-1] < arrived_s:
            timeline.add_marker(Marker(0, "now"), due.pop())
        fit.add(sample, arrived_s)
        timeline.revise_markers()
    for event_s in events_s:
        timeline.add_marker(Marker(0, "looking back"), event_s)

    truth = np.tile(np.interp(events_s - LEAST_DELAY_S, taken_s, samples), 2)
    assert np.abs([marker.onset_s * 250 for marker in timeline.markers] - truth).max() < 2
    assert fit.measured_rate_hz == pytest.approx((samples[-1] - 7) / (taken_s[-1] - taken_s[0]), rel=1e-5)


def test_after_a_break_of_misjudged_length_new_markers_follow_the_new_samples():
    fit = ClockFit(250)
    for sample in range(0, 10_000, 8):
        fit.add(sample, sample / 250)
    fit.restart()
    for sample in range(11_000, 20_000, 8):
        fit.add(sample, sample / 250 + 1)
    assert [fit.sample_at(at_s) for at_s in (20, 50, 80)] == pytest.approx([5000, 12_250, 19_750])


def test_a_laptop_that_slept_does_not_bend_the_measured_rate():
    fit = ClockFit(250)
    for sample in [*range(0, 15_000, 8), *range(20_000, 50_000, 8)]:
        fit.add(sample, sample / 250 - 18 * (sample >= 20_000))
    assert fit.measured_rate_hz == pytest.approx(250) and fit.sample_at(100) == pytest.approx(29_500)
