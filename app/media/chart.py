"""Counts over time as an SVG chart: a panel for each place and label, `in` up and `out` down."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from models.tracking import Row

WIDTH, MARGIN, PANEL, BAR_HEIGHT = 800, 48, 170, 56
IN, OUT, MISSING = "#1f77b4", "#e8772e", "#d9d9d9"
# Past this many, neighbouring bars are joined, so months of rows take no more memory than a day's.
MOST_BARS = 160


@dataclass
class _Bar:
    start: float
    end: float
    ins: int = 0
    outs: int = 0
    missed: float = 0

    def absorb(self, later: "_Bar") -> None:
        self.end, self.missed = later.end, self.missed + later.missed
        self.ins, self.outs = self.ins + later.ins, self.outs + later.outs


class Chart:
    """Takes the rows of a `Tally` with the same `every` and `origin`, in their order."""

    def __init__(self, every: float, origin: float = 0) -> None:
        self._every, self._origin = every, origin
        self._panels = defaultdict[tuple[str, str], list[_Bar]](list)

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            missed = row.end - row.start if row.ins is None else 0
            bars = self._panels[row.place, row.label]
            self._extend(bars, _Bar(row.start, row.end, row.ins or 0, row.outs or 0, missed))
            if len(bars) > MOST_BARS:
                self._every *= 2
                for panel in self._panels.values():
                    narrow, panel[:] = panel.copy(), []
                    for bar in narrow:
                        self._extend(panel, bar)

    def svg(self, stamp: Callable[[float], object]) -> bytes:
        """Return the file, with times as `stamp` writes them."""
        size = {"width": str(WIDTH), "height": str(PANEL * len(self._panels))}
        font = {"font-family": "sans-serif", "font-size": "12"}
        root = Element("svg", size | font, xmlns="http://www.w3.org/2000/svg")
        _add(root, "rect", width="100%", height="100%", fill="white")
        for i, ((place, label), bars) in enumerate(self._panels.items()):
            panel = _add(root, "g", transform=f"translate({MARGIN} {PANEL * i + 32 + BAR_HEIGHT})")
            _draw(panel, f"{place}, {label}", bars, stamp)
        return bytes(tostring(root, "utf-8"))

    def _extend(self, bars: list[_Bar], bar: _Bar) -> None:
        def slot(each: _Bar) -> float:
            return ((each.start + each.end) / 2 - self._origin) // self._every

        if bars and slot(bars[-1]) == slot(bar):
            bars[-1].absorb(bar)
        else:
            bars.append(bar)


def _draw(panel: Element, title: str, bars: list[_Bar], stamp: Callable[[float], object]) -> None:
    """The panel's origin is the start of its time axis."""
    start, end, width = bars[0].start, bars[-1].end, WIDTH - 2 * MARGIN
    most = max(1, *(max(bar.ins, bar.outs) for bar in bars))
    across, up = width / (end - start), BAR_HEIGHT / most
    for bar in bars:
        x, span = (bar.start - start) * across, (bar.end - bar.start) * across
        for y, height, share, fill in (
            (-BAR_HEIGHT, 2 * BAR_HEIGHT, bar.missed / (bar.end - bar.start), MISSING),
            (-bar.ins * up, bar.ins * up, 0.9, IN),
            (0, bar.outs * up, 0.9, OUT),
        ):
            if height and share:
                _add(panel, "rect", x=x, y=y, width=share * span, height=height, fill=fill)
    _add(panel, "line", x2=width, stroke="black")

    heading = _add(panel, "text", title, y=-BAR_HEIGHT - 12, font_size=14)
    _add(heading, "tspan", f"in {sum(bar.ins for bar in bars)}", dx=16, fill=IN)
    _add(heading, "tspan", f"out {sum(bar.outs for bar in bars)}", dx=16, fill=OUT)
    if any(bar.missed for bar in bars):
        _add(heading, "tspan", "grey: no pictures", dx=16, fill="grey")
    for y, count in (-BAR_HEIGHT, most), (0, 0), (BAR_HEIGHT, most):
        _add(panel, "text", str(count), x=-8, y=y + 4, text_anchor="end")
    for bar, anchor in (bars[0], "start"), (bars[len(bars) // 2], "middle"):
        x = (bar.start - start) * across
        if anchor == "start" or width / 3 < x < 2 * width / 3:
            _add(panel, "text", str(stamp(bar.start)), x=x, y=BAR_HEIGHT + 18, text_anchor=anchor)
    _add(panel, "text", str(stamp(end)), x=width, y=BAR_HEIGHT + 18, text_anchor="end")


def _add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:g}")
    return element
