"""What the pages of a report share."""

from collections.abc import Sequence
from typing import Any

from django.forms import BaseForm
from django.http import Http404
from django.urls import reverse

from annotate.accounts.models import Membership
from annotate.ratings.actions.blinding import record_opened
from annotate.refusals import Refusal
from calibration.reports.access import reports_of
from calibration.reports.freshness import staleness
from calibration.reports.models import Report
from calibration.reports.sealing import sealed_transcripts
from calibration.reports.standing import as_it_stands
from calibration.reports.wording.numbers import Part, listed
from calibration.reports.wording.verdict import Verdict, verdict_of

# Where each kind of next step is taken: on a page of the project, of the criterion, or of its best metric.
PROJECT_PLACES = {
    "queue": ("ratings:queue", "Open the queue"),
    "scores": ("scores:metrics", "Open the metrics"),
    "rubric": ("rubrics:rubric", "Open the rubric"),
    "release": ("reports:releases", "Release thresholds"),
}
CRITERION_PLACES = {
    "agreement": ("reports:agreement", "See where they disagree"),
    "drawn": ("reports:sample", "Say how"),
    "plan": ("reports:sample", "Plan it"),
    "audits": ("reports:audits", "See the audit"),
    "combination": ("reports:criterion", "See the combination"),
}
METRIC_PLACES = {"metric": ("reports:metric", "See its scores"), "explorer": ("reports:explorer", "Read them")}


def report_numbered(member: Membership, number: int) -> Report:
    if (report := reports_of(member.project).filter(number=number).first()) is None:
        raise Http404("No such report.")
    return report


def nth(parts: Sequence[Part], number: int) -> Part:
    if not 1 <= number <= len(parts):
        raise Http404("The report has no such part.")
    return parts[number - 1]


def report_context(report: Report, document: Part | None = None) -> dict[str, Any]:
    newest = reports_of(report.project).values_list("number", flat=True).first()
    superseded = newest != report.number
    return {
        "report": report,
        "document": document or as_it_stands(report),
        "superseded": superseded,
        "stale": "" if superseded else listed(staleness(report)),
    }


def criterion_context(member: Membership, number: int, position: int) -> dict[str, Any]:
    report = report_numbered(member, number)
    context = report_context(report)
    criterion = nth(context["document"]["criteria"], position)
    verdict = verdict_of(criterion)
    return context | {
        "criterion": criterion,
        "position": position,
        "verdict": verdict,
        "step": step_link(member, report, position, verdict),
    }


def step_link(member: Membership, report: Report, position: int, verdict: Verdict) -> dict[str, str] | None:
    place, arguments = verdict.step.place, [member.project.slug, report.number, position]
    if place == "release" and not member.is_admin:
        return None
    if place in PROJECT_PLACES:
        (name, label), arguments = PROJECT_PLACES[place], arguments[:1]
    elif place in CRITERION_PLACES:
        name, label = CRITERION_PLACES[place]
    else:
        (name, label), arguments = METRIC_PLACES[place], [*arguments, verdict.criterion["best"]["index"] + 1]
    return {"url": reverse(name, args=arguments), "label": label}


def with_transcripts(member: Membership, rows: Sequence[Part]) -> list[Part]:
    """Gives each row its transcript, and drops those that have been deleted or sealed since the report."""
    named = member.project.transcripts.filter(key__in=[row["conversation"] for row in rows]).defer("metadata")
    sealed = sealed_transcripts(member.project).filter(pk__in=[each.pk for each in named])
    hidden = set(sealed.values_list("pk", flat=True))
    by_key = {each.key: each for each in named if each.pk not in hidden}
    record_opened(member.user, [each.pk for each in by_key.values()])
    return [{**row, "transcript": by_key[row["conversation"]]} for row in rows if row["conversation"] in by_key]


def cleaned(form: BaseForm) -> dict[str, Any]:
    """For a small form that the browser has checked already."""
    if not form.is_valid():
        name, errors = next(iter(form.errors.items()))
        raise Refusal(f"{form[name].label}: {errors[0]}" if name in form.fields else str(errors[0]))
    return form.cleaned_data
