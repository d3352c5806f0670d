"""The gate in `inion live`, in Chromium, with a virtual wearer."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import httpx
import pytest
from playwright.sync_api import expect
from tests.live.operating import agree_to_flashing
from tests.live.rig import live, open_participant_window, patient, picture, until
from tests.routing.assistant.test_proxy import assistant, said
from tests.routing.assistant.world import journal, notes_allow_list
from tests.routing.rig import program, records

from inion.audit.run import audit

SEEDED = patient(noise=0.5)
# A question stays for a few seconds, which a busy machine may miss. So the window keeps what each looked like at first.
KEEP_QUESTIONS = """() => {
  window.questions = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  new MutationObserver(() => {
    const text = document.querySelector(".gate-text");
    if (text) questions.push({
      words: document.body.innerText,
      quoted: all("blockquote p").map((line) => line.textContent),
      lit_count: all(".lit").length,
      text_box: text.getBoundingClientRect().toJSON(),
      patch_boxes: all(".gate-patch").map((patch) => patch.getBoundingClientRect().toJSON()),
    });
  }).observe(document.querySelector("#lent"), { childList: true });
}"""
PRESS_AT_FIRST_FLASH = """() => new MutationObserver((_, observer) => {
  if (!document.querySelector(".lit")) return;
  observer.disconnect();
  dispatchEvent(new KeyboardEvent("keydown", { key: "x" }));
}).observe(document.querySelector("#lent"), { subtree: true, attributeFilter: ["class"] })"""
COUNT = "print('ran', file=open('ran.txt', 'a')); print('The lamp is on.', 'x' * 80)"


def sit_down(page, client):
    page.goto(client.link)
    expect(page.locator("#state")).to_contain_text("Streaming")
    window = open_participant_window(page)
    window.evaluate(KEEP_QUESTIONS)
    agree_to_flashing(page, client)
    expect(page.locator("#gate-state")).to_contain_text("Ready to ask by flashing codes")
    return window


def take_question(window):
    """The oldest that has been shown and not yet taken."""
    return until(lambda: window.evaluate("questions.shift()"))


def assert_all_in_view(page, cells):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.locator(cells).last.scroll_into_view_if_needed()
        picture(page, f"gate-table-{width}-{len(cells)}")
        boxes = page.locator(cells).evaluate_all(
            "(cells) => cells.map((cell) => cell.getBoundingClientRect().toJSON())"
        )
        assert boxes and all(box["left"] >= 0 and box["right"] <= width and box["width"] > 60 for box in boxes)


@pytest.mark.timeout(900)
def test_a_wearer_calibrates_says_yes_says_no_and_looks_away_and_only_the_first_runs_the_tool(page, tmp_path):
    flags = ["--wearer", "yes,no,away", "--gate", program(tmp_path, COUNT, name="lamp"), "--run-tools"]
    with live(tmp_path, *flags, launcher=SEEDED) as client:
        window = sit_down(page, client)
        page.get_by_role("button", name="Calibrate flashing codes").click()
        expect(window.locator(".gate-answers")).to_contain_text("Look here")
        page.get_by_role("button", name="Stop calibrating").click()
        expect(page.locator("#gate-state")).to_contain_text("Calibrate flashing codes again: it did not finish.")
        assert "Ready" not in page.inner_text("#gate-state")
        page.get_by_role("button", name="Calibrate flashing codes").click()
        expect(page.locator("#gate-state")).to_contain_text("Calibrating")
        expect(page.locator("#gate-state")).not_to_contain_text("Calibrating", timeout=600_000)
        assert "trial answers were understood" in page.inner_text("#gate-notes")
        assert "Ready to ask by flashing codes" in page.inner_text("#gate-state")
        window.evaluate("questions.length = 0")
        assert "does not work" not in page.inner_text("#gate-notes")
        rows = page.locator("#gate-decisions tbody tr")
        for count, words in enumerate(("The lamp is on.", "declined", "did not answer"), 1):
            page.get_by_role("button", name="Propose lamp").click()
            assert "Shall I do a thing?" in take_question(window)["words"]
            expect(rows).to_have_count(count)
            expect(rows.first).to_contain_text(words)
        expect(page.locator("#gate-budget")).to_contain_text("9 of 10")
        page.get_by_role("button", name="Renew").click()
        expect(page.locator("#gate-budget")).to_contain_text("10 of 10")
        assert_all_in_view(page, "#gate-decisions td")
    assert (tmp_path / "ran.txt").read_text() == "ran\n"
    log, saved = tmp_path / "gate-log.jsonl", json.loads((tmp_path / "calibration.json").read_text())
    assert saved["codes"]["tryout"]["tried"] == 14
    assert {each["source"]["kind"] for each in records(log)} == {"virtual"}
    assert audit(log, tmp_path / "audit")["chains"][0]["status"] == "verified"
    page.goto((tmp_path / "audit" / "report.html").as_uri())
    assert_all_in_view(page, "table:has-text('Decision and outcome') td")


def test_an_assistants_call_is_shown_as_text_apart_from_the_patches_and_nothing_of_it_is_open(page, tmp_path):
    tools, text = notes_allow_list(tmp_path), "<img src=x onerror=alert(1)> \u202eklim"

    def call(**arguments):
        async def play():
            async with assistant(tools) as client:
                return said(await client.call_tool("save_note", arguments))

        return calls.submit(anyio.run, play)

    def overhear(address):
        heard = []
        with (
            suppress(httpx.HTTPError),
            httpx.stream("GET", f"{address}/api/events", trust_env=False, timeout=None) as events,
        ):
            heard.extend(line for line in events.iter_lines() if "data_uv" not in line)
        return "\n".join(heard)

    with (
        ThreadPoolExecutor() as calls,
        live(tmp_path, "--wearer", "yes", "--gate", tools, "--run-tools", launcher=SEEDED) as client,
    ):
        address = str(client.base_url).rstrip("/")
        overheard = calls.submit(overhear, address)
        for path in ("", "/renew", "/frames", "/shown"):
            assert (
                httpx.request("POST" if path else "GET", f"{address}/api/gate{path}", trust_env=False).status_code
                == 401
            )
        window = sit_down(page, client)
        answer = call(name="shopping", text=text)
        lines = ["notes.save_note", 'name: "shopping"', 'text: "<img src=x onerror=alert(1)> \\u202eklim"']
        question = take_question(window)
        assert question["quoted"] == lines and "safe" not in question["words"] and not question["lit_count"]
        yes, no = question["patch_boxes"]
        assert yes["y"] - question["text_box"]["bottom"] >= yes["height"] and no["x"] - yes["x"] > 4 * yes["width"]
        picture(window, "gate-question")
        assert answer.result() == "Did save_note."

        # It is under the limit, but this window is too small to show it whole.
        assert "too long" in call(name="long", text="words " * 180).result()

        window.evaluate(PRESS_AT_FIRST_FLASH)
        assert "stopped by a key" in call(name="stopped", text="x").result()
        expect(page.locator("#agreed")).not_to_be_checked()
        expect(page.locator("#gate-state")).to_contain_text("by closed eyes")
    assert journal(tmp_path) == [("save_note", {"name": "shopping", "text": text})]
    challenge = records(tmp_path / "gate-log.jsonl")[0]["confirmation"]
    assert "event: status" in overheard.result()
    assert not [
        secret
        for secret in ("shopping", challenge["nonce"], challenge["drawn"]["yes"][:40])
        if secret in overheard.result()
    ]


def test_a_wearer_chooses_from_a_menu_and_one_who_has_not_agreed_to_flashing_hears_tones(page, tmp_path):
    tools = program(tmp_path, COUNT, name="lamp")
    tools.write_text("".join(tools.read_text().replace("lamp]", f"lamp{number}]") + "\n" for number in range(6)))
    with live(tmp_path, "--wearer", "yes", "--gate", tools, launcher=SEEDED) as client:
        window = sit_down(page, client)
        rows = page.locator("#gate-decisions tbody tr")
        page.get_by_role("button", name="Let the wearer choose").click()
        assert len(take_question(window)["patch_boxes"]) == 6
        picture(window, "gate-menu")
        expect(rows.first).to_contain_text("--run-tools")
        expect(rows.first).to_contain_text("lamp0, from the headset")
        agree_to_flashing(page, client, False)
        expect(page.locator("#gate-state")).to_contain_text("by closed eyes")
        assert "warning" in client.post("/api/gate/calibrate", json={"kind": "code"}).json()["error"]
        window.evaluate("questions.length = 0")
        page.get_by_role("button", name="Propose lamp3").click()
        question = take_question(window)
        assert "close your eyes" in question["words"] and not question["patch_boxes"]
        expect(rows.first).to_contain_text("s of closed eyes")
        expect(rows.first).to_contain_text("The wearer confirmed it")
    assert not (tmp_path / "ran.txt").exists()
