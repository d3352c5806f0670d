"""Virtual time. It passes only while the firmware sleeps or waits for the bus, so a run is the same every time."""

NEVER = 1 << 61
# MicroPython's ticks wrap at 2^30 on a 32-bit board.
_TICKS = 1 << 30


class Reset(BaseException):
    """The board restarts."""


class Timer:
    """Calls `action` once the clock reaches `due_ns`. The action sets the next time, if there is one."""

    def __init__(self, action) -> None:
        self.action = action
        self.due_ns = NEVER


class Clock:
    """Also stands in for the `time` module."""

    def __init__(self, first_tick_ms: int) -> None:
        self.now_ns = 0
        # Soft interrupts that wait for the processor, as (handler, argument).
        self.scheduled = []
        self._timers = []
        self._first_tick_ms = first_tick_ms
        self._stalled_until_ns = 0

    def timer(self, action) -> Timer:
        self._timers.append(Timer(action))
        return self._timers[-1]

    def stall(self, duration_ns: int) -> None:
        """Keep the processor from the firmware, as a flash write or a long collection does."""
        self._stalled_until_ns = self.now_ns + duration_ns

    def ticks_ms(self) -> int:
        return (self._first_tick_ms + self.now_ns // 1_000_000) % _TICKS

    def ticks_add(self, ticks: int, delta: int) -> int:
        return (ticks + delta) % _TICKS

    def ticks_diff(self, later: int, earlier: int) -> int:
        return (later - earlier + _TICKS // 2) % _TICKS - _TICKS // 2

    def sleep_ms(self, duration_ms: int) -> None:
        self.sleep_us(duration_ms * 1000)

    def sleep_us(self, duration_us: int) -> None:
        # The ESP32's returns at once below 5 µs.
        end_ns = self.now_ns + (0 if duration_us < 5 else duration_us * 1000)
        while True:
            stalled = self.now_ns < self._stalled_until_ns
            while self.scheduled and not stalled:
                handler, argument = self.scheduled.pop(0)
                handler(argument)
            first = self._timers[0]
            for timer in self._timers:
                if timer.due_ns < first.due_ns:
                    first = timer
            limit_ns = self._stalled_until_ns if stalled else end_ns
            if first.due_ns <= limit_ns:
                self.now_ns = max(self.now_ns, first.due_ns)
                first.due_ns = NEVER
                first.action()
            else:
                self.now_ns = max(self.now_ns, limit_ns)
                if not stalled:
                    return
