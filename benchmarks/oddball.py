"""Virtual wearers go through the shipped `oddball` in headless Chromium, to the group's result and a BIDS copy.

    python -m benchmarks.oddball FOLDER yes|away PEOPLE [NOISE]

It presses the page's buttons, and the frames are the browser's own. A person takes four minutes. NOISE scales the
wearer's background. At 0 the recordings are too flat for a group's result, so only their peaks are given.
"""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from tests.live.rig import live, open_participant_window, patient, until

import inion
from inion.sources.wearer.model import TARGET

# Without a graphics card, the operator's traces would take the time that the stimuli need.
SLOW_TRACES = "{ const every = setInterval; setInterval = (act, ms) => every(act, Math.max(ms, 2000)); }"


def run_participant(page: Page, participant: str) -> int:
    """Returns how often the protocol paused by itself, and was resumed."""
    page.get_by_role("button", name=f"Next: {participant}").click()
    page.locator("#present", has_text=participant).wait_for()
    page.get_by_role("button", name="Start protocol").click()
    saved = page.locator("#verdict", has_text=f"Saved sub-{participant}")
    resume, pause_count = page.get_by_role("button", name="Resume"), 0
    while not saved.is_visible():
        page.wait_for_timeout(2000)
        if resume.is_visible():
            resume.click()
            pause_count += 1
    return pause_count


def describe_run(path: Path) -> str:
    """Its bad trials, and the peak of target minus standard at PO3."""
    recording = inion.read(path)
    trials = [marker for marker in recording.markers if marker.columns.get("kind") == "trial"]
    good = [trial for trial in trials if "bad" not in trial.columns]
    signal_uv, rate_hz = recording.pick(["PO3"]).data_uv[0], recording.rate_hz
    averages_uv = {}
    for name in ("target", "standard"):
        starts = [round(trial.onset_s * rate_hz) for trial in good if trial.text == name]
        averages_uv[name] = np.nanmean([signal_uv[at : at + round(0.8 * rate_hz)] for at in starts], axis=0)
    peak_s = (averages_uv["target"] - averages_uv["standard"]).argmax() / rate_hz
    put_s = TARGET.peaks[0][0]
    return f"{len(trials) - len(good)} of {len(trials)} trials bad, peak at {peak_s:.3f} s (put at {put_s:.3f} s)"


def end_the_day(page: Page, study: Path) -> None:
    page.click("#group")
    page.locator("#open-group").wait_for()
    print(page.inner_text("#group-summary"))
    page.select_option("#mains", "50")
    page.click("#bids")
    until(lambda: "It holds" in page.inner_text("#bids-summary"))
    validator = Path(sysconfig.get_path("scripts"), "bids-validator-deno")
    checked = subprocess.run([validator, study / "derivatives/bids"], capture_output=True, text=True, check=False)
    print("The BIDS copy is valid." if checked.returncode == 0 else checked.stdout)


def main(folder: Path, answer: str, person_count: int, noise: str | None = None) -> None:
    folder.mkdir(parents=True)
    flags = ("--wearer", answer, "--study", "day", "--protocol", "oddball")
    launcher = ("-m", "inion") if noise is None else patient(float(noise))
    with sync_playwright() as playwright, live(folder, *flags, launcher=launcher) as client:
        context = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()
        context.set_default_timeout(600_000)
        context.add_init_script(SLOW_TRACES)
        page = context.new_page()
        page.goto(client.link)
        open_participant_window(page, frames=None)
        for participant in (f"{number + 1:02}" for number in range(person_count)):
            pause_count = run_participant(page, participant)
            run = describe_run(folder / f"day/sub-{participant}_task-oddball_run-1.inion")
            print(f"{participant}: {pause_count} pauses, {run}", flush=True)
        if noise is None or float(noise):
            end_the_day(page, folder / "day")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), *sys.argv[4:])
