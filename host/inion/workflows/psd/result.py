import math

from inion.results.model import Headline, MeasureRow, QualityResult, ResultModel
from inion.results.tables import Rows


class ChannelSpectrum(ResultModel):
    name: str
    # All null for a channel that was left out.
    psd_uv2_per_hz: list[float] | None = None
    # A band that was filtered away is null, and is not in the total.
    band_power_uv2: dict[str, float | None] | None = None
    relative_band_power: dict[str, float | None] | None = None
    total_power_uv2: float | None = None
    alpha_peak_hz: float | None = None


class PowerSpectra(ResultModel):
    segment_s: float
    segment_count: int
    detrend: str
    # Which samples the segments were taken from, for Methods.
    source: str = "the clean signal"
    freqs_hz: list[float]
    bands_hz: dict[str, tuple[float, float]]
    # Of the mean spectrum over the channels that were used.
    band_power_uv2: dict[str, float | None]
    total_power_uv2: float
    alpha_peak_hz: float | None
    channels: list[ChannelSpectrum]
    # The centre of the strongest peak from 6 to 14 Hz, and the 1/f background: offset - exponent × log10(frequency).
    iaf_hz: float | None = None
    aperiodic_exponent: float | None = None
    aperiodic_offset: float | None = None

    def fitted(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("iaf_hz", "aperiodic_exponent", "aperiodic_offset")}


class PsdResult(QualityResult):
    psd: PowerSpectra

    def headline(self) -> Headline:
        powers = {f"{band}_power_uv2": power for band, power in self.psd.band_power_uv2.items()}
        return super().headline() | powers | {"alpha_peak_hz": self.psd.alpha_peak_hz} | self.psd.fitted()

    def tables(self) -> dict[str, Rows]:
        used = [channel for channel in self.psd.channels if channel.psd_uv2_per_hz]
        return {
            "spectra": [
                {"channel": channel.name, "frequency_hz": hz, "psd_uv2_per_hz": density}
                for channel in used
                for hz, density in zip(self.psd.freqs_hz, channel.psd_uv2_per_hz or (), strict=True)
            ]
        }

    def measures(self) -> list[MeasureRow]:
        powers = [
            MeasureRow(f"log_{band}_power", math.log10(power), channel.name, weight=self.psd.segment_count)
            for channel in self.psd.channels
            for band, power in (channel.band_power_uv2 or {}).items()
            if power
        ]
        fitted = {name: value for name, value in self.psd.fitted().items() if value is not None}
        return powers + [MeasureRow(name, value, weight=self.psd.segment_count) for name, value in fitted.items()]
