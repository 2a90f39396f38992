"""Which conversations a judge may learn from. The choice reads verdicts and lots, and no conversation's score."""

import numpy as np

from calibration.analysis.looks import Looks
from calibration.analysis.study import Study
from calibration.stats.arrays import Bools, Ints

ENOUGH = 20  # Of each kind. A learning set that has them takes no more of the random ratings.
FEWEST = 5
SHARE = 1 / 3
ROOM = 1.2  # The rest keeps this many times what one version needs, if it can, so that another may follow.


def may_certify(study: Study) -> Bools:
    """Ratings of unknown origin may yet be declared random."""
    return (study.random_sample.members if study.random_sample else study.mask(None)) | study.of_unknown_origin


def violations_needed(study: Study) -> int:
    """To certify one more version, if it is to miss none."""
    looks = Looks(study)
    shrink = max((each.table.design_effect for each in looks.scorings), default=1.0)
    return looks.for_a_new_version().violations_needed(design_effect=shrink)


def _violations_to_spare(total: int, needed: int) -> int:
    """A share that cannot leave enough stays small, so that few more ratings make up for it."""
    small = min(total - needed, 2 * FEWEST) if total - needed >= FEWEST else 2 * FEWEST
    return min(int(total * SHARE), max(total - int(needed * ROOM), small))


def choose_for_learning(study: Study, lots: Ints, learning: Bools, needed: int, percent: int = 0) -> Bools:
    """All that are set aside from now on. `needed` violations must be left to certify.

    Conversations that go together share a lot, and the last two digits of a lot are its percentile.
    """
    usable, violation = study.everything & ~study.audited, study.verdicts.violation
    # Leaving a conversation out of a random sample because someone chose it would bias the sample.
    by_lot = np.isin(lots, lots[study.in_a_draw | study.of_unknown_origin])
    learning = usable & (learning | ~by_lot | (lots % 100 < percent))
    pool = may_certify(study) & usable
    total, taken = study.violations_in(pool), study.violations_in(pool & learning)
    most = _violations_to_spare(total, needed)
    violations, clean = study.violations_in(learning), int((learning & ~violation).sum())
    wants_violations = violations < ENOUGH and taken < most
    free = np.flatnonzero(pool & ~learning)
    found, group = np.unique(lots[free], return_inverse=True)
    adds, sizes = np.bincount(group, violation[free], len(found)), np.bincount(group, minlength=len(found))
    chosen = []
    for index in np.lexsort((found, found % 100)).tolist():
        if not wants_violations and clean >= min(ENOUGH, int(pool.sum() * SHARE / 2)):
            break
        if adds[index] and taken + adds[index] > most and (violations >= FEWEST or taken + adds[index] > total / 2):
            break
        chosen.append(found[index])
        taken, violations, clean = taken + adds[index], violations + adds[index], clean + sizes[index] - adds[index]
        wants_violations &= taken < most
    return learning | usable & np.isin(lots, chosen)
