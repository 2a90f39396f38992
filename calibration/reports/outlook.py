"""Whether a version of a judge that is made now could be certified, in figures and in words."""

import time
from dataclasses import dataclass

import numpy as np

from annotate.kit.words import counted
from annotate.refusals import Refusal
from calibration.analysis.splitting import may_certify
from calibration.reports.learning_set import LearningSet
from calibration.reports.models import Origin
from calibration.reports.origins import origin_now
from calibration.reports.sealing import can_still_seal

_STATE = "you can instead state on the Metrics page that it is independent, once it has scores."


@dataclass(frozen=True)
class Outlook:
    learning: int  # The conversations to learn from, with those that `set_aside` would add.
    learning_violations: int
    violations: int  # Those that could certify it.
    needed: int
    seen: int  # Violations of the rest that were in view when it, or a version behind it, was edited by hand.
    is_random: bool
    way_out: str  # What else would bring enough of those back.

    @property
    def can_certify(self) -> bool:
        return self.is_random and self.violations >= self.needed

    def __str__(self) -> str:
        return self.about("A version made now")

    def about(self, subject: str) -> str:
        if self.can_certify:
            have = counted(self.violations, "violation")
            return f"{subject} can be certified on {have} that it has not seen. A certificate needs {self.needed:,}."
        said = f"{subject} cannot be certified yet. It takes {self.needed:,} violations drawn at random"
        if not self.is_random:
            return f"{said}, and no ratings are known to be. Draw a random sample, or say how yours were drawn."
        said += f" that it has not seen, and there {'is' if self.violations == 1 else 'are'} {self.violations:,}."
        if self.seen:
            said += f" Another {self.seen:,} do not count, since their scores were in view before an edit by hand."
        return f"{said} Rate at random until {self.needed - self.violations:,} more are found. {self.way_out}".rstrip()


def outlook(found: LearningSet, parent: str | None, *, by_hand: bool) -> Outlook:
    """For a child of that recipe. With none: for a metric that is revised outside calibrater. It changes nothing."""
    study, history, learning = found.study, found.gathered.history, found.topped_up()
    drawn = study.random_sample.members if study.random_sample else study.mask(None)
    rest = (drawn if drawn.any() else may_certify(study)) & ~found.aside & ~found.with_repeats(learning)
    will_seal = learning.any() and can_still_seal(found.project)

    def unseen(origin: Origin) -> int:
        if will_seal:
            origin = Origin(edited_outside=origin.edited_outside if history.shown else 0)
        return study.violations_in(rest & ~np.isin(found.pks, list(history.seen_by(origin))))

    key, now, in_all = study.criterion.id, time.time(), study.violations_in(rest)
    if parent is None:
        violations, otherwise = unseen(Origin(edited_outside=now if now > history.scored_since(key) else 0)), in_all
        way_out = f"If nobody read them, {_STATE}"
    else:
        violations = unseen(origin_now(history, key, parent, by_hand=by_hand))
        otherwise = unseen(origin_now(history, key, parent, by_hand=False))
        way_out = f"Or use Improve, which never reads them. If nobody read them, {_STATE}"
        if otherwise < found.needed:
            otherwise, way_out = in_all, f"Or improve a version from before that edit. If nobody read them, {_STATE}"
    counts = int(learning.sum()), study.violations_in(learning), violations, found.needed, in_all - violations
    return Outlook(*counts, bool(drawn.any()), way_out if otherwise >= found.needed else "")


def for_outside_work(found: LearningSet) -> str:
    """What `set_aside` came to."""
    if not len(found):
        raise Refusal(f"Too few conversations have a verdict on {found.criterion.id} to set any aside. Rate more.")
    size = f"{counted(len(found), 'conversation')}, with {counted(found.violations, 'violation')}"
    return f"The learning set of {found.criterion.id} has {size}. {outlook(found, None, by_hand=True)}"
