"""A day with participants, from the page to the group's result and a BIDS data set."""

import json
import secrets
import subprocess
import sysconfig
import threading
from contextlib import closing
from pathlib import Path

import mne_bids
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from tests.live.operating import choose
from tests.live.rig import Wearer, live, open_participant_window, patient, picture, status_when
from tests.signals import neuradock_rows, steady_uv

import inion
from inion.cli import main
from inion.recording.signal import HEADSET_CHANNELS

PROTOCOL = """
task = "eyes"
lead_in_s = 0.3
settle_s = 0.7
[[blocks]]
name = "open"
cue = "Open your <eyes>."
duration_s = 12
tone_hz = 440
[[blocks]]
name = "closed"
cue = "Close your eyes."
duration_s = 12
tone_hz = 880
"""
NOTES = "Thick hair over O1"
HEAR_TONES = """const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function () { (window.tones ??= []).push(this.frequency.value); start.call(this); };"""


class Participants:
    """Replays EEGMMI over LSL: whoever is `person`, with eyes open or closed as the cue says."""

    def __init__(self, pylsl, folder, people):
        self.name, self.person, self.client, self.is_out = secrets.token_hex(4), people[0], None, False
        self._data_uv = {
            (person, block): inion.read(folder / f"{person}R0{run}.edf").pick(HEADSET_CHANNELS).data_uv
            for person in people
            for block, run in (("open", 1), ("closed", 2))
        }
        info = pylsl.StreamInfo(self.name, "EEG", 7, 160, "double64", self.name)
        info.set_channel_labels(list(HEADSET_CHANNELS))
        self._outlet, self._clock, self._stopping = pylsl.StreamOutlet(info), pylsl.local_clock, threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def close(self):
        self._stopping.set()
        self._thread.join()

    def _send(self):
        began_s, sent, block, cued_at, heard = self._clock(), 0, "open", 0, None
        while not self._stopping.wait(0.1):
            was_out = self.is_out
            cue = self.client and self.client.get("/api/status").json()["cue"]
            if cue and cue["block"] and cue["number"] != heard:
                block, cued_at = cue["block"], sent
            heard = cue and cue["number"]
            numbers = range(sent, sent := int((self._clock() - began_s) * 160))
            if numbers and not was_out:
                # From 44 s on, none of these recordings has an artefact that would cost so short a block its windows.
                rows = self._data_uv[self.person, block].T[[7000 + (at - cued_at) % 2560 for at in numbers]]
                self._outlet.push_chunk(rows.tolist(), [began_s + at / 160 for at in numbers])


def run_protocol(page, name, first_cue, midway=lambda: None):
    page.get_by_role("button", name="Start protocol").click()
    expect(page.locator("#file")).to_have_text(name)
    expect(page.locator("#cue-text")).to_have_text(first_cue)
    midway()
    expect(page.locator("#verdict")).to_contain_text(f"Saved {name}. Quality:")


