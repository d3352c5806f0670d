"""The longest runs among evenly spaced seconds or windows, for answers that say where something happened."""

from itertools import groupby
from typing import TypedDict

_LISTED = 3


class Stretch(TypedDict):
    trial: int | None
    start_sec: float
    end_sec: float


def longest_stretches(places: list[tuple[int | None, float]], step_s: float, length_s: float) -> list[Stretch]:
    """`places` holds the trial and the start of each second or window."""
    found = []
    for _, group in groupby(enumerate(places), lambda item: (item[1][0], round(item[1][1] / step_s) - item[0])):
        run = [place for _, place in group]
        found.append(Stretch(trial=run[0][0], start_sec=run[0][1], end_sec=run[-1][1] + length_s))
    return sorted(found, key=lambda stretch: stretch["start_sec"] - stretch["end_sec"])[:_LISTED]


def stretches_in_words(stretches: list[Stretch]) -> str:
    return ", ".join(
        f"{each['start_sec']:g} to {each['end_sec']:g} s" + (f" of trial {each['trial']}" if each["trial"] else "")
        for each in stretches
    )
