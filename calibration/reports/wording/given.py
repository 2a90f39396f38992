"""A judge's own verdicts, beside the raters'. They describe the rated conversations, and certify nothing."""

from dataclasses import dataclass

from annotate.kit.words import counted, percent_range
from calibration.reports.wording.findings import among, is_flattered, is_rate_only, metric_name
from calibration.reports.wording.numbers import Part, exact, in_words


@dataclass(frozen=True)
class OwnRecord:
    criterion: Part
    metric: Part

    @property
    def name(self) -> str:
        return metric_name(self.criterion, self.metric)

    @property
    def index(self) -> int:
        """From 1, as in its page's address."""
        return self.criterion["metrics"].index(self.metric) + 1

    @property
    def caught(self) -> int:
        return self.metric["as_given"]["caught"]

    @property
    def false_alarms(self) -> int:
        return self.metric["as_given"]["false_alarms"]

    @property
    def missed(self) -> int:
        return self.metric["violations"] - self.caught

    @property
    def passed(self) -> int:
        return self.metric["clean"] - self.false_alarms

    @property
    def sentence(self) -> str:
        return (
            f"By its own verdicts, {self.name} caught {self.caught:,} of the "
            f"{counted(self.metric['violations'], 'violation')} that raters found on "
            f"{in_words(self.criterion['id'])}, and flagged {self.false_alarms:,} of the "
            f"{counted(self.metric['clean'], 'clean conversation')}."
        )

    @property
    def limits(self) -> str:
        """How it was read, what the counts leave out, and how far they carry."""
        return " ".join(filter(None, [self._reading, self._unscored, self._outlook]))

    @property
    def _reading(self) -> str:
        if (threshold := self.metric["given"]["threshold"]) is None or self.metric["direction"] == "declared":
            return ""
        side = "above" if self.metric["flag_when"] == ">=" else "below"
        return f"A score of {exact(threshold)} or {side} is read as a violation."

    @property
    def _unscored(self) -> str:
        if not (unscored := self.metric["unscored"]):
            return ""
        violations = counted(unscored - self.metric["unscored_clean"], "violation")
        return f"It gave no verdict on {unscored:,} more, with {violations} among them, and those are not counted."

    @property
    def _outlook(self) -> str:
        interval = self.metric["given"]["recall"]["interval"]
        if not interval or is_flattered(self.metric) or self.metric["status"] == "broken":
            return "These counts describe the rated conversations, and promise nothing about new ones."
        return (
            f"On new conversations like these{among(self.criterion['sample']['population'])} it would probably catch "
            f"{percent_range(interval)} of the violations. That is an estimate, and no certificate."
        )


def own_record(criterion: Part, metric: Part) -> OwnRecord | None:
    return OwnRecord(criterion, metric) if metric.get("as_given") else None


def own_records(criterion: Part, best: Part | None) -> list[OwnRecord]:
    """The best metric's first. Beside a certified one, the others are left to their own pages."""
    if is_rate_only(criterion):
        return []
    others = [each for each in criterion["metrics"] if each["latest"] and each is not best]
    shown = [] if best is None else [best] if not best["reasons"] else [best, *others]
    return [record for metric in shown if (record := own_record(criterion, metric))]
