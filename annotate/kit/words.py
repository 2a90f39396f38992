"""Numbers, names and lists in sentences. Every share that a person reads is rounded by `percent`."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from os.path import commonprefix


def percent(share: float, rounding: Callable[[float], int] = round, beside: float | None = None) -> str:
    """Whole, but to a tenth under 10% and over 99%. Only none is 0%, and only all is 100%.

    `beside` is a limit that the sentence compares it with, which rounding must not reach or cross.
    """
    share = round(share, 12)
    steps = 1000 if abs(share) < 0.1 or 0.99 < share < 1 else 100
    shown = rounding(round(share * steps, 9)) / steps
    if beside is not None and share != beside and (shown - beside) * (share - beside) <= 0:
        return f"just {'over' if share > beside else 'under'} {setting(beside)}"
    if shown in (0, 1) and 0 < share < 1:
        return "over 99.9%" if shown else "under 0.1%"
    return setting(shown).replace("-", "−")


def at_least(share: float) -> str:
    return percent(share, math.floor)


def at_most(share: float) -> str:
    return percent(share, math.ceil)


def percent_range(interval: Sequence[float]) -> str:
    """Each end is a bound, so it is rounded outwards."""
    return f"{at_least(interval[0])} to {at_most(interval[1])}"


def points(difference: float, rounding: Callable[[float], int] = round) -> str:
    """Between two shares, with its sign."""
    shown = percent(difference, rounding).removesuffix("%").replace("under ", "<").replace("over ", ">")
    return shown if shown[0] in "0−" and shown[:2] != "0." else f"+{shown}"


def share_of(count: int, of: int) -> str:
    return percent(count / of) if of else "–"


def setting(share: float) -> str:
    """A share that a person wrote, so it is never rounded."""
    return f"{share * 100:.6g}%"


def hours(minutes: float) -> str:
    return counted(round(minutes), "minute") if minutes < 90 else f"{round(minutes / 60, 1):,g} hours"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """As "a, b and c". Of more than `most` items, the last place goes to "7 more"."""
    shown = list(items)
    if most and len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def abridged(names: Sequence[str], longest: int) -> list[str]:
    """For a plot, where a name cannot wrap. Each keeps its start and what sets it apart, and no two read alike."""

    def shorten(name: str) -> str:
        others = (other for other in names if other != name)
        shared = max((len(commonprefix([name, other])) for other in others), default=0)  # noqa: RUF071
        head = longest // 3
        rest = longest - head - 1
        if shared < head or shared >= len(name) - rest:
            return f"{name[:head]}…{name[-rest:]}"
        start = max(head, shared - rest // 3)
        return f"{name[:head]}…{name[start : start + rest - 1]}…"

    short = [name if len(name) <= longest else shorten(name) for name in names]
    alike = Counter(short)
    return [f"{each} ({place})" if alike[each] > 1 else each for place, each in enumerate(short, 1)]
