"""Numbers and lists in sentences."""

from collections.abc import Callable, Iterable


def percent(share: float, rounding: Callable[[float], int] = round, decimals: int = 0) -> str:
    """With at least that many decimals, and more near 0% and 100%, so that few is not rounded to none."""
    edge = min(abs(share), abs(1 - share))
    needed = 0 if edge == 0 or edge >= 0.095 or (share > 0.5 and edge >= 0.01) else 1 if edge >= 0.001 else 3
    decimals = max(decimals, needed)
    return f"{rounding(round(share * 10 ** (decimals + 2), 6)) / 10**decimals:g}%".replace("-", "−")


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[str], most: int | None = None) -> str:
    """As "a, b and c". Of more than `most` items, the last place goes to "7 more"."""
    shown = list(items)
    if most and len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
