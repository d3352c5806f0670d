"""Protocols of trials in Chromium, shown to a virtual wearer."""

import json
import wave

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from tests.live.operating import agree_to_flashing, choose
from tests.live.rig import live, open_participant_window, patient, picture, status_when, until

import inion

OZ = 5
SHORT = "lead_in_s = 0.3\ngap_s = 0.4\njitter_s = 0.1\n"


def trial(**fields):
    return "[[trials]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())


def serve(folder, protocol, noise=1.0):
    (folder / "p.toml").write_text(protocol)
    return live(folder, "--wearer", "yes", "--study", "day", "--protocol", "p.toml", launcher=patient(noise))


def sit_down(page, client, **keywords):
    page.goto(client.link)
    expect(page.locator("#state")).to_contain_text("Streaming")
    choose(page, "01")
    return open_participant_window(page, **keywords)


def start(page):
    page.get_by_role("button", name="Start protocol").click()


def finish(page, folder):
    expect(page.locator("#verdict")).to_contain_text("Saved")
    return inion.read(next((folder / "day").glob("*.inion")))


def trials_of(recording):
    return [marker for marker in recording.markers if marker.columns.get("kind") == "trial"]


def test_text_images_and_sounds_are_shown_and_a_key_is_stored_with_its_trial(page, tmp_path):
    Image.new("RGB", (40, 30), "red").save(tmp_path / "face.png")
    with wave.open(str(tmp_path / "click.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    protocol = f'order = "fixed"\nkeys = ["x"]\n{SHORT}' + trial(
        name="word", text="<b>go</b>", duration_s=1, key="Left"
    )
    protocol += trial(name="face", image="face.png", duration_s=1, key="space")
    protocol += trial(name="click", sound="click.wav", duration_s=0.1) + trial(name="beep", tone_hz=440, duration_s=0.1)
    # Each key is pressed from within the page, 12 frames after its stimulus has been drawn.
    press = """(keys) => new MutationObserver(async ([{ target }]) => {
        if (!target.matches(".on")) return;
        (window.seen ??= []).push(target.tagName === "IMG" ? target.naturalWidth : target.textContent);
        let timeStamp;
        for (let count = 0; count < 13; count++) timeStamp = await new Promise(requestAnimationFrame);
        const event = new KeyboardEvent("keydown", { key: keys.shift() });
        dispatchEvent(Object.defineProperty(event, "timeStamp", { value: timeStamp }));
    }).observe(document.querySelector("#stimuli"), { subtree: true, attributeFilter: ["class"] })"""
    with serve(tmp_path, protocol) as client:
        window = sit_down(page, client)
        window.click("#cross", force=True)
        window.keyboard.press("7")
        window.evaluate(press, ["ArrowLeft", "X"])
        expect(page.locator("#not-ready")).to_be_hidden()
        start(page)
        recording = finish(page, tmp_path)
        assert window.evaluate("window.seen") == ["<b>go</b>", 40]
    assert [(m.text, m.columns.get("response"), m.columns["correct"]) for m in recording.markers] == [
        ("word", "left", "1"),
        ("face", "x", "0"),
        ("click", None, "1"),
        ("beep", None, "1"),
    ]
    assert [float(m.columns["response_time"]) for m in recording.markers[:2]] == pytest.approx([0.2, 0.2], abs=0.01)
    assert [m.duration_s for m in recording.markers] == pytest.approx([1, 1, 0.1, 0.1], abs=0.001)
    assert any("4 of 4 trials at 60 frames a second" in note for note in recording.notes)


def test_reversal_waits_for_the_warning_stops_at_any_key_and_evokes_its_p100_on_time(page, tmp_path):
    protocol = SHORT + trial(name="reversal", shape="checkerboard", count=14, duration_s=0.2)
    with serve(tmp_path, protocol, noise=0) as client:
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Streaming")
        choose(page, "01")
        assert "window is not open" in client.post("/api/recording/start").json()["error"]
        window = open_participant_window(page)
        start(page)
        expect(page.locator("#refusal")).to_contain_text("warning about flashing")
        agree_to_flashing(page, client)
        expect(page.locator("#not-ready")).to_be_hidden()
        start(page)
        expect(window.locator(".checkerboard")).to_be_visible()
        window.keyboard.press("3")
        expect(window.locator(".checkerboard")).to_be_hidden()
        expect(page.locator("#cue-text")).to_contain_text("Paused. A key was pressed")
        page.get_by_role("button", name="Resume").click()
        expect(window.locator(".checkerboard")).to_be_visible()
        picture(window, "reversal")
        # After a click on Resume, it is the operator's window that has the keyboard.
        until(lambda: page.keyboard.press("Escape") or "Paused" in page.text_content("#cue-text"))
        expect(window.locator(".checkerboard")).to_be_hidden()
        page.get_by_role("button", name="Resume").click()
        recording = finish(page, tmp_path)
        expect(page.locator("#agreed")).not_to_be_checked()
    assert {marker.text for marker in recording.markers} == {"BAD_pause", "reversal"} and len(
        trials_of(recording)
    ) == 14
    starts = [round(marker.onset_s * 250) for marker in trials_of(recording)]
    average_uv = np.mean([recording.data_uv[OZ, at : at + 100] for at in starts], axis=0)
    assert average_uv.argmax() / 250 == pytest.approx(0.1, abs=0.01) and average_uv.max() > 2


def test_a_stalled_frame_and_a_hidden_window_mark_their_trials(page, tmp_path):
    protocol = SHORT + trial(name="a", shape="circle", count=4, duration_s=0.3)
    spoil = """() => { let count = 0; new MutationObserver(([{ target }]) => {
        if (!target.matches(".on")) return;
        if (++count === 2) stallFrames(1);
        if (count === 3) requestAnimationFrame(() => requestAnimationFrame(() => hide(true)));
    }).observe(document.querySelector("#stimuli"), { subtree: true, attributeFilter: ["class"] });
    window.hide = (value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }; }"""
    with serve(tmp_path, protocol) as client:
        window = sit_down(page, client)
        window.evaluate(spoil)
        start(page)
        expect(page.locator("#cue-progress")).to_contain_text("3 of 4 trials · 2 bad")
        expect(page.locator("#not-ready")).to_contain_text("hidden")
        assert client.post("/api/protocol/pause", json={"on": False}).status_code == 409
        window.evaluate("hide(false)")
        expect(page.locator("#not-ready")).to_be_hidden()
        page.get_by_role("button", name="Resume").click()
        recording = finish(page, tmp_path)
    reasons = [marker.columns.get("bad") for marker in trials_of(recording)]
    assert reasons == [
        None,
        "dropped frame",
        "hidden window",
        None,
    ]


def test_a_real_stall_of_the_browser_is_seen_by_the_script(page, tmp_path):
    stall = """async () => {
        const inion = await (await import("./inion.js")).connect(), periodMs = 1000 / inion.rateHz;
        const spin = (ms) => { for (const endMs = performance.now() + ms; performance.now() < endMs;); };
        const shown = await inion.show(8, (at) => at === 3 && spin(6 * periodMs));
        return [shown.late, inion.whyBad(shown)];
    }"""
    with live(tmp_path, "--wearer", "yes") as client:
        page.goto(f"{client.base_url}/participant.html")
        late, why = page.evaluate(stall)
    assert {3, 4} & set(late) and why == "dropped frame"


def test_flicker_takes_a_frequency_that_the_screen_can_show_and_the_wearer_follows_it(page, tmp_path):
    protocol = f'workflow = "ssvep"\n{SHORT}' + trial(shape="square", flicker_hz=[14.4, 12], duration_s=3)
    protocol += trial(name="fast", shape="square", flicker_hz=15, duration_s=3)
    with serve(tmp_path, protocol, noise=0) as client:
        # The reports of its frames take longer than the wearer's headset lags, so that must wait for them.
        sit_down(page, client).evaluate("""() => { const send = fetch; window.fetch = async (address, request) => {
            if (`${address}`.endsWith("/seen")) await new Promise((resume) => setTimeout(resume, 900));
            return send(address, request);
        }; }""")
        agree_to_flashing(page, client)
        status_when(client, lambda status: not status["not_ready"])
        start(page)
        recording = finish(page, tmp_path)
    strongest_hz = {}
    for marker in recording.markers:
        signal_uv = recording.crop(marker.onset_s + 0.5, marker.onset_s + 2.5).data_uv[OZ]
        strongest_hz[marker.text] = (2 + np.abs(np.fft.rfft(signal_uv))[2:].argmax()) / 2
        assert min(np.ptp(part) for part in np.split(signal_uv[:500], 10)) > 0.5
    assert strongest_hz == {"12Hz": 12, "fast 15Hz": 15}


def test_with_no_page_the_wearer_closes_their_eyes_for_a_block_that_asks_for_it(tmp_path):
    block = '[[blocks]]\nname = "{}"\nduration_s = 4\neyes_closed = {}\n'.format
    protocol = "lead_in_s = 0\nsettle_s = 1\n" + block("open", "false") + block("closed", "true")
    with serve(tmp_path, protocol) as client:
        client.post("/api/study/participant", json={"id": "01"})
        status_when(client, lambda status: not status["not_ready"])
        client.post("/api/recording/start")
        name = status_when(client, lambda status: status["recorder"]["finished"])["recorder"]["finished"]
    recording = inion.read(tmp_path / "day" / name)
    blocks = [recording.crop(marker.onset_s, marker.onset_s + 4).data_uv for marker in recording.markers]
    open_uv2, closed_uv2 = ((np.abs(np.fft.rfft(each, 1000)[:, 32:52]) ** 2).sum() for each in blocks)
    assert closed_uv2 > 2 * open_uv2 and recording.synthetic


def test_when_the_server_goes_nothing_flashes_on_and_no_cue_or_countdown_stays(page, tmp_path):
    with serve(tmp_path, SHORT + trial(shape="codes", duration_s=100)) as client:
        window = sit_down(page, client)
        agree_to_flashing(page, client)
        status_when(client, lambda status: not status["not_ready"])
        start(page)
        expect(window.locator(".codes div")).to_have_count(20)
        window.locator(".codes .lit").first.wait_for(state="attached")
        picture(window, "codes")
        expect(page.locator("#cue-progress")).to_contain_text("left")
        client.process.kill()
    expect(window.locator("#cue-text")).to_have_text("Please wait.")
    expect(window.locator(".codes")).to_be_hidden()
    expect(page.locator("#cue")).to_be_hidden()
