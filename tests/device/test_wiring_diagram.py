"""People solder from the manual's diagram and table, so both are held to the default board file."""

import re
from pathlib import Path
from xml.etree import ElementTree

from inion.link.board import read_board
from inion.link.firmware import DEFAULT_BOARD

DOCS = Path(__file__).parents[2] / "docs"
BOARD = read_board(DEFAULT_BOARD)
PINS = {name: pin for name, pin in BOARD if name.endswith("_PIN") and pin is not None}
# The data sheet's name for the other end of each wire.
CHIP_PINS = {
    "SCK_PIN": "SCLK",
    "MOSI_PIN": "DIN",
    "MISO_PIN": "DOUT",
    "CS_PIN": "CS",
    "DRDY_PIN": "DRDY",
    "RESET_PIN": "RESET",
}


def test_the_diagram_draws_each_wire_of_the_board_file_and_no_other():
    groups = ElementTree.parse(DOCS / "tutorials" / "first-board-wiring.svg").findall("{*}g")
    labels = {group.get("id"): [text.text for text in group.findall("{*}text")] for group in groups}

    assert {name for name in labels if name.endswith("_PIN")} == set(PINS)
    for name, pin in PINS.items():
        assert labels[name][0] == f"GPIO {pin}" and name in labels[name]
    for name, chip_pin in CHIP_PINS.items():
        assert labels[name][-1] == chip_pin

    inputs = [texts for name, texts in labels.items() if name.startswith("input-")]
    assert inputs == [[f"IN{number}P", channel] for channel, number in BOARD.CHANNELS]
    assert labels["REFERENCE"] == [BOARD.REFERENCE, "reference"]
    assert f"{BOARD.BATTERY_DIVIDER_PERCENT} % of the" in labels["BATTERY_PIN"]
    assert {"PWDN", "CLKSEL"} <= set(labels["digital-supply"]) and "START" in labels["ground"]


def test_the_wiring_table_has_the_same_wires():
    rows = re.findall(r"^\| GPIO (\d+) \| (.*?) \| `(\w+)` \|$", (DOCS / "headset.md").read_text("utf-8"), re.MULTILINE)
    assert {name: int(pin) for pin, _, name in rows} == PINS
    assert {name: goes_to for _, goes_to, name in rows if name in CHIP_PINS} == CHIP_PINS
