"""Whether a version of a judge that is made now could be certified, in figures and in words."""

from dataclasses import dataclass

import numpy as np

from annotate.kit.words import counted
from calibration.analysis.splitting import may_certify
from calibration.reports.history import History
from calibration.reports.learning_set import LearningSet
from calibration.reports.models import Origin
from calibration.reports.origins import origin_now
from calibration.reports.sealing import can_still_seal


@dataclass(frozen=True)
class Outlook:
    learning: int  # The conversations to learn from, with those that `set_aside` would add,
    learning_violations: int
    violations: int  # and the violations that could certify it.
    needed: int
    seen: int  # Violations of the rest that were in view when it, or a version behind it, was edited by hand.
    by_job: int  # The violations that could certify what Improve makes from the same parent.
    is_random: bool

    @property
    def can_certify(self) -> bool:
        return self.is_random and self.violations >= self.needed

    def __str__(self) -> str:
        have = counted(self.violations, "violation")
        if self.can_certify:
            return f"A version made now can be certified on {have} that it has not seen. It takes {self.needed:,}."
        said = [f"A version made now cannot be certified yet: it takes {self.needed:,} violations drawn at random"]
        if not self.is_random:
            return f"{said[0]}, and no ratings are known to be drawn so. Draw a sample, or say how yours were drawn."
        said[0] += f" that it has not seen, and there {'is' if self.violations == 1 else 'are'} {self.violations:,}."
        if self.seen:
            said.append(f"Another {self.seen:,} could be read beside scores before the judge was edited by hand.")
        if self.by_job >= self.needed:
            return " ".join([*said, "Improve has not read them, so its version can be certified."])
        return " ".join([*said, f"Rate at random until {self.needed - self.violations:,} more are found."])


def outlook(found: LearningSet, parent: str | None, *, by_hand: bool) -> Outlook:
    """For a child of that recipe. With none: for a judge that is revised outside calibrater. It changes nothing."""
    study, history, learning = found.study, History(found.project), found.topped_up()
    random = study.random_sample and study.random_sample.members.any()
    rest = (
        (study.random_sample.members if random else may_certify(study)) & ~found.aside & ~found.with_repeats(learning)
    )
    will_seal = bool((learning & ~found.members).any()) and can_still_seal(found.project)

    def unseen(origin: Origin) -> int:
        if will_seal:
            origin.edited_here = 0
            origin.edited_outside = origin.edited_outside if history.shown else 0
        return study.violations_in(rest & ~np.isin(found.pks, list(history.seen_by(origin))))

    if parent is None:
        violations = unseen(Origin(edited_outside=np.inf if history.scored_since(study.criterion.id) < np.inf else 0))
        by_job = 0
    else:
        violations = unseen(origin_now(history, study.criterion.id, parent, by_hand=by_hand))
        by_job = unseen(origin_now(history, study.criterion.id, parent, by_hand=False))
    counts = int(learning.sum()), study.violations_in(learning), violations, found.needed
    return Outlook(*counts, study.violations_in(rest) - violations, by_job, bool(random))
