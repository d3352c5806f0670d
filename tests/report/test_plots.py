"""The two ways to draw a plot. Places are read back from the pixels, against the frame that the picture itself has."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inion.figures.files import plot_bytes
from inion.figures.plot import Area, Axis, Cells, Line, Panel, Plot, Rules, Stripes, one_panel
from inion.figures.scales import limits, ticks
from inion.figures.to_matplotlib import to_figure
from matplotlib import colormaps
from PIL import Image

from inion.figures import style

RED = "#FF0000"


def pixels_of(plot, drawer="pillow"):
    png = plot_bytes(plot, "png") if drawer == "pillow" else to_figure(plot)._repr_png_()
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


def red_shares(panel, drawer):
    """Where each red pixel lies, as shares of the two axes. The longest dark column and row are the frame."""
    pixels = pixels_of(one_panel(panel, 3), drawer)
    dark = pixels.max(axis=-1) < 130
    left, bottom = dark.sum(axis=0).argmax(), dark.sum(axis=1).argmax()
    top, right = np.flatnonzero(dark[:, left]).min(), np.flatnonzero(dark[bottom]).max()
    rows, columns = np.nonzero((pixels[..., 0] > 200) & (pixels[..., 1:].max(axis=-1) < 130))
    return (columns - left) / (right - left), (bottom - rows) / (bottom - top)


@pytest.fixture(params=["pillow", "matplotlib"])
def drawer(request):
    return request.param


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        (Line([12, 17], [-3, 3], RED), (0.2, 0.7, 0.2, 0.8)),
        (Line([12, 17], [0.5, 0.9], RED, y_is_share=True), (0.2, 0.7, 0.5, 0.9)),
        (Area([11, 14], [-4, -4], [0, 1], RED), (0.1, 0.4, 0.1, 0.6)),
        (Stripes([(13, 15)], RED), (0.3, 0.5, 0, 1)),
        (Rules(RED, 1.5, y=[2.5]), (0, 1, 0.75, 0.75)),
        # The red cell is the second of three in the upper row.
        (Cells(style.rgb([RED, "#FFFFFF"])[[[1, 0, 1], [1, 1, 1]]], [11, 12, 16, 19], 4, -2), (0.2, 0.6, 0.6, 0.9)),
    ],
)
def test_a_mark_lies_where_its_values_say(mark, expected, drawer):
    across, up = red_shares(Panel(Axis(10, 20), Axis(-5, 5), marks=[mark]), drawer)
    assert (across.min(), across.max(), up.min(), up.max()) == pytest.approx(expected, abs=0.01)


def test_a_logarithmic_axis_spaces_decades_evenly(drawer):
    point = Line(1, 10, RED, marker="o")
    across, up = red_shares(Panel(Axis(0, 4), Axis(0.1, 10_000, logarithmic=True), marks=[point]), drawer)
    assert (across.mean(), up.mean()) == pytest.approx((0.25, 0.4), abs=0.005)


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_a_missing_value_leaves_a_blank_and_never_a_line_across(missing, drawer):
    x, y = np.arange(11.0), np.where(np.arange(11) == 5, missing, 1.0)
    for mark in (Line(x, y, RED), Area(x, y - 0.5, y, RED)):
        across, _ = red_shares(Panel(Axis(0, 10), Axis(0, 2), marks=[mark]), drawer)
        assert np.histogram(across, [0, 0.39, 0.41, 0.59, 0.61, 1])[0][[0, 2, 4]].astype(bool).tolist() == [1, 0, 1]


def test_each_tick_stands_at_its_value():
    # The rules are at the values that the ticks should name.
    rules = Rules(RED, 0.5, x=np.arange(1, 10), y=[-4, -2, 0, 2, 4])
    pixels = pixels_of(one_panel(Panel(Axis(0.5, 9.5), Axis(-5, 5), marks=[rules]), 2))
    dark, reddish = pixels.max(axis=-1) < 130, pixels[..., 0] - pixels[..., 1] > 90
    left, bottom = dark.sum(axis=0).argmax(), dark.sum(axis=1).argmax()
    for tick_marks, lines in ((dark[bottom + 3], reddish[bottom - 3]), (dark[:bottom, left - 3], reddish[:, left + 3])):
        distances = np.abs(np.flatnonzero(tick_marks)[:, None] - np.flatnonzero(lines))
        assert distances.min(axis=0).max() <= 1 and distances.min(axis=1).max() <= 1


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e15, 1e15) | st.sampled_from([np.nan, np.inf, 0.0]), max_size=4), st.booleans())
def test_any_values_get_limits_that_hold_them_and_ticks_that_say_where_they_are(values, logarithmic):
    values = [value for value in values if not 0 < abs(value) < 1e-100]
    axis = Axis(logarithmic=logarithmic)
    low, high = limits(one_panel(Panel(y=axis, marks=[Line(range(len(values)), values)]), 2), axis)
    assert all(low < value < high for value in values if np.isfinite(value) and (value > 0 or not logarithmic))
    found = ticks(axis, (low, high), 8)
    assert 2 <= len(found) <= 10 and len({name for _, name in found}) == len(found)
    for place, name in found:
        assert float(name.replace("−", "-")) == pytest.approx(place, abs=1e-3 * (high - low))
        assert low - 1e-6 * (high - low) <= place <= high + 1e-6 * (high - low)


def test_panels_with_one_axis_share_its_limits():
    shared = Axis()
    panels = [Panel(y=shared, marks=[Line([0, 1], values)]) for values in ([0, 1], [5, 20])]
    assert [axes.get_ylim() for axes in to_figure(Plot([panels], [2])).axes] == [(-1, 21)] * 2


def test_the_ramp_is_viridis():
    shares = np.linspace(0, 1, 50)
    assert np.abs(style.colour_ramp(shares) - 255 * colormaps["viridis"](shares)[:, :3]).max() < 18
    assert style.colour_ramp([np.nan]).tolist() == [[255, 255, 255]]


def test_many_long_names_make_the_picture_taller_and_none_is_cut_off():
    names = [style.as_label(f"${number}$ 脑电 <b> " + "W" * 30) for number in range(30)]
    lines = [Line([0, 29], [0, at], label=name, **style.line_style(at)) for at, name in enumerate(names)]
    panel = Panel(Axis(-1, 30, ticks=list(enumerate(names))), y_label="W" * 40, title="W" * 90, marks=lines)
    pixels = pixels_of(one_panel(panel, 2))
    assert len(pixels) > 1000
    assert all((edge == 255).all() for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))
    ElementTree.fromstring(plot_bytes(one_panel(panel, 2), "svg"))


def test_a_report_with_png_figures_loads_neither_matplotlib_nor_scipy(tmp_path):
    code = "import sys, inion, numpy\n"
    code += "x = numpy.random.default_rng(0).normal(0, 8, (3, 9000))\n"
    code += "inion.analyze(inion.Recording(x, ('O1', 'Oz', 'O2'), 250.0), 'alpha', out=sys.argv[1])\n"
    code += "print(*{'matplotlib', 'scipy'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "r"], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""
    assert len(list((tmp_path / "r/figures").glob("*.png"))) == 6
