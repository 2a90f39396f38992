"""A criterion for a clinician or a board: can the check be trusted, what does it cost, and what must be allowed for.

No sentence here may hold a term of statistics, or one of calibrater's own. tests/reports/test_plain.py lists them.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from annotate.kit.words import at_least, at_most, percent
from calibration.reports.wording import audits, findings, scope
from calibration.reports.wording.numbers import Part, amount
from calibration.reports.wording.summary import STANDING, CriterionSummary


class Thousand(NamedTuple):
    """What a check does to 1,000 conversations."""

    caught: float
    false_alarms: float
    most_missed: float
    unflagged_bound: float | None = None
    lead_in: str = ""

    @classmethod
    def of(cls, figures: Part, unflagged_bound: float | None = None, lead_in: str = "") -> "Thousand":
        caught, false_alarms = figures["caught"]["value"], figures["false_alarms"]["value"]
        most = (
            figures["missed"]["interval"][1]
            if unflagged_bound is None
            else (1000 - caught - false_alarms) * unflagged_bound
        )
        return cls(caught, false_alarms, math.ceil(most), unflagged_bound, lead_in)


@dataclass(frozen=True)
class Answers:
    verdict: CriterionSummary

    @property
    def criterion(self) -> Part:
        return self.verdict.criterion

    @property
    def name(self) -> str:
        """To begin a sentence."""
        return f"The {_judge(findings.metric_name(self.criterion, self.verdict.best))}" if self.verdict.best else ""

    @property
    def rate(self) -> tuple[str, str, str]:
        """Its tone, the statement, and what that rests on."""
        criterion = self.criterion
        is_over = findings.is_over_tolerance(criterion) or audits.over_tolerance(criterion)
        tone = "bad" if is_over else "good" if findings.is_within_tolerance(criterion) else "warn"
        return tone, findings.rate_statement(criterion), findings.rate_basis(criterion)

    @property
    def trust(self) -> tuple[str, str]:
        """In a word, and why."""
        criterion, best, tone = self.criterion, self.verdict.best, self.verdict.tone
        if tone == "unrated":
            return "Not yet.", "No conversation is fully rated."
        if best is None:
            return "Not yet.", "Nothing has scored these conversations, so people must do the checking."
        if tone == "rate_only":
            return "Not yet.", "To certify it, conversations must be picked wholly at random and rated in full."
        if tone == "broken":
            broken = audits.names(audits.breaking(criterion, best))
            return "No longer.", f"{self.name} missed too many violations in {broken}, so nothing is promised for it."
        if tone == "certified":
            return "Yes.", f"{self.name} catches {findings.share_caught(criterion, best)}."
        if tone == "doubted":
            newer = "have not been counted yet" if audits.uncounted(criterion) else "put that in doubt"
            was = f"{self.name} was certified to catch {findings.share_caught(criterion, best)}"
            return "In doubt.", f"{was}. Newer ratings {newer}."
        fails = {"too_many_false_alarms", "reversed"} & {*best["reasons"]} and "not_random" not in best["reasons"]
        return "No." if fails else "Not yet.", f"{self.name} is not certified: {findings.reasons_of(criterion, best)}."

    @property
    def instead(self) -> str:
        """What could be promised, where the target cannot."""
        if not (best := self._short_of_target):
            return ""
        if lower := best.get("bearable"):
            share = at_least(lower["recall_bound"])
            could = f"Set to flag only {percent(lower['false_alarm_rate'])} of clean conversations, it could"
        elif best["reasons"] == ["too_few_violations"]:
            share, could = at_least(best["recall_bound"]), "On the ratings so far, it could"
        else:
            return ""
        return f"{could} promise to catch {share} of the violations. That is no certificate."

    @cached_property
    def thousand(self) -> Thousand | None:
        criterion, best = self.criterion, self.verdict.best
        if self.verdict.tone == "broken":
            return None
        if self.verdict.tone not in STANDING and (found := _by_score(criterion)):
            return found
        if lower := (self._short_of_target or {}).get("bearable"):
            return Thousand.of(lower["per_thousand"], lead_in="Set that way, it")
        if not best or not best.get("per_thousand") or findings.is_flattered(best):
            return None
        lead_in = "Set for the target, it" * (best["status"] == "unusable")
        return Thousand.of(best["per_thousand"], best["unflagged_bound"], lead_in)

    @property
    def cost(self) -> str:
        best = self.verdict.best
        if not (each := self.thousand):
            return findings.cost(best) if best and self.verdict.effect else "Not known yet."
        flags = each.caught + each.false_alarms
        shown = sum(float(amount(part).replace(",", "")) for part in (each.caught, each.false_alarms))  # As pictured.
        said = f"{each.lead_in or 'It'} would flag about {amount(shown)} of every 1,000 conversations for you to read."
        if not each.false_alarms:
            said += " It raised no false alarm on the rated ones."
        else:
            right = percent(each.caught / flags)
            said += f" About {amount(each.false_alarms)} would be false alarms, so {right} of its flags would be right."
        if each.unflagged_bound is not None:
            said += f" Of those that it does not flag, at most {at_most(each.unflagged_bound)} are violations."
        return said

    @property
    def bad_news(self) -> list[str]:
        criterion, best = self.criterion, self.verdict.best
        against = [*audits.over_tolerance(criterion)]
        against += [*audits.breaking(criterion, best), *audits.doubting(criterion, best)] if best else []
        said = list(dict.fromkeys(audits.rate_found(criterion, audit) for audit in against))
        if criterion["critical"] and self.verdict.tone not in STANDING:
            said.append("This question is critical, so no chatbot can pass testing until its judge is certified.")
        return said

    @property
    def other_news(self) -> list[str]:
        """What the newest audit found, unless it is among the bad news. The weeks have a place of their own."""
        rated = [each for each in self.criterion.get("since", self.criterion)["audits"] if each["rated"]["of"]]
        said = [audits.rate_found(self.criterion, each) for each in rated if not each.get("week")]
        return [sentence for sentence in said[-1:] if sentence not in self.bad_news]

    @property
    def limits(self) -> list[str]:
        criterion, best = self.criterion, self.verdict.best
        stated = scope.disclosures(criterion, best, in_full=False) if best and self.verdict.disclosures else []
        return [*self.verdict.warnings, *stated]

    @property
    def _short_of_target(self) -> Part | None:
        best = self.verdict.best
        is_short = best and {"too_many_false_alarms", "too_few_violations"} & {*best["reasons"]}
        return best if best and is_short and findings.bound_stands(best) else None


def _judge(name: str) -> str:
    return name if name.partition(" (")[0] == "judge" else f"judge “{name}”"


def _by_score(criterion: Part) -> Thousand | None:
    found = criterion.get("by_score")
    if not found or found["precision"]["value"] is None or found["unflagged_bound"] is None:
        return None
    flagged, unflagged = (1000 * share for share in found["shares"])
    caught, most = flagged * found["precision"]["value"], math.ceil(unflagged * found["unflagged_bound"])
    lead_in = f"As it was set when the conversations were picked, the {_judge(found['metric'])}"
    return Thousand(caught, flagged - caught, most, found["unflagged_bound"], lead_in)