@pytest.mark.timeout(900)
def test_three_participants_with_a_repeat_a_reload_and_an_outage(page, pylsl, recordings, tmp_path):
    (tmp_path / "eyes.toml").write_text(PROTOCOL)
    page.add_init_script(HEAR_TONES)
    people, day = Participants(pylsl, recordings / "eegmmi", ["S001", "S002", "S003"]), tmp_path / "day"
    arguments = ("--from-lsl", people.name, "--study", "day", "--protocol", "eyes.toml")
    with live(tmp_path, *arguments, launcher=patient()) as client, closing(people):
        people.client = client
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Streaming")
        page.get_by_role("button", name="Start protocol").click()
        expect(page.locator("#refusal")).to_contain_text("participant first")

        choose(page, "01")
        page.fill("#present-note textarea", NOTES)
        run_protocol(page, "sub-01_task-eyes_run-1.inion", "Open your <eyes>.")
        assert page.evaluate("window.tones") == [440, 880, 330]
        page.click("#repeat")
        expect(page.locator("#recordings .aside")).to_have_count(1)
        expect(page.locator("#again")).to_be_hidden()
        page.reload()
        expect(page.locator("#verdict")).to_contain_text("run-1.inion is set aside")
        page.get_by_role("button", name="Use").click()
        expect(page.locator("#verdict")).to_contain_text("Saved")
        page.click("#repeat")
        run_protocol(page, "sub-01_task-eyes_run-2.inion", "Open your <eyes>.")
        expect(page.locator("#again")).to_contain_text("01 has been recorded")

        def reload():
            page.reload()
            expect(page.locator("#present")).to_have_text("02")
            expect(page.locator("#cue")).to_be_visible()

        page.click("#next")
        people.person = "S002"
        expect(page.locator("#plan")).to_contain_text("closed, then open")
        expect(page.locator("#present-note textarea")).to_have_value("")
        run_protocol(page, "sub-02_task-eyes_run-1.inion", "Close your eyes.", reload)

        def look():
            page.select_option("#spacing", "500")
            expect(page.locator("#cue-text")).to_have_text("Close your eyes.")
            expect(page.locator("#markers li")).to_have_count(2)
            picture(page, "protocol")

        page.click("#next")
        people.person, people.is_out = "S003", True
        expect(page.locator("#state")).to_contain_text("Stream stopped")
        page.get_by_role("button", name="Start protocol").click()
        expect(page.locator("#refusal")).to_contain_text("cannot start. The stream has stopped")
        people.is_out = False
        expect(page.locator("#not-ready")).to_be_hidden()
        run_protocol(page, "sub-03_task-eyes_run-1.inion", "Open your <eyes>.", look)
        expect(page.locator("#recordings li")).to_have_count(4)
        picture(page, "day")
        with page.expect_popup() as opened:
            page.locator("#recordings li", has_text="sub-02").get_by_text("Report").click()
        expect(opened.value.locator("h1")).to_contain_text("Conditions")

    third = inion.read(day / "sub-03_task-eyes_run-1.inion")
    assert [(marker.text, marker.duration_s) for marker in third.markers] == [("open", 12), ("closed", 12)]
    assert third.markers[1].onset_s + 12 <= third.duration_s + 0.02
    own = json.loads((day / "derivatives/reports/sub-02_task-eyes_run-1/results.json").read_bytes())
    assert own["contrasts"][0]["baseline"] == "open"

    def inion_command(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)))
        assert done.exit_code == 0, done.output

    inion_command("analyze", day, "--workflow", "conditions", "--baseline", "open", "--out", tmp_path / "group")
    contrasts = json.loads((tmp_path / "group/group.json").read_bytes())["contrasts"]
    alpha = next(each for each in contrasts if each["measure"] == "log_alpha_power")
    print(alpha)
    assert (alpha["condition"], alpha["baseline"], alpha["people"]) == ("closed", "open", 3) and alpha[
        "difference"
    ] > 0.3

    root = tmp_path / "bids"
    inion_command("export", day, root, "--bids")
    validator = Path(sysconfig.get_path("scripts"), "bids-validator-deno")
    checked = subprocess.run([validator, root], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    paths = mne_bids.find_matching_paths(root, suffixes="eeg", extensions=".bdf")
    assert sorted((path.subject, int(path.run)) for path in paths) == [("01", 2), ("02", 1), ("03", 1)]
    for path in paths:
        assert {"open", "closed"} <= set(mne_bids.read_raw_bids(path, verbose="error").annotations.description)
    holders = [path.name for path in tmp_path.rglob("*") if path.is_file() and NOTES.encode() in path.read_bytes()]
    assert holders == ["field-day.json"]


def test_a_paused_run_is_marked_an_aborted_one_is_set_aside_and_the_day_goes_on_after_a_restart(
    page, desktop, tmp_path
):
    arguments = ("--tcp", desktop.address, "--study", "day", "--protocol", "rest-task", "--session", "2")
    name = "sub-P7_ses-2_task-arithmetic_run-1.inion"
    with closing(Wearer(desktop)) as wearer, live(tmp_path, *arguments, launcher=patient()) as client:
        assert client.post("/api/study/participant", json={"id": "../x"}).status_code == 400
        client.post("/api/study/participant", json={"id": " sub-P7", "notes": NOTES})
        page.goto(client.link)
        cues = open_participant_window(page)
        expect(page.locator("#state")).to_contain_text("Streaming")
        page.get_by_role("button", name="Start protocol").click()
        page.click("#pause")
        expect(cues.locator("#cue-text")).to_have_text("Paused.")
        assert client.post("/api/study/participant", json={"id": "P8"}).status_code == 409
        page.get_by_role("button", name="Resume").click()
        expect(cues.locator("#cue-text")).to_contain_text("Rest")
        picture(cues, "cue")
        cues.keyboard.press("5")
        wearer.silent = True
        expect(page.locator("#cue-text")).to_have_text("Paused. The stream has stopped.")
        page.get_by_role("button", name="Abort").click()
        expect(page.locator("#verdict")).to_contain_text(f"Aborted. {name} is kept, but set aside")
        second = CliRunner().invoke(
            main, ["live", "--port", "0", "--tcp", desktop.address, "--study", tmp_path / "day"]
        )
        assert second.exit_code == 1 and "Another command" in second.output
    markers = inion.read(tmp_path / "day/sourcedata" / name).markers
    assert {"kind": "pause"} in [marker.columns for marker in markers]
    assert "5" not in [marker.text for marker in markers]

    with live(tmp_path, *arguments) as client:
        study = client.post("/api/study/participant", json={"id": "p07"}).json()
        assert (study["participant"], study["next_id"]) == ("P7", "P8")
        assert study["recordings"][0]["notes"][0]["text"] == NOTES
        assert [(each["used"], "not completed" in each["problem"]) for each in study["recordings"]] == [(False, True)]
        assert client.post("/api/study/participant", json={"id": "P8"}).json()["order"] == ["task", "rest"]
        client.post("/api/study/use", json={"recording": name, "used": True})
    assert [path.name for path in (tmp_path / "day").glob("*.inion")] == [name]


@pytest.mark.parametrize(("is_about_the_newcomer", "owner"), [(False, "01"), (True, "02")])
def test_a_note_from_before_a_forgotten_next_goes_to_whom_the_operator_says(
    page, desktop, tmp_path, is_about_the_newcomer, owner
):
    def answer(dialog):
        if dialog.type == "prompt" or (is_about_the_newcomer and NOTES in dialog.message):
            dialog.accept("02")
        else:
            dialog.dismiss()

    def record():
        client.post("/api/recording/start")
        status_when(client, lambda status: status["stream"]["connected"] and status["recorder"]["elapsed_s"] > 0.3)
        client.post("/api/recording/stop")

    page.on("dialog", answer)
    with closing(Wearer(desktop)), live(tmp_path, "--tcp", desktop.address, "--study", "day") as client:
        client.post("/api/study/participant", json={"id": "01"})
        record()
        page.goto(client.link)
        expect(page.locator("#note-owner")).to_have_text("Notes for 01's last recording.")
        page.fill("#present-note textarea", NOTES)
        record()
        page.locator("#recordings li", has_text="run-2").get_by_role("button", name="Change id").click()
        expect(page.locator("#present")).to_have_text("02")
        recordings = client.get("/api/study").json()["recordings"]
    assert [each["participant"] for each in recordings for note in each["notes"] if note["text"] == NOTES] == [owner]


def test_an_id_counts_only_once_it_is_chosen_and_a_wrong_id_is_changed_on_the_page(page, desktop, tmp_path):
    with closing(Wearer(desktop)), live(tmp_path, "--tcp", desktop.address, "--study", "day") as client:
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Streaming")
        choose(page, "29")
        page.fill("#participant-id", "30")
        page.get_by_role("button", name="Start recording").click()
        expect(page.locator("#refusal")).to_contain_text("Press Choose")
        page.click("#choose")
        assert client.post("/api/recording/start", json={"participant": "28"}).status_code == 409
        page.get_by_role("button", name="Start recording").click()
        expect(page.locator("#file")).to_have_text("sub-30_task-rest_run-1.inion")
        change = {"recording": "sub-30_task-rest_run-1.inion", "id": "03"}
        assert client.post("/api/study/change-id", json=change).status_code == 409
        status_when(client, lambda status: status["recorder"]["elapsed_s"] > 2)
        page.get_by_role("button", name="Stop recording").click()
        expect(page.locator("#again")).to_be_visible()
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("button", name="Start recording").click()
        expect(page.locator("#refusal")).to_have_text("For a new person, press Next.")
        page.on("dialog", lambda dialog: dialog.accept("03"))
        page.get_by_role("button", name="Change id").click()
        expect(page.locator("#verdict")).to_contain_text("Saved sub-03_task-rest_run-1.inion")
        expect(page.locator("#present")).to_have_text("03")
    assert [path.name for path in tmp_path.rglob("*.inion")] == ["sub-03_task-rest_run-1.inion"]


@pytest.mark.parametrize(("flags", "passes"), [((), False), (("--hardware", "unknown"), True)])
def test_other_limits_serve_the_page_and_the_report_and_are_stored_in_the_file(desktop, tmp_path, flags, passes):
    with live(tmp_path, "--tcp", desktop.address, "--record", "a.inion", "--workflow", "psd", *flags) as client:
        desktop.send(neuradock_rows(8 * steady_uv(20)))
        status = status_when(client, lambda status: status["history"] and status["history"][-1]["time_sec"] >= 19)
        assert (status["history"][-1]["quality_status"] == "pass") == passes
        client.post("/api/recording/stop")
        report = client.post("/api/report").json()
    assert (report["grade"] != "unusable") == passes
    assert inion.read(tmp_path / "a.inion").hardware == ("unknown" if flags else "neuradock")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--protocol", "eyes"], 2, "go with --study"),
        (["--study", "day", "--record", "a.inion"], 2, "leave out --record"),
        (["--study", "day", "--task", "a_b"], 1, "letters and digits"),
        (["--study", "day", "--workflow", "lode"], 1, "no workflow"),
        (["--unit", "V"], 2, "--from-lsl or --brainflow"),
    ],
)
def test_wrong_usage_makes_no_folder(desktop, tmp_path, monkeypatch, arguments, code, words):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(main, ["live", "--port", "0", "--tcp", desktop.address, *arguments])
    assert done.exit_code == code and words in done.output and not list(tmp_path.iterdir())
