"""What the board runs at power-up. It chooses a folder of firmware, and undoes an update that fails.

    app.new --read back--> app.next --first start--> app.trial --proves itself--> app --replaced--> app.old

So `app` has always worked. A trial is thrown away if it raises, or if it twice hangs or loses its power, unless there
is no other firmware. Each step is one rename, which littlefs does whole or not at all.
"""

import os
import sys
from time import sleep_ms

import machine

# For the imports. The firmware then sets its own.
_WATCHDOG_MS = 15_000


def there(name: str) -> bool:
    return name in os.listdir("/")


def remove(path: str) -> None:
    for entry in list(os.ilistdir(path)):
        if entry[1] == 0x4000:
            remove(path + "/" + entry[0])
        else:
            os.remove(path + "/" + entry[0])
    os.rmdir(path)


def discard(name: str) -> None:
    """Remove a folder, if it is there. It is renamed first, so that half of one is never started."""
    if there("app.junk"):
        remove("/app.junk")
    if there(name):
        os.rename("/" + name, "/app.junk")
        remove("/app.junk")


def keep_trial() -> None:
    if there("app"):
        discard("app.old")
        os.rename("/app", "/app.old")
    os.rename("/app.trial", "/app")
    discard("app.old")
    print("inion: the update is kept")


def give_up_trial(reason: str) -> None:
    """The old firmware finds the reason in the clock's memory, and tells every computer that connects."""
    machine.RTC().memory(("a failed update: " + reason).encode()[:96])
    print("inion: the update failed:", reason)
    discard("app.trial")


def try_update(has_fallback: bool) -> None:
    machine.WDT(timeout=_WATCHDOG_MS)
    sys.path.append("/app.trial")
    try:
        from headset.app import run

        run(keep_trial, must_pass=has_fallback)
    except Exception as error:
        if not has_fallback or not there("app.trial"):
            raise
        give_up_trial(f"{type(error).__name__}: {error}")
        sleep_ms(200)  # for those words to leave the port
        machine.reset()


def start() -> None:
    has_fallback = there("app") or there("app.old")
    if there("app.next"):
        discard("app.trial")
        os.rename("/app.next", "/app.trial")
    elif there("app.trial") and has_fallback:
        if "retried" in os.listdir("/app.trial"):
            give_up_trial("it hung or lost its power")
        else:
            os.mkdir("/app.trial/retried")  # opening or closing the serial port resets some boards
    if there("app.trial"):
        try_update(has_fallback)
    else:
        sys.path.append("/app" if there("app") else "/app.old")
        from headset.app import run

        run()


start()
