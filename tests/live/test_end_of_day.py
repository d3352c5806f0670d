"""Virtual wearers go through an oddball to the group's result and a BIDS data set, with no terminal."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest
from playwright.sync_api import expect
from tests.live.rig import VIEWER_HAS_DRAWN, live, open_participant_window, patient, picture, until
from tests.live.test_stimuli import trial

ODDBALL = 'task = "oddball"\nlead_in_s = 0.3\ngap_s = 0.6\njitter_s = 0.1\n'
ODDBALL += trial(name="standard", shape="circle", count=14, duration_s=0.1)
ODDBALL += trial(name="target", shape="square", count=6, duration_s=0.1, key="space")


def run_next_participant(page, participant):
    page.get_by_role("button", name=f"Next: {participant}").click()
    expect(page.locator("#present")).to_have_text(participant)
    page.get_by_role("button", name="Start protocol").click()
    expect(page.locator("#verdict")).to_contain_text(f"Saved sub-{participant}_task-oddball_run-1.inion.")


def exported_people(root):
    return sorted(path.name[4:6] for path in root.rglob("*_events.tsv"))


@pytest.mark.timeout(900)
def test_two_wearers_reach_a_group_result_and_a_bids_copy_that_follows_the_study(page, tmp_path):
    (tmp_path / "p.toml").write_text(ODDBALL)
    root = tmp_path / "day/derivatives/bids"
    # At this noise, 12 targets give the P3 of 2.6 µV a standard error of about 0.25 µV.
    with live(tmp_path, "--wearer", "yes", "--study", "day", "--protocol", "p.toml", launcher=patient(0.1)) as client:
        page.goto(client.link)
        open_participant_window(page)
        expect(page.locator("#not-ready")).to_be_hidden()
        for participant in ("01", "02"):
            run_next_participant(page, participant)

        page.click("#group")
        with page.expect_popup() as opened:
            page.click("#open-group")
        expect(page.locator("#group-summary")).to_contain_text("target")
        opened.value.locator("a[href$='report.html']").first.click()
        expect(opened.value.locator("h1")).to_contain_text("Evoked")
        until(lambda: opened.value.evaluate(VIEWER_HAS_DRAWN))

        page.click("#bids")
        expect(page.locator("#refusal")).to_contain_text("mains")
        page.select_option("#mains", "50")
        page.click("#bids")
        expect(page.locator("#bids-summary")).to_contain_text("holds 2 recordings")
        picture(page, "end-of-day")
        validator = Path(sysconfig.get_path("scripts"), "bids-validator-deno")
        checked = subprocess.run([validator, root], capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout + checked.stderr
        assert "correct" in next(root.rglob("*_events.tsv")).read_text().splitlines()[0].split("\t")

        client.post("/api/study/change-id", json={"recording": "sub-02_task-oddball_run-1.inion", "id": "05"})
        client.post("/api/study/use", json={"recording": "sub-01_task-oddball_run-1.inion", "used": False})
        expect(page.locator("#bids-summary")).to_contain_text("holds 1 recording")
        expect(page.locator("#group-summary")).to_contain_text("have changed")
        expect(page.locator("#open-group")).to_be_hidden()
    assert exported_people(root) == ["05"] and "sub-02" not in (root / "participants.tsv").read_text()
    contrasts = json.loads((tmp_path / "day/derivatives/group/oddball/group.json").read_bytes())["contrasts"]
    strongest = max(contrasts, key=lambda contrast: contrast["difference"])
    assert (strongest["condition"], strongest["people"]) == ("target", 2) and strongest["difference"] > 1
