from inion.results.contrast import Contrast
from inion.results.model import Headline, MeasureRow, PooledResult, ResultModel
from inion.results.tables import Rows, with_interval_columns

# A value for each band, which is null for one that was filtered away.
BandValues = dict[str, float | None]


class ConditionSummary(ResultModel):
    """A measure is log10 of a band's power in µV². Everything but the counts is null with no valid window."""

    name: str
    block_count: int
    valid_window_count: int
    window_count: int
    # Those with a valid window.
    valid_block_count: int
    # The mean over blocks and sites, and the same for each site.
    measures: BandValues | None = None
    by_channel: dict[str, BandValues] | None = None
    band_power_uv2: BandValues | None = None
    # The mean over valid windows and sites, and what is fitted to it.
    psd_uv2_per_hz: list[float] | None = None
    iaf_hz: float | None = None
    aperiodic_exponent: float | None = None
    aperiodic_offset: float | None = None


class BlockRow(ResultModel):
    # The recording's name, which is empty where there is only one.
    recording: str
    condition: str
    start_sec: float
    end_sec: float
    window_count: int
    valid_window_count: int
    # The median over valid windows, averaged over the sites.
    measures: BandValues | None


class BlockWindowRow(ResultModel):
    # Its place in `blocks`.
    block: int
    start_sec: float
    valid: bool
    measures: BandValues | None


class ConditionsResult(PooledResult):
    sites: list[str]
    bands_hz: dict[str, tuple[float, float]]
    # The baseline is the first.
    conditions: list[ConditionSummary]
    contrasts: list[Contrast]
    freqs_hz: list[float]
    blocks: list[BlockRow]
    windows: list[BlockWindowRow]

    def headline(self) -> Headline:
        alpha = {
            f"log_alpha_power[{each.name}]": (each.measures or {}).get("log_alpha_power") for each in self.conditions
        }
        return super().headline() | {"valid_window_count": sum(row.valid for row in self.windows)} | alpha

    def tables(self) -> dict[str, Rows]:
        windows = [
            {"recording": self.blocks[row.block].recording, "condition": self.blocks[row.block].condition}
            | row.model_dump(exclude={"measures"})
            | (row.measures or {})
            for row in self.windows
        ]
        blocks = [row.model_dump(exclude={"measures"}) | (row.measures or {}) for row in self.blocks]
        contrasts = [with_interval_columns(row.model_dump()) for row in self.contrasts]
        return {"windows": windows, "blocks": blocks, "contrasts": contrasts}

    def measures(self) -> list[MeasureRow]:
        rows = []
        for each in self.conditions:
            fitted = {name: getattr(each, name) for name in ("iaf_hz", "aperiodic_exponent")}
            for channel, values in ((each.by_channel or {}) | {"": fitted}).items():
                known = {name: value for name, value in values.items() if value is not None}
                rows += [MeasureRow(*pair, channel, each.name, each.valid_block_count) for pair in known.items()]
        return rows
