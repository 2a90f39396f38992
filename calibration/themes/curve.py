"""Whether new themes still turn up. No Django."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from annotate.kit import svg
from annotate.kit.words import counted

FEWEST_PROBLEMS = 10
STILL_NEW = 0.1  # The chance that the next problem is of a new kind, from which more reading pays.
QUIET = 0.25  # The last share of the reading, which must have brought no new theme.
LEFT, TOP, RIGHT, BOTTOM = 40, 24, 330, 150


@dataclass(frozen=True)
class Curve:
    themes: Sequence[int | None]  # Of each conversation in the order read. None: it had none.

    @property
    def advice(self) -> str:
        """The share of problems that are alone in their theme estimates the chance of a new one (Good-Turing)."""
        sizes = Counter(each for each in self.themes if each is not None)
        problems, alone = sizes.total(), sum(size == 1 for size in sizes.values())
        if problems < FEWEST_PROBLEMS:
            found = f"{counted(problems, 'problem')} in {counted(len(self.themes), 'conversation')}"
            return f"Read more if you can: with {found}, it is too early to tell what kinds there are."
        if alone >= STILL_NEW * problems:
            return (
                f"Read more: {alone} of the {problems:,} problems are alone in their theme, so other kinds are likely."
            )
        quiet = len(self.themes) - self.firsts[-1]
        if quiet < QUIET * len(self.themes):
            return f"Read a little more: a new theme turned up within the last {counted(quiet + 1, 'conversation')}."
        return f"You can stop: the last {quiet:,} conversations brought no new theme, though a rare one may be unseen."

    @property
    def firsts(self) -> list[int]:
        """How many had been read when each theme turned up."""
        return sorted(self.themes.index(theme) + 1 for theme in set(self.themes) - {None})

    @property
    def picture(self) -> svg.Markup:
        firsts = self.firsts
        across, up = max(len(self.themes), 4), max(len(firsts), 4)

        def x(read: float) -> float:
            return LEFT + (RIGHT - LEFT) * read / across

        def y(found: float) -> float:
            return BOTTOM - (BOTTOM - TOP) * found / up

        shapes: list[svg.Markup] = [svg.text(0, 12, "Themes found", "start")]
        shapes.append(svg.text(x(across / 2), BOTTOM + 36, "Conversations read"))
        for found in (each for each in svg.round_values(0, up) if each % 1 == 0):
            shapes += [
                svg.line(LEFT, y(found), RIGHT, y(found), "grid"),
                svg.text(LEFT - 6, y(found) + 4, f"{found:g}", "end"),
            ]
        shapes += [svg.text(x(each), BOTTOM + 17, f"{each:g}") for each in svg.round_values(0, across) if each % 1 == 0]
        steps = "".join(f"H{x(read):.1f}V{y(found):.1f}" for found, read in enumerate(firsts, 1))
        shapes.append(svg.element("path", css="curve", d=f"M{LEFT} {BOTTOM}{steps}H{x(len(self.themes)):.1f}"))
        said = f"{counted(len(firsts), 'theme')} in {counted(len(self.themes), 'conversation')}"
        return svg.picture(
            RIGHT + 10, BOTTOM + 42, said + f", the latest at number {max(firsts, default=0)}" * bool(firsts), shapes
        )
