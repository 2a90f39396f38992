"""SVG shapes, with their text escaped."""

import math
from collections.abc import Iterable
from html import escape


class Markup(str):
    """Text that is already SVG. Any other text is escaped on its way in."""

    def __html__(self) -> str:
        return self


def element(name: str, *children: str, css: str = "", **attributes: str | float) -> Markup:
    named = {key.replace("_", "-"): value for key, value in attributes.items()} | ({"class": css} if css else {})
    written = "".join(f' {key}="{escape(_plain(value))}"' for key, value in named.items())
    inside = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def picture(width: float, height: float, description: str, shapes: Iterable[str], css: str = "") -> Markup:
    return element(
        "svg",
        *shapes,
        css=f"plot {css}".strip(),
        viewBox=f"0 0 {width:g} {height:g}",
        width=width,
        height=height,
        role="img",
        aria_label=description,
    )


def text(x: float, y: float, words: str, anchor: str = "middle", css: str = "") -> Markup:
    return element("text", words, css=css, x=x, y=y, text_anchor=anchor)


def upright_text(x: float, y: float, words: str, anchor: str = "middle") -> Markup:
    return element("text", words, transform=f"translate({x:.1f} {y:.1f}) rotate(-90)", text_anchor=anchor)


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
    return value if isinstance(value, str) else f"{round(value, 1):g}"
