"""The report's plots, as SVG images inside data URIs."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "atomlink",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(
        color=[
            "#0b62a4",
            "#d9822b",
            "#5a9a55",
            "#9467bd",
            "#8a8a8a",
            "#c44e52",
            "#17a2a2",
            "#8c564b",
            "#e377c2",
            "#b5b520",
            "#222222",
            "#7fb1de",
        ]
    ),
    "font.size": 9,
    "legend.frameon": False,
}


def jaccard_histogram(tenths: Mapping[str, Sequence[int]]) -> str:
    def draw(axes: Axes) -> None:
        for offset, (label, pairs) in zip((0.03, 0.07), tenths.items(), strict=True):
            axes.bar(np.arange(10) / 10 + offset, np.array(pairs) / max(sum(pairs), 1), 0.04, label=label)

    return _image(draw, "Jaccard index", "Share of the pairs")


def learning_curves(history: Sequence[Mapping[str, Any]]) -> str:
    # Rows within an epoch hold the recent loss, which would zigzag against the epochs' means.
    epochs = [row for row in history if row["epoch"] % 1 == 0 or row is history[-1]]

    def draw(axes: Axes) -> None:
        for key in ("loss", "validation_f1", "validation_average_precision", "validation_retrieval"):
            if points := [(row["epoch"], row[key]) for row in epochs if key in row]:
                axes.plot(*zip(*points, strict=True), marker="o", markersize=3, label=key.replace("_", " "))
        axes.set(xlim=(0, None), ylim=(0, None))

    return _image(draw, "Epoch", "")


def curves(by_scorer: Mapping[str, Mapping[str, Any]], kind: str, x: str, y: str) -> str:
    def draw(axes: Axes) -> None:
        if kind == "calibration":
            axes.plot([0, 1], [0, 1], color="#cccccc", linestyle=":")
        for scorer, own in by_scorer.items():
            is_rule = len(own[kind]) <= 2  # Its points are all there is: no line joins them.
            style = (
                {"marker": "o", "linestyle": "none"}
                if is_rule
                else {"linewidth": 2.2 if scorer == "model" else 1}
            )
            axes.plot(*zip(*own[kind], strict=True), markersize=4, label=scorer.replace("_", " "), **style)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))

    return _image(draw, x, y)


def _image(draw: Callable[[Axes], None], x: str, y: str) -> str:
    with matplotlib.rc_context(_STYLE):
        figure, image = Figure((5, 3.8), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        draw(axes)
        axes.set(xlabel=x, ylabel=y)
        figure.legend(loc="outside upper center", ncols=3)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
