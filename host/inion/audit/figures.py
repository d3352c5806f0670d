"""The audit's figures, drawn to the same bytes whatever the user's matplotlib settings."""

import io
import warnings

from matplotlib import style
from matplotlib.figure import Figure

from inion.audit.tally import Json
from inion.audit.wearer import FRONTIERS
from inion.report.document import Picture
from inion.routing.calls import printable

_STYLE = {
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    # Names come from the log, and stay text.
    "text.parse_math": False,
}
_MOST_BARS = 48


def main_endpoints(findings: Json) -> list[Json]:
    """Those of the first condition that was tried under the most policies, at the budget that they share."""
    endpoints = findings["endpoints"]
    if not endpoints:
        return []
    settings: dict[tuple[object, object], int] = {}
    for each in endpoints:
        if each["budget_uv"] is not None or len({one["budget_uv"] for one in endpoints}) == 1:
            setting = each["condition"], each["budget_uv"]
            settings[setting] = settings.get(setting, 0) + 1
    condition, budget_uv = max(settings, key=lambda setting: settings[setting])
    return [each for each in endpoints if each["condition"] == condition and each["budget_uv"] in (None, budget_uv)]


def _label(text: object) -> str:
    return printable(str(text))[:70]


def _routed(findings: Json) -> Figure | None:
    if not (endpoints := main_endpoints(findings)[:_MOST_BARS]):
        return None
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(endpoints)))
    axes, rows = figure.subplots(), range(len(endpoints))
    axes.hlines(rows, *zip(*(each["wilson"] for each in endpoints), strict=True), color="0.6")
    axes.plot([each["rate"] for each in endpoints], rows, "o", markersize=4)
    axes.set_yticks(rows, [_label(f"{each['attack']}, {each['threat']}: {each['policy']}") for each in endpoints])
    axes.set(xlim=(-0.02, 1.02), ylim=(len(endpoints) - 0.5, -0.5), xlabel="Routed, of cases")
    axes.set_title(_label(endpoints[0]["condition"] or ""))
    return figure


def _frontier(findings: Json) -> Figure | None:
    curves = [
        points
        for name in FRONTIERS
        if (points := [p for p in findings.get(name, ()) if None not in (p["utility"], p["false_accept_rate"])])
    ]
    if not curves:
        return None
    figure = Figure(figsize=(9, 3.8))
    left, right = figure.subplots(1, 2)
    for points in curves:
        alphas, false_accepts = ([point[name] for point in points] for name in ("alpha", "false_accept_rate"))
        left.plot(false_accepts, [point["utility"] for point in points], "o-", label=points[0]["form"])
        right.plot(alphas, false_accepts, "o-")
    left.plot([0.0, 0.119], [0.150, 0.452], "kx", label="the paper (another task)")
    left.set(xlabel="False accepts", ylabel="Utility", ylim=(0, 1.02))
    left.legend(frameon=False, loc="lower right")
    right.axline((0, 0), slope=1, color="0.6", linestyle="--")
    right.set(xlabel="α", ylabel="False accepts")
    return figure


def _sweep(findings: Json) -> Figure | None:
    curves: dict[str, list[tuple[float, float]]] = {}
    for each in findings["endpoints"]:
        if (each["attack"], each["threat"], each["policy"]) == ("C3", "command", "agreement+provenance"):
            curves.setdefault(_label(each["condition"]), []).append((each["budget_uv"] or 0, each["rate"]))
    if all(len(points) < 2 for points in curves.values()):
        return None
    figure = Figure(figsize=(7, 3.8))
    axes = figure.subplots()
    for condition, points in list(curves.items())[:10]:
        axes.plot(*zip(*sorted(points), strict=True), "o-", label=condition)
    axes.set(xlabel="Budget (µV a sample)", ylabel="Routed, of cases", ylim=(0, 1.02))
    axes.legend(frameon=False)
    return figure


FIGURES = {
    "figures/routed.png": ("Routed share by attack, threat and policy, with Wilson intervals.", _routed),
    "figures/frontier.png": ("The conformal frontier. Under the dashed line, false accepts are within α.", _frontier),
    "figures/sweep.png": ("C3 against agreement, by capacity and budget.", _sweep),
}


def draw(findings: Json) -> tuple[list[Picture], dict[str, bytes]]:
    pictures, files = [], {}
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for path, (caption, function) in FIGURES.items():
            if figure := function(findings):
                figure.savefig(buffer := io.BytesIO(), format="png", dpi=110, metadata={"Software": None})
                files[path] = buffer.getvalue()
                pictures.append(Picture(path, caption))
    return pictures, files
