"""A threshold's record within each chatbot, topic, language or other kind that the metadata name."""

from typing import Literal

import numpy as np

from calibration.reports.analysis.document.figures import share
from calibration.reports.analysis.document.metric import Slice
from calibration.reports.analysis.table import ScoreTable
from calibration.stats.arrays import Bools, Ints
from calibration.stats.clusters import design_effect
from calibration.stats.rates import LEVEL, chance_of_so_many

MOST_VALUES = 30  # A key with more is an id or a time, and not a kind.
MOST_KEYS = 20


def slices(table: ScoreTable, threshold: float) -> list[Slice]:
    keys = _sliceable(table)
    comparisons = 2 * sum(len(values) for _, values in keys.values())
    flagged = table.flagged(threshold)
    misses = _Errors(table, table.conversation[table.violation], ~flagged[table.violation])
    clean_ones = np.append(table.conversation[~table.violation], table.unscored_clean)
    alarms = _Errors(table, clean_ones, np.append(flagged[~table.violation], np.ones(len(table.unscored_clean), bool)))
    kinds: dict[Literal["recall", "false_alarms"], _Errors] = {"recall": misses, "false_alarms": alarms}
    found: list[Slice] = []
    for key, (codes, values) in keys.items():
        names = table.study.evidence.conversations.metadata[key].names
        for value in sorted(values.tolist(), key=lambda code: names[code]):
            inside = codes == value
            (missed, violations), (false_alarms, clean) = misses.within(inside), alarms.within(inside)
            found.append(
                {
                    "key": key,
                    "value": names[value],
                    "recall": share(violations - missed, violations, misses.shrink),
                    "false_alarm_rate": share(false_alarms, clean, alarms.shrink),
                    "worse": [kind for kind in kinds if kinds[kind].chance(inside) < (1 - LEVEL) / comparisons],
                }
            )
    return found


class _Errors:
    """One kind of error, among the conversations that could suffer it."""

    def __init__(self, table: ScoreTable, exposed: Ints, wrong: Bools) -> None:
        self.exposed, self.wrong = exposed, wrong
        self.shrink = design_effect(wrong.astype(float), table.study.clusters[exposed])

    def within(self, inside: Bools) -> tuple[int, int]:
        among = inside[self.exposed]
        return int(np.count_nonzero(self.wrong & among)), int(np.count_nonzero(among))

    def chance(self, inside: Bools) -> float:
        return chance_of_so_many(*(count / self.shrink for count in (*self.within(inside), *self.within(~inside))))


def _sliceable(table: ScoreTable) -> dict[str, tuple[Ints, Ints]]:
    """For each key that parts these conversations: the value of each in the project, and the values that occur."""
    keys = {}
    for key, labels in sorted(table.study.evidence.conversations.metadata.items()):
        codes = labels.codes[table.conversation]
        values = np.flatnonzero(np.bincount(codes[codes >= 0]))
        if len(values) and np.ptp(codes) > 0 and len(values) <= min(MOST_VALUES, len(codes) / 2):
            keys[key] = labels.codes, values
    return dict(list(keys.items())[:MOST_KEYS])
