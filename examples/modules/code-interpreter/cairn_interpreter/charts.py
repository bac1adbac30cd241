"""Describes a matplotlib figure as the SDKs' `chart`."""

import math
import re
from typing import Any

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

Chart = dict[str, Any]


def describe(figure: Figure) -> Chart:
    title = figure.get_suptitle() or None
    try:
        charts = [of_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    except Exception:  # A figure can hold anything, and its picture must still arrive.
        return {"type": "unknown", "title": title, "elements": []}
    if len(charts) == 1:
        return charts[0] | {"title": charts[0]["title"] or title}
    return {"type": "superchart", "title": title, "elements": charts}


def of_axes(axes: Axes) -> Chart:
    chart: Chart = {"type": "unknown", "title": axes.get_title() or None, "elements": []}
    wedges = [patch for patch in axes.patches if isinstance(patch, Wedge)]
    bars = [container for container in axes.containers if isinstance(container, BarContainer)]
    dots = [(c.get_label(), c.get_offsets()) for c in axes.collections if isinstance(c, PathCollection)]
    # The others are rules across the axes, whose points are not data.
    lines = [(line.get_label(), line.get_xydata()) for line in axes.lines if line.get_transform() == axes.transData]
    if wedges:
        slices = [{"label": w.get_label(), "angle": float(w.theta2 - w.theta1), "radius": float(w.r)} for w in wedges]
        return chart | {"type": "pie", "elements": slices}
    if axes.name != "rectilinear":
        return chart
    if bars:
        elements = [bar for i, group in enumerate(bars) for bar in of_bars(axes, group, i)]
        return chart | labels(axes) | {"type": "bar", "elements": elements}
    if dots or lines:
        return chart | labels(axes) | {"type": "scatter" if dots else "line"} | of_points(axes, dots or lines)
    return chart


def labels(axes: Axes) -> Chart:
    described: Chart = {}
    for name, label in ("x", axes.get_xlabel()), ("y", axes.get_ylabel()):
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
        described |= {f"{name}_label": label or None, f"{name}_unit": unit[1] if unit else None}
    return described


def of_bars(axes: Axes, group: Any, index: int) -> list[Chart]:
    upright = group.orientation == "vertical"
    axis = axes.xaxis if upright else axes.yaxis
    ticks = list(zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True))
    named = type(axis.get_major_locator()).__name__ in ("StrCategoryLocator", "FixedLocator")

    def label(bar: Any) -> str:
        middle = bar.get_center()[0 if upright else 1]
        if named and ticks:
            return min(ticks, key=lambda tick: abs(tick[0] - middle))[1].get_text()
        return coordinate(middle, scale(axis)) if scale(axis) == "datetime" else f"{middle:g}"

    name = series_name(group.get_label(), index)
    return [
        {"label": label(bar), "group": name, "value": coordinate(value)}
        for bar, value in zip(group, group.datavalues, strict=True)
    ]


def of_points(axes: Axes, series: list[tuple[Any, Any]]) -> Chart:
    chart: Chart = {}
    for name, axis in ("x", axes.xaxis), ("y", axes.yaxis):
        chart[f"{name}_scale"] = scale(axis)
        chart[f"{name}_ticks"] = [coordinate(tick, scale(axis)) for tick in axis.get_majorticklocs()]
        chart[f"{name}_tick_labels"] = [label.get_text() for label in axis.get_majorticklabels()]
    chart["elements"] = [
        {
            "label": series_name(label, i),
            "points": [(coordinate(x, chart["x_scale"]), coordinate(y, chart["y_scale"])) for x, y in points.tolist()],
        }
        for i, (label, points) in enumerate(series)
    ]
    return chart


def series_name(label: str | None, index: int) -> str:
    return label if label and not label.startswith("_") else f"Series {index}"


def scale(axis: Any) -> str:
    if isinstance(axis.get_major_locator(), dates.DateLocator):
        return "datetime"
    if type(axis.get_major_locator()).__name__ == "StrCategoryLocator":
        return "categorical"
    return str(axis.get_scale())


def coordinate(value: float | None, scale: str = "linear") -> Any:
    if value is None or not math.isfinite(value):
        return None  # JSON has no NaN.
    if scale == "datetime":
        return dates.num2date(value).isoformat()  # type: ignore[no-untyped-call]
    return float(value)
