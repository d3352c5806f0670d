"""Seeded random operators, with slips, reloads and restarts, lose no note and file nothing under the wrong person.

Each person is marked in their recording, and each note names the person whom it is about. The
operator makes slips, and mends each in the way that the manual gives.
"""

import random
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from tests.live.operating import choose
from tests.live.rig import live, status_when, until

import inion


class Operator:
    def __init__(self, page, folder, seed):
        self.page, self.folder, self.random = page, folder, random.Random(seed)
        self.server, self.client, self.port = ExitStack(), None, 0
        self.notes, self.wrong_ids = [], {}
        self.right_id = None
        page.on("dialog", self.answer)
        self.restart()

    def answer(self, dialog):
        """Asked whom a note is about, the operator reads it."""
        about = re.search(r"<(\d+):", dialog.message)
        if about and about[1] != self.right_id:
            dialog.dismiss()
        else:
            dialog.accept(self.right_id)

    def restart(self):
        self.server.close()
        # Left open, the page would reload itself on meeting the new server, and so cut the visit to its link short.
        self.page.goto("about:blank")
        arguments = ("--wearer", "away", "--study", "day", "--workflow", "quality", "--port", self.port)
        self.client = self.server.enter_context(live(self.folder, *arguments))
        self.port = self.client.base_url.port
        self.page.goto(self.client.link)
        expect(self.page.locator("#plan")).to_contain_text("Choose a participant")
        expect(self.page.locator("#state")).to_contain_text("Streaming")

    def study(self):
        return self.client.get("/api/study").json()

    def maybe_write(self, person, box="#present-note textarea"):
        """Some text is typed, and the page may be reloaded before it has been saved."""
        if self.random.random() < 0.7:
            self.notes.append(f"<{person}:{len(self.notes)}>")
            expect(self.page.locator("#present")).to_have_text(self.study()["participant"])
            self.page.click(box)
            self.page.keyboard.press("Control+End")
            self.page.keyboard.type(f"{self.notes[-1]}\n")
        if self.random.random() < 0.3:
            self.page.reload()

    def seat(self, person, slip):
        """Returns the id under which they will be recorded."""
        if slip == "forgets Next":
            return self.study()["participant"]
        if slip == "refused id":
            self.page.fill("#participant-id", f"{person} x")
            self.page.click("#choose")
            expect(self.page.locator("#refusal")).to_contain_text("letters and digits")
        if slip == "another's id":
            choose(self.page, other := f"{self.random.randint(1, int(person) + 1):02}")
            return other
        if slip == "corrected id":
            choose(self.page, f"9{person}")
            self.maybe_write(person)
            self.page.fill("#participant-id", person)
            self.page.click("#correct")
            expect(self.page.locator("#present")).to_have_text(person)
        else:
            choose(self.page, person)
        return person

    def record(self, person):
        self.page.get_by_role("button", name="Start recording").click()
        expect(self.page.locator("#record")).to_contain_text("Stop")
        name = self.page.text_content("#file")
        self.client.post("/api/markers", json={"text": person})
        self.maybe_write(person)
        status_when(self.client, lambda status: status["recorder"]["elapsed_s"] > 0.3)
        self.page.get_by_role("button", name="Stop recording").click()
        expect(self.page.locator("#verdict")).to_contain_text(name)
        self.page.locator("#recordings li", has_text=name.removesuffix(".inion")).wait_for()
        return name

    def mend_ids(self):
        for name, person in self.random.sample(sorted(self.wrong_ids.items()), len(self.wrong_ids)):
            row = self.page.locator("#recordings li", has_text=name.removesuffix(".inion"))
            self.right_id = person
            row.get_by_role("button", name="Change id").click()
            expect(row).to_have_count(0)
        self.wrong_ids.clear()

    def run(self, person, slip):
        recorded_as = self.seat(person, slip)
        self.maybe_write(person)
        name = self.record(person)
        self.maybe_write(person, f"#recordings li:has-text('{name.removesuffix('.inion')}') textarea >> nth=0")
        if recorded_as != person:
            self.wrong_ids[name] = person
        if self.random.random() < 0.3:
            self.client.post("/api/study/use", json={"recording": name, "used": False})
        if self.random.random() < 0.5:
            self.mend_ids()


@pytest.mark.parametrize("seed", [1])
def test_no_note_is_lost_and_no_recording_is_misfiled(page, tmp_path, seed):
    operator = Operator(page, tmp_path, seed)
    with operator.server:
        slips = operator.random.sample(["forgets Next", "refused id", "corrected id", *["another's id"] * 2], 5)
        restart_at = operator.random.choice([at for at, slip in enumerate(slips) if slip != "forgets Next"])
        operator.run("01", None)
        for at, slip in enumerate(slips):
            if at == restart_at:
                operator.restart()
            operator.run(f"{at + 2:02}", slip)
        operator.mend_ids()
        until(lambda: page.evaluate("localStorage.length") == 0)
        operator.restart()
        study = operator.study()
    stored = [(each["participant"], note["text"]) for each in study["recordings"] for note in each["notes"]]
    found = [(owner, token) for owner, text in stored for token in re.findall("<.*?>", text)]
    assert sorted(found) == sorted((token[1:3], token) for token in operator.notes) and len(found) > 5
    filed = sorted((path.name[4:6], inion.read(path).markers[0].text) for path in tmp_path.rglob("*.inion"))
    assert filed == [(f"{number:02}",) * 2 for number in range(1, 7)]
