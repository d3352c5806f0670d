"""Ways in which the page once misled its operator, each held in headless Chromium on a synthetic TCP stream."""

import math
import re
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect
from tests.live.rig import VIEWER_HAS_DRAWN, Desktop, Wearer, live, next_status, picture, status_when, until

import inion
from inion.formats.registry import write
from inion.virtual.synthetic import synthetic


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    with (
        closing(Desktop()) as desktop,
        closing(Wearer(desktop)) as wearer,
        live(folder, "--tcp", desktop.address) as client,
    ):
        client.folder, client.wearer = folder, wearer
        yield client


@pytest.fixture(scope="module")
def sixteen(tmp_path_factory):
    """A study with one recording, on an amplifier with sixteen channels."""
    folder, toy = tmp_path_factory.mktemp("sixteen"), ("-m", "tests.live.toy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        with live(folder, "--toy", "16x125", "--study", "day", "--protocol", "eyes", launcher=toy) as client:
            client.post("/api/study/participant", json={"id": "01", "notes": "Thick hair. " * 8})
            status_when(client, lambda status: not status["not_ready"])
            name = record_for(client, 0.3)
            client.post("/api/study/use", json={"recording": name, "used": True})
            yield client


@pytest.fixture
def view(server, page):
    server.wearer.silent = False
    page.goto(server.link)
    expect(page.locator("#state")).to_contain_text("Streaming")
    yield page
    server.post("/api/recording/stop")


def start(page):
    page.get_by_role("button", name="Start recording").click()
    expect(page.locator("#record")).to_contain_text("Stop recording")
    return page.text_content("#file")


def stop(page):
    page.get_by_role("button", name="Stop recording").click()
    expect(page.locator("#record")).to_contain_text("Start recording")


def record_for(server, seconds):
    name = server.post("/api/recording/start").json()["recording"]
    status_when(server, lambda status: status["recorder"]["elapsed_s"] >= seconds)
    server.post("/api/recording/stop")
    return name


def record_until_shown(server, page, seconds, under_s=math.inf):
    """Returns the name once the page has its verdict. The server is shared, so any other verdict is an earlier test's.

    A busy machine can stretch a recording. One that is not under `under_s` is made again.
    """

    def short_enough():
        name = record_for(server, seconds)
        return inion.read(server.folder / name).duration_s < under_s and name

    name = until(short_enough)
    expect(page.locator("#verdict")).to_contain_text(re.compile(rf"{re.escape(name)}\. (Quality|There is no report)"))
    return name


def ask(page, question):
    page.fill("#question", question)
    page.keyboard.press("Enter")


def is_in_view(page, selector):
    """Whole, and not under or scrolled out of anything else."""
    return page.eval_on_selector(
        selector,
        """(element) => [...element.getClientRects()].every(({left, right, top, bottom}) =>
            [top + 3, bottom - 3].every((y) => element.contains(document.elementFromPoint((left + right) / 2, y))))
            && element.getClientRects().length > 0""",
    )


def expect_in_view(page, *selectors):
    for selector in selectors:
        until(partial(is_in_view, page, selector))


def test_a_new_recording_leaves_no_word_of_the_last_one_on_the_page(server, view):
    start(view)
    view.keyboard.press("1")
    expect(view.locator("#markers li")).to_have_count(1)
    status_when(server, lambda status: status["recorder"]["elapsed_s"] >= 1.2)
    stop(view)
    expect(view.locator("#verdict")).to_contain_text("Quality")
    view.route("**/api/markers?*", lambda route: route.abort())
    start(view)
    assert [view.text_content(each) for each in ("#verdict", "#summary", "#markers", "#marker-count")] == [""] * 4


def test_an_answer_is_about_the_last_recording_by_name_or_says_that_it_is_not_ready(server, view):
    record_until_shown(server, view, 1.2)
    second = record_for(server, 3)
    expect(view.locator("#verdict")).to_contain_text(second)
    ask(view, "How good is the quality of this recording?")
    expect(view.locator("#answer")).to_contain_text(f"About {second}")
    assert server.post("/api/report").json()["recording"] == second

    third = record_until_shown(server, view, 0.3, under_s=0.9)
    expect(view.locator("#verdict")).to_contain_text(f"{third}. There is no report")
    ask(view, "How good is the quality of this recording?")
    expect(view.locator("#answer")).to_contain_text(f"Not ready. {third} has no report")
    assert server.get("/report").status_code == 404


@pytest.mark.parametrize("seconds", [3, 5])
def test_a_clean_short_recording_is_called_too_short(server, view, seconds):
    record_until_shown(server, view, seconds, under_s=seconds + 2)
    expect(view.locator("#summary")).to_contain_text("too short")
    expect(view.locator("#summary")).not_to_contain_text("is clean")


def test_a_marker_shows_its_time_in_the_file_beside_the_files_name_and_length(server, view):
    status_when(server, lambda status: status["stream"]["samples_received"] > 750)
    name = start(view)
    expect(view.locator("#elapsed")).to_have_text(re.compile(r"0:(0[1-9]|[1-5]\d)"))
    view.keyboard.press("4")
    expect(view.locator("#marked")).to_contain_text("Marked at")
    expect(view.locator("#markers li")).to_have_text([re.compile(r"[\d.]+ s 4")])
    shown_s = float(re.search(r"[\d.]+", view.text_content("#marked"))[0])
    stop(view)
    assert [marker.onset_s for marker in inion.read(server.folder / name).markers] == [pytest.approx(shown_s, abs=0.3)]


def test_typed_markers_and_keys_can_follow_each_other(server, view):
    name = start(view)
    view.click("#marker-text")
    view.keyboard.type("first\n2second text 3\n")
    expect(view.locator("#markers li")).to_have_count(3)
    stop(view)
    assert {marker.text for marker in inion.read(server.folder / name).markers} == {"first", "2", "second text 3"}


def test_a_digit_in_a_menu_is_no_marker(server, view):
    name = start(view)
    view.focus("#spacing")
    view.keyboard.press("5")
    expect(view.locator("#spacing")).to_have_value(re.compile("^5"))
    view.keyboard.press("Escape")
    view.keyboard.press("2")
    expect(view.locator("#markers li")).to_have_count(1)
    stop(view)
    assert [marker.text for marker in inion.read(server.folder / name).markers] == ["2"]


def test_with_no_samples_it_says_that_nothing_was_saved(server, view):
    record_until_shown(server, view, 0.3)
    server.wearer.silent = True
    expect(view.locator("#state")).to_contain_text("Stream stopped")
    name = start(view)
    view.keyboard.press("1")
    expect(view.locator("#marked")).to_contain_text(": 1")
    stop(view)
    expect(view.locator("#verdict")).to_have_text("No samples arrived, so nothing was saved.")
    expect(view.locator("#marked")).to_contain_text("NOT SAVED")
    expect(view.locator("#markers li")).to_have_count(0)
    assert not (server.folder / name).exists()


@pytest.mark.parametrize("between_ms", [0, 350])
def test_a_double_click_is_one_action(server, view, between_ms):
    requests = []
    view.on("request", lambda request: "recording/" in request.url and requests.append(request.url.split("/")[-1]))
    for label in ("Stop recording", "Start recording"):
        expect(view.locator("#record")).to_be_enabled()
        # Timed in the page, so that a loaded machine cannot stretch a double click into two clicks.
        twice = "(button, ms) => { setTimeout(() => button.click(), ms); button.click(); }"
        view.eval_on_selector("#record", twice, between_ms)
        expect(view.locator("#record")).to_contain_text(label)
    expect(view.locator("#record")).to_be_enabled()
    expect(view.locator("#refusal")).to_be_hidden()
    assert requests == ["start", "stop"]


def test_six_tabs_and_more_all_work(server, view):
    tabs = [view.context.new_page() for _ in range(6)]
    for tab in tabs:
        tab.goto(server.link)
        expect(tab.locator("#source")).to_contain_text("NeuraDock")
    name = start(tabs[-1])
    tabs[-1].keyboard.press("6")
    expect(view.locator("#marked")).to_contain_text(": 6")
    stop(view)
    assert [marker.text for marker in inion.read(server.folder / name).markers] == ["6"]


def test_a_tablet_has_the_state_stop_and_the_markers_in_view_whatever_its_own_clock_says(server, view):
    view.add_init_script("Date.now = () => 1e12")
    view.set_viewport_size({"width": 768, "height": 1024})
    view.reload()
    name = start(view)
    view.get_by_role("button", name="9", exact=True).click()
    expect(view.locator("#markers li")).to_have_count(1)
    keys = [f"#marker-keys :nth-child({key})" for key in range(1, 10)]
    expect_in_view(view, "#state", "#record", "#marker-text", "#markers li", *keys)
    assert view.locator(keys[0]).bounding_box()["height"] >= 44
    picture(view, "tablet")
    stop(view)
    assert [marker.text for marker in inion.read(server.folder / name).markers] == ["9"]


@pytest.mark.parametrize("size", [(768, 1024), (1024, 768), (1280, 720)])
def test_a_study_with_sixteen_channels_can_be_read_and_pressed(page, sixteen, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(sixteen.link)
    expect(page.locator("#head g.pass")).to_have_count(16)
    expect(page.locator("#recordings li")).to_have_count(1)
    picture(page, f"study-{size[0]}")
    expect_in_view(page, "#advice li", "#plan", "#again", "#present-note textarea", "#group")
    font_px = "(text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
    assert page.eval_on_selector("#head .name", font_px) >= 12
    heights = [button.bounding_box()["height"] for button in page.locator("#day button:visible").all()]
    assert len(heights) == 6 and (size[0] == 1280 or min(heights) >= 44)


def test_a_report_that_is_opened_from_the_page_draws_its_signal(server, view):
    record_until_shown(server, view, 5)
    with view.expect_popup() as opened:
        view.click("#open-report")
    refused = []
    opened.value.on("console", lambda message: message.type == "error" and refused.append(message.text))
    opened.value.reload()
    until(lambda: opened.value.evaluate(VIEWER_HAS_DRAWN))
    picture(opened.value, "viewer")
    assert not refused


def test_a_long_answer_leaves_the_verdict_in_view(server, view):
    record_until_shown(server, view, 1.2)
    view.route("**/api/ask", lambda route: route.fulfill(json={"answer": "A long answer. " * 300}))
    ask(view, "Tell me everything.")
    expect(view.locator("#answer")).to_contain_text("A long answer.")
    view.eval_on_selector("#replies", "(replies) => { replies.scrollTop = 200; }")
    expect_in_view(view, "#verdict", "#open-report", "#question")


def cause_advice(page, cause, words):
    """On a busy machine, a short fault can come and go between two statuses. Then it is caused again."""
    again_s = 0.0

    def is_shown():
        nonlocal again_s
        if time.monotonic() > again_s:
            cause()
            again_s = time.monotonic() + 15
        return words in page.text_content("#advice")

    until(is_shown)


def test_advice_outlasts_its_fault(server, view):
    expect(view.locator("#advice")).to_contain_text("All electrodes pass")
    # The page's clock now all but stands still, until the test moves it on.
    view.evaluate("() => { window.nowMs = performance.now(); performance.now = () => window.nowMs += 0.001; }")
    cause_advice(view, lambda: server.wearer.spoil(4), "O1: sudden step")
    expect(view.locator("#advice")).to_contain_text("A moment ago · O1: sudden step – tighten")
    expect(view.locator("#head .flagged")).to_have_count(0)
    view.evaluate("window.nowMs += 9000")
    next_status(view)
    assert "O1: sudden step" in view.text_content("#advice")
    view.evaluate("window.nowMs += 2000")
    expect(view.locator("#advice")).not_to_contain_text("O1: sudden step")


def test_a_radio_gap_blames_the_link_and_no_electrode(server, view):
    expect(view.locator("#advice")).to_contain_text("All electrodes pass")
    view.evaluate("""() => new MutationObserver(() => { window.crossed ||= !!document.querySelector(".flagged"); })
        .observe(document.querySelector("#head"), { attributes: true, subtree: true })""")
    lost = server.get("/api/status").json()["stream"]["lost_samples"]
    cause_advice(view, lambda: server.wearer.lose(25), "✕ The link: lost samples – keep the laptop close")
    picture(view, "gap")
    expect(view.locator("#advice")).to_contain_text("All electrodes pass")
    assert server.get("/api/status").json()["stream"]["lost_samples"] > lost and not view.evaluate("window.crossed")


def test_under_a_new_server_the_page_shows_the_new_source_and_keeps_old_markers_out(page, tmp_path, desktop):
    write(synthetic(100), tmp_path / "first.npz")
    with live(tmp_path, "--replay", "first.npz") as first:
        page.goto(first.link)
        expect(page.locator("#source")).to_contain_text("Synthetic signal. Replay of first.npz")
        expect(page.locator("#state")).to_contain_text("Streaming")
    expect(page.locator("#state")).to_contain_text("No server")
    page.keyboard.press("3")
    expect(page.locator("#marked")).to_contain_text("trying again")
    arguments = ("--tcp", desktop.address, "--record", "new.inion", "--port", first.base_url.port)
    with live(tmp_path, *arguments), closing(Wearer(desktop)):
        expect(page.locator("#no-token")).to_contain_text("open the link")
        expect(page.locator("#source")).to_have_text(f"NeuraDock at {desktop.address}")
        expect(page.locator("#marked")).to_contain_text("NOT SAVED (the server was away): 3")
        expect(page.locator("#state")).to_contain_text("Streaming")
    assert inion.read(tmp_path / "new.inion").markers == ()
