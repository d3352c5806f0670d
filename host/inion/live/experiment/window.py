"""Which window is the participant's, and whether it can show anything now."""

from inion.link import host_clock
from inion.live.experiment.contract import ApiWindow

# A window speaks twice a second. One that has been silent this long is taken to be closed.
_SILENCE_S = 4.0


class ParticipantWindow:
    """Of the windows that are open, the one that was opened last is the participant's. Any thread may ask."""

    def __init__(self) -> None:
        self._heard: tuple[ApiWindow, float] | None = None

    def hear(self, window: ApiWindow) -> bool:
        """Take in what a window says of itself. Returns whether it is the participant's."""
        chosen = self.chosen()
        is_chosen = chosen is None or chosen.id == window.id or window.opened_s > chosen.opened_s
        if is_chosen:
            self._heard = (window, host_clock.now_s())
        return is_chosen

    def chosen(self) -> ApiWindow | None:
        heard = self._heard
        return heard[0] if heard and host_clock.now_s() - heard[1] < _SILENCE_S else None

    def present(self) -> ApiWindow | None:
        """The participant's window, if it is ready to show frames."""
        return None if self.why_not_ready() else self.chosen()

    def why_not_ready(self) -> str | None:
        window = self.chosen()
        if window is None:
            return "The participant's window is not open."
        if window.hidden:
            return "The participant's window is hidden. Bring it into view."
        if window.rate_hz is None:
            return "The participant's window is still measuring its screen."
        return window.problem
