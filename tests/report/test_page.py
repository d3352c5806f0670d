"""Reports and a study's front page in headless Chromium."""

import base64
import json
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import signal
from tests.live.conftest import browser, page  # noqa: F401
from tests.signals import headset, steady_uv, tone

import inion
from inion.formats.registry import write
from inion.recording.model import Marker, Recording

# ruff: noqa: F811
HOSTILE = "</script><img src=x onerror=alert(1)>"


def session(seed=0):
    data_uv = steady_uv(40, seed)
    data_uv[4, 6000:6250] += tone(20, 50)
    data_uv[:, 8000:8100] = np.nan
    return headset(data_uv, markers=(Marker(0, "open", 20), Marker(20, "closed", 20), Marker(25, HOSTILE)))


def test_a_reader_goes_from_a_rejection_to_its_signal_marks_it_and_gets_another_result(page, tmp_path):
    write(session(), tmp_path / "S01.npz")
    before = inion.analyze(tmp_path / "S01.npz", "alpha", crop="2-40", out=tmp_path / "r")
    requests = []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto((tmp_path / "r/report.html").as_uri())
    expect(page.get_by_text("This page holds no samples")).to_be_visible()

    page.get_by_role("row").filter(has_text="mains noise on O1").get_by_role("link").click()
    expect(page.locator("canvas.signal")).to_be_in_viewport()
    expect(page.locator("output")).to_contain_text(
        re.compile(r"18.00 to 28.00 s. Raw.*O1: mains power.* \d+ µV², limit")
    )
    page.get_by_label("O1", exact=True).check()
    page.get_by_role("button", name="Zoom out").click()
    page.get_by_label("Drag over the signal").check()
    box = page.locator("canvas.signal").bounding_box()
    page.mouse.move(box["x"] + 53, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 52 + 0.099 * (box["width"] - 52), box["y"] + 60)
    page.mouse.up()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save edits").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)

    assert "crop" not in (tmp_path / "S01.edits.toml").read_text("utf-8")
    after = inion.analyze(tmp_path / "S01.npz", "alpha", crop="2-40")
    assert (before.posterior.left_out, before.quality.rejected_segment_indices) == ([], [22, 30])
    assert (after.posterior.left_out, after.quality.rejected_segment_indices) == (["O1"], [13, 14, 30])
    assert set(requests) <= {"file", "data"}


@pytest.mark.parametrize("embed_signal", [False, True])
def test_the_viewer_has_the_samples_and_filters_them_as_scipy_does(page, tmp_path, embed_signal):
    recording = session()
    recording.data_uv[0] += 40_000
    inion.analyze(recording, out=tmp_path, embed_signal=embed_signal)
    assert (tmp_path / "signal.js").exists() != embed_signal
    page.goto((tmp_path / "report.html").as_uri())
    script = """async () => {
        const viewer = viewers.get("signal");
        const row = (await viewer.samples.read(4000, 9000)).rows[0];
        const raw = [...row];
        bandPass(row, viewer.data.sections);
        return [raw, [...row]];
    }"""
    raw_uv, filtered_uv = np.array(page.evaluate(script))
    np.testing.assert_allclose(raw_uv, recording.data_uv[0, 4000:9000], atol=0.13)
    expected_uv = signal.sosfiltfilt(signal.butter(4, (1, 45), "band", fs=250, output="sos"), raw_uv[:4000])
    np.testing.assert_allclose(filtered_uv[1000:3000], expected_uv[1000:3000], atol=0.05)
    assert page.locator("img:not([src^='data:'])").count() == 0


def test_the_signal_can_be_left_out(tmp_path):
    inion.analyze(session(), out=tmp_path, signal=False)
    text = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in text and "holds the EEG" not in text and not (tmp_path / "figures/traces.png").exists()


