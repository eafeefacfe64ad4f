"""The look that the charts share, and their way into a page."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from csopt._base.wording import printable

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
INK, GREY = "#1f2933", "#87929d"

_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "csopt",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebee",
    "legend.frameon": False,
    "legend.fontsize": 9,
}


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    svg: bytes = b""
    """Empty when there is nothing to draw; the caption then says why."""

    @classmethod
    def of(cls, figure: Figure, name: str, title: str, caption: str) -> "Chart":
        stream = io.BytesIO()
        figure.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
        return cls(name, title, caption, stream.getvalue())

    @property
    def source(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"


@contextmanager
def house_style() -> Iterator[None]:
    """Draw the same way whatever the user's own matplotlib settings are."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # Text stays text in the SVG, so the browser finds the glyphs that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|.* not support .* natively")
        yield


def canvas(x_label: str, y_label: str = "", *, left: float = 0.18) -> tuple[Figure, Axes]:
    # Fixed margins, since a layout engine would draw every chart twice.
    figure = Figure(figsize=(5.0, 3.5))
    axes = figure.add_axes((left, 0.14, 0.97 - left, 0.72))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.locator_params(nbins=5)
    return figure, axes


def legend(axes: Axes) -> None:
    """Above the plot, where it hides no data."""
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.08, 1.0), ncols=3, columnspacing=1.2, handlelength=1.4
    )


def log_scale(axes: Axes, which: str, low: float, high: float) -> None:
    """A log axis with plain numbers on it."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 6 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def short(label: Any, limit: int = 16) -> str:
    text = " ".join(printable(label).split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
