"""What a lead adds to a report for a board, and who has signed it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction

from annotate.accounts.activity import record
from annotate.accounts.models import User, lock_project
from calibration.reports.access import require_report
from calibration.reports.models import BoardText, Report, SignOff
from calibration.reports.standing import as_it_stands
from calibration.reports.wording import audits, findings, scope
from calibration.reports.wording.numbers import Part
from calibration.reports.wording.summary import standing_of

FIELDS = ("chatbot", "qualifications", "actions")


@dataclass(frozen=True)
class BoardPage:
    report: Report

    @cached_property
    def document(self) -> Part:
        return as_it_stands(self.report)

    @cached_property
    def last_typed(self) -> BoardText | None:
        earlier = BoardText.objects.filter(report__project=self.report.project, report__number__lte=self.report.number)
        return earlier.order_by("report__number").last()

    @cached_property
    def text(self) -> dict[str, str]:
        """What was typed for an earlier report holds for the same conversations, and for no new rater."""
        if (typed := self.last_typed) is None:
            return dict.fromkeys(FIELDS, "")
        then, now = typed.report.document, self.report.document
        return {
            "chatbot": typed.chatbot if scope.period(then["criteria"]) == scope.period(now["criteria"]) else "",
            "qualifications": typed.qualifications if _raters(now) <= _raters(then) else "",
            "actions": typed.actions,
        }

    @cached_property
    def substance(self) -> dict[str, Any]:
        """What a signature is about. It holds no sentence of calibrater's, so an upgrade lapses none."""
        return {"report": self.report.number, "text": self.text, "finding": _finding(self.document)}

    @property
    def sign_offs(self) -> Sequence[tuple[SignOff, str]]:
        """Each with why it has lapsed, if it has."""
        signed = self.report.sign_offs.order_by("pk")
        latest = require_report(self.report.project)
        newest = _finding(as_it_stands(latest)) if signed and latest != self.report else self.substance["finding"]

        def lapse(then: Part) -> str:
            if not then["finding"] == self.substance["finding"] == newest:
                return "the finding has changed since"
            return "the text has changed since" if then["text"] != self.text else ""

        return [(each, lapse(each.substance)) for each in signed]


@transaction.atomic
def write(report: Report, by: User, typed: Mapping[str, str]) -> None:
    BoardText.objects.update_or_create(report=report, defaults={name: typed[name] for name in FIELDS})
    record(report.project, by, "board.write", f"Wrote the board's page of report {report.number}")


@transaction.atomic
def sign(page: BoardPage, by: User, name: str) -> bool:
    """False if they have signed just this already."""
    lock_project(page.report.project_id)
    if any(each.account == by.username and not lapse for each, lapse in page.sign_offs):
        return False
    SignOff.objects.create(report=page.report, name=name, account=by.username, substance=page.substance)
    record(page.report.project, by, "board.sign", f"Signed the board's page of report {page.report.number}")
    return True


def _raters(document: Part) -> set[str]:
    return {rater["name"] for criterion in document["criteria"] for rater in criterion["raters"]}


def _finding(document: Part) -> dict[str, Any]:
    return {
        each["id"]: standing_of(each)
        | {
            "has_rate": findings.rate_of(each) is not None,
            "within_tolerance": findings.is_within_tolerance(each),
            "over_tolerance": findings.is_over_tolerance(each),
            "audits_over": len(audits.over_tolerance(each)),
        }
        for each in document["criteria"]
    }