def test_ten_minutes_of_many_channels_stay_under_3_mb_and_keep_the_rejected_stretches(tmp_path):
    data_uv = np.tile(4 * steady_uv(60, channels=32), 10)
    seconds = list(range(11, 600, 37))
    for second in seconds:
        data_uv[3, second * 250 : second * 250 + 250] = 0
    inion.analyze(Recording(data_uv, tuple(f"E{at}" for at in range(32)), 250.0), out=tmp_path)
    text = (tmp_path / "signal.js").read_text("utf-8")
    chunks = json.loads(text.partition("=")[2].rstrip(";\n"))["signal"]["chunks"]
    assert len(text) + (tmp_path / "report.html").stat().st_size < 3_000_000 and len(chunks) < 300
    assert all(len(zlib.decompress(base64.b64decode(chunks[str(second // 2)]))) == 32 * 500 * 4 for second in seconds)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(2):
        write(
            session(seed), folder / f"in/sub-{seed}_a long name, with #signs & a % that has no break_in_it_at_all.npz"
        )
    inion.analyze(folder / "in", "conditions", out=folder / "out")
    return folder / "out"


def test_the_front_page_leads_to_each_report_and_both_fit_a_telephone(page, study):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((study / "index.html").as_uri())
    for title in ("Study", "Conditions: sub-", "Study"):
        expect(page.get_by_role("heading", level=1)).to_contain_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        # Figures are drawn at 130 dots an inch, with text of 10 points.
        assert page.locator("img").first.evaluate("image => 10 / 72 * 130 * image.width / image.naturalWidth") >= 9
        page.get_by_role("link").first.click()


def test_in_print_headings_stay_with_their_rows(page, study):
    page.goto(next(study.rglob("report.html")).as_uri())
    page.emulate_media(media="print")
    breaks = page.eval_on_selector_all("h2, thead", "all => all.map(each => getComputedStyle(each).breakAfter)")
    assert set(breaks) == {"avoid"}
    expect(page.locator(".viewer")).to_be_hidden()


def save_edits(page, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save edits").click()
    download.value.save_as(folder / download.value.suggested_filename)


def test_a_report_that_is_mailed_holds_no_samples_and_takes_no_other_reports(page, tmp_path):
    for seed, name in enumerate("ab"):
        inion.analyze(session(seed), out=tmp_path / name)
    text = (tmp_path / "a/report.html").read_text("utf-8")
    assert json.loads(re.search(r'application/json">(.*?)</script>', text)[1])["samples"] is None
    assert base64.b64encode((tmp_path / "a/figures/traces.png").read_bytes()).decode() not in text
    (tmp_path / "b/signal.js").replace(tmp_path / "a/signal.js")
    page.goto((tmp_path / "a/report.html").as_uri())
    expect(page.locator("output")).to_contain_text("The samples are not in this page")


def test_a_rejected_second_and_a_bad_span_can_be_kept_and_a_reload_loses_no_edit(page, tmp_path):
    recording = session()
    write(replace(recording, markers=(*recording.markers, Marker(10, "BAD_cough", 3))), tmp_path / "S01.npz")
    (tmp_path / "S01.edits.toml").write_text('band = "alpha=7-12"', "utf-8")
    flags = {"reject": "36-37", "bad": "CP5", "band": "beta=14-28"}
    before = inion.analyze(tmp_path / "S01.npz", "alpha", **flags, out=tmp_path / "r")
    page.goto((tmp_path / "r/report.html").as_uri())
    rejections, offers = page.get_by_role("row"), page.locator(".keeping button")
    rejections.filter(has_text="mains noise on O1").get_by_role("link").click()
    page.get_by_role("button", name="Keep 24.00 to 25.00 s after all").click()
    page.get_by_role("link", name="10", exact=True).click()
    page.get_by_role("button", name="Keep only the second from 10 s").click()
    # Nothing can keep a gap, and a flag overrules the file.
    for second in ("32", "36"):
        page.get_by_role("link", name=second, exact=True).click()
        expect(page.locator("output")).to_contain_text(f"Rejected from {second} s")
        expect(offers).to_have_count(0)
    expect(page.get_by_label("CP5", exact=True)).to_have_count(0)

    page.reload()
    expect(page.locator(".spans button")).to_have_count(2)
    save_edits(page, tmp_path)
    after = inion.analyze(tmp_path / "S01.npz", "alpha")
    assert before.quality.rejected_segment_indices == [10, 11, 12, 24, 32, 36]
    assert after.quality.rejected_segment_indices == [11, 12, 32]
    assert (after.recording.edits.band, after.recording.edits.bad) == ([("alpha", (7, 12))], [])


def test_a_rejected_epoch_is_listed_and_shown_and_can_be_kept(page, tmp_path):
    data_uv = steady_uv(50)
    data_uv[5, 2550:2650] += 400 * np.hanning(100)
    write(headset(data_uv, markers=tuple(Marker(at, "flash") for at in range(1, 49))), tmp_path / "S01.npz")
    before = inion.analyze(tmp_path / "S01.npz", "erp", out=tmp_path / "r")
    page.goto((tmp_path / "r/report.html").as_uri())
    row = page.get_by_role("row").filter(has_text=re.compile(r"10.00.*Oz: a swing of \d+ µV"))
    row.get_by_role("link").click()
    expect(page.locator("output")).to_contain_text("the epoch of flash: too large a swing")
    # The swing leaves its row, and is drawn smaller where it would otherwise be cut off flat.
    expect(page.locator("output")).to_contain_text("drawn that many times smaller")
    page.get_by_role("button", name="after all").click()
    save_edits(page, tmp_path)
    after = inion.analyze(tmp_path / "S01.npz", "erp")
    assert [
        (each.valid, kept.valid) for each, kept in zip(before.trials, after.trials, strict=True) if each.onset_s == 10
    ] == [(False, True)]


def test_an_unusable_recordings_report_opens_and_shows_why(page, tmp_path):
    inion.analyze(headset(steady_uv(20) + tone(40, 30, 20)), "alpha", out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".banner")).to_contain_text("Grade: unusable")
    expect(page.get_by_text("Nothing could be measured")).to_be_visible()
    expect(page.get_by_text(re.compile("Bad channels, left out.*muscle activity"))).to_be_visible()
    expect(page.locator("output")).to_contain_text("Raw, less each channel's offset")


def test_a_report_with_many_markers_prints_on_few_pages(page, tmp_path):
    markers = tuple(Marker(at / 40, "ab"[at % 2]) for at in range(1200))
    inion.analyze(headset(steady_uv(30), markers=markers), "psd", out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6
