import pytest

from inion.figures.style import draw
from inion.figures.waves import DrawnWave, waves_figure
from inion.results.description import Chart


@pytest.mark.parametrize("name", ["left", "invalid − valid, left", "(invalid − valid)/right − (invalid − valid)/left"])
def test_a_legend_names_each_wave_in_full_and_stays_inside_its_figure(name):
    waves = [DrawnWave(f"{name} {number}", number, {"O1": [0, number]}, None) for number in range(6)]
    figure = draw(Chart("waves", "", lambda: waves_figure([0, 1], waves, ["O1"], "µV")))
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.get_texts()] == [wave.label for wave in waves]
    assert legend.get_window_extent().width <= figure.bbox.width
