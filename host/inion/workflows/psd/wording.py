from inion.dsp import BANDS_HZ
from inion.measures.aperiodic import FIT_METHODS
from inion.measures.window_wording import peak_clause
from inion.results.description import Description, Paragraph, Table, shown
from inion.workflows.psd.result import PowerSpectra, PsdResult


def describe(result: PsdResult) -> Description:
    psd = result.psd
    measured = {name: power for name, power in psd.band_power_uv2.items() if power is not None}
    total = "Every band has been filtered away."
    if measured:
        band = max(measured, key=lambda name: measured[name])
        edges_hz = [hz for name in measured.keys() & BANDS_HZ for hz in BANDS_HZ[name]] or psd.bands_hz[band]
        total = (
            f"Of {shown(psd.total_power_uv2)} µV² from {min(edges_hz):g} to {max(edges_hz):g} Hz, {band} has the "
            f"largest share, {measured[band] / (psd.total_power_uv2 or measured[band] or 1):.0%}."
        )
    peak = "No alpha peak stands out." if psd.alpha_peak_hz is None else f"Alpha peaks at {psd.alpha_peak_hz:g} Hz."
    if psd.iaf_hz is not None:
        peak = f"The individual alpha frequency is {psd.iaf_hz:.2f} Hz."
    background = []
    if psd.aperiodic_exponent is not None:
        background = [
            f"The 1/f background has exponent {psd.aperiodic_exponent:.2f} and offset {psd.aperiodic_offset:.2f}."
        ]
    powers = ", ".join(f"{name} {shown(power)} µV²" for name, power in measured.items())
    return Description(
        findings=[total, peak, *background],
        measurements=[Paragraph(f"From {psd.segment_count:,} segments of {psd.segment_s:g} s."), _table(psd)],
        limits=[
            "Absolute power depends on the electrodes, the reference and the person: compare it across sessions with "
            "care.",
            "Power above 20 Hz at the scalp is often muscle.",
        ],
        methods=[
            f"Spectra are Welch averages ({psd.segment_s:g} s, Hann, half overlap) of {psd.source}.",
            "Band powers are trapezoid integrals that share their edges.",
            FIT_METHODS,
        ],
        answers={
            "bands": f"Band power is {powers}; {peak_clause(psd.alpha_peak_hz)}.",
            "iaf": peak,
            "aperiodic": " ".join(background),
        },
    )


def _table(psd: PowerSpectra) -> Table:
    bands = [f"{band} {low:g}-{high:g}\N{NO-BREAK SPACE}Hz" for band, (low, high) in psd.bands_hz.items()]
    lines = [
        ("Mean", psd.band_power_uv2, psd.alpha_peak_hz),
        *((channel.name, channel.band_power_uv2, channel.alpha_peak_hz) for channel in psd.channels),
    ]
    rows = [
        (name, *map(shown, powers.values()), "none" if peak_hz is None else f"{peak_hz:g} Hz")
        for name, powers, peak_hz in lines
        if powers
    ]
    return Table(("Power (µV²)", *bands, "Alpha peak"), rows)
