"""SVG shapes, with their text escaped, and pictures whose labels never overlap."""

import math
from collections.abc import Iterable
from html import escape
from typing import NamedTuple

LINE = 15  # The height of a label.
ASCENT = 11.5
GAP = 6  # Between labels on one line.
ANCHORS = {"start": 0, "middle": 0.5, "end": 1}


class Markup(str):
    """Text that is already SVG. Any other text is escaped on its way in."""

    def __html__(self) -> str:
        return self


class Area(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Area") -> bool:
        across = self.left < other.right + GAP and other.left < self.right + GAP
        return across and self.top < other.bottom and other.top < self.bottom


class Label(Markup):
    area: Area


def element(name: str, *children: str, css: str = "", **attributes: str | float) -> Markup:
    written = "".join([f' {key.replace("_", "-")}="{_plain(value)}"' for key, value in attributes.items()])
    written += f' class="{escape(css)}"' if css else ""
    inside = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def picture(width: float, height: float, description: str, shapes: Iterable[str], css: str = "") -> Markup:
    """It leaves out a label that would touch an earlier one, and grows to hold those that pass its edge."""
    kept: list[str] = []
    taken: list[Area] = []
    for shape in shapes:
        if isinstance(shape, Label):
            if any(shape.area.meets(area) for area in taken):
                continue
            taken.append(shape.area)
        kept.append(shape)
    lefts, tops, rights, bottoms = zip(Area(0, 0, width, height), *taken, strict=True)
    view = (min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))
    return element(
        "svg",
        *kept,
        css=f"plot {css}".strip(),
        viewBox=" ".join(map(_plain, view)),
        width=view[2],
        height=view[3],
        role="img",
        aria_label=description,
    )


def width_of(words: str, css: str = "") -> float:
    """No less than the words take in the stylesheet's 12 pixels, in the widest of the usual fonts."""

    def of(letter: str) -> float:
        if letter in " .,:;'ijlftrI()-":
            return 5
        return 13 if letter in "mwMW%@…—" or letter > "\u036f" else 10 if letter.isupper() else 7.7

    return sum(map(of, words)) * (1.14 if "strong" in css else 1)


def text(x: float, y: float, words: str, anchor: str = "middle", css: str = "") -> Label:
    label, width = Label(element("text", words, css=css, x=x, y=y, text_anchor=anchor)), width_of(words, css)
    left = x - width * ANCHORS[anchor]
    label.area = Area(left, y - ASCENT, left + width, y - ASCENT + LINE)
    return label


def upright_text(x: float, y: float, words: str, anchor: str = "middle") -> Label:
    label = Label(element("text", words, transform=f"translate({x:.1f} {y:.1f}) rotate(-90)", text_anchor=anchor))
    bottom = y + width_of(words) * ANCHORS[anchor]
    label.area = Area(x - ASCENT, bottom - width_of(words), x - ASCENT + LINE - GAP, bottom)
    return label


def line(x1: float, y1: float, x2: float, y2: float, css: str) -> Markup:
    return element("line", css=css, x1=x1, y1=y1, x2=x2, y2=y2)


def box(x: float, y: float, width: float, height: float, css: str, hint: str = "") -> Markup:
    return element("rect", *_hint(hint), css=css, x=x, y=y, width=width, height=height)


def dot(x: float, y: float, css: str, hint: str = "", radius: float = 4) -> Markup:
    return element("circle", *_hint(hint), css=css, cx=x, cy=y, r=radius)


def round_values(low: float, high: float) -> list[float]:
    """Two to five values for an axis, such as 0.2, 0.4 and 0.6."""
    rough = high / 4 - low / 4
    if rough < 1e-300:
        return [low]
    unit = 10.0 ** math.floor(math.log10(rough))
    step = unit * next(each for each in (1, 2, 2.5, 5, 10) if unit * each >= rough)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _hint(words: str) -> list[Markup]:
    return [element("title", words)] if words else []


def _plain(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
