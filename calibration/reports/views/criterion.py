"""One criterion of a report, one metric on it, and the explorer that moves its threshold."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.refusals import Refusal
from calibration.reports.access import unexplained_draws
from calibration.reports.audits import audit_again, start_audit
from calibration.reports.forms import AuditAgainForm, AuditForm, DrawnForm, RateForm, RateMoreForm, ThresholdForm
from calibration.reports.sealing import standing_seal
from calibration.reports.views.report import cleaned, criterion_context, nth, with_transcripts
from calibration.reports.wording.numbers import Part

MOST_PAIRS, RATERS_IN_VIEW = 45, 10
# The explorer's lists: each one's label, and whether its conversations are violations and are flagged.
LISTS = {
    "missed": ("Missed", True, False),
    "false-alarms": ("False alarms", False, True),
    "caught": ("Caught", True, True),
    "passed": ("Clean, passed", False, False),
}
ROWS = 20


@project_view(Role.LEAD)
def metrics(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    return render(request, "reports/criterion/metrics.html", criterion_context(member, number, position))


@project_view(Role.LEAD)
def agreement(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    criterion, found = context["criterion"], context["criterion"]["agreement"]
    raters = sorted(criterion["raters"], key=lambda rater: -abs(rater["harshness"]["value"] or 0))
    confusion = found["confusion"] or {"levels": [], "shares": [], "ratings": []}
    context |= {
        "disputes": with_transcripts(member, criterion["disputes"]),
        "pairs": sorted(found["pairs"], key=lambda pair: (pair["kappa"] is None, pair["kappa"]))[:MOST_PAIRS],
        "confusion": list(zip(confusion["levels"], confusion["shares"], confusion["ratings"], strict=True)),
        "raters": raters[:RATERS_IN_VIEW],
        "other_raters": sorted(raters[RATERS_IN_VIEW:], key=lambda rater: rater["name"]),
        "repeats": any(rater["repeats"]["of"] for rater in raters),
        "drifts": any(rater["drift"] for rater in raters),
    }
    return render(request, "reports/criterion/agreement.html", context)


@project_view(Role.LEAD)
def sample(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    plan: Part = context["criterion"]["plan"]
    more = min(plan["more_conversations"], plan["unrated"]) or None
    context |= {
        "more_form": RateMoreForm(initial={"population": plan["population"], "more": more}),
        "drawn_form": DrawnForm() if unexplained_draws(member.project).exists() else None,
        "plan_query": _plan_query(context["criterion"]),
        "seal": standing_seal(member.project),
    }
    return render(request, "reports/criterion/sample.html", context)


@project_view(Role.LEAD, "GET", "POST")
def audits(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    form = AuditForm(request.POST if request.method == "POST" and "number" not in request.POST else None)
    if "number" in request.POST:
        audit_again(member.project, member.user, **cleaned(AuditAgainForm(request.POST)))
        return _to_the_queue(request, member)
    if form.is_valid():
        try:
            start_audit(member.project, member.user, **form.cleaned_data)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            return _to_the_queue(request, member)
    status = 400 if form.errors else 200
    return render(request, "reports/criterion/audits.html", context | {"form": form}, status=status)


@project_view(Role.LEAD)
def metric(request: HttpRequest, member: Membership, number: int, position: int, index: int) -> HttpResponse:
    context = _metric_context(member, number, position, index)
    found = context["metric"]
    form = RateForm(request.GET if "rate" in request.GET else None)
    context |= {"rate_form": form, "thousand": found["per_thousand"]}
    if form.is_valid():
        from calibration.analysis.alternatives import per_thousand  # It loads scipy.

        context["thousand"] = per_thousand(found["recall"], found["false_alarm_rate"], form.cleaned_data["rate"] / 100)
    elif found["per_thousand"]:
        form.initial = {"rate": f"{100 * found['per_thousand']['violation_rate']:.3g}"}
    if "HX-Request" in request.headers:
        return render(request, "reports/metric/page.html#thousand", context)
    own_rule = ("verdict", context["criterion"]["settings"]["verdict"])
    changed = [each for each in found["sensitivity"] if (each["change"], each["name"]) != own_rule]
    moved = [each for each in changed if each["threshold"] != found["threshold"]]
    context |= {
        "flips": with_transcripts(member, found["flips"]["conversations"]) if found["flips"] else [],
        "worse_keys": {each["key"] for each in found["slices"] if each["worse"]},
        "changed": changed,
        "moved": moved,
        "variations": [found, *(changed if len(changed) <= ROWS else moved)],
    }
    return render(request, "reports/metric/page.html", context)


@project_view(Role.LEAD)
def explorer(request: HttpRequest, member: Membership, number: int, position: int, index: int) -> HttpResponse:
    from calibration.reports.exploring import explorable  # It loads scipy.

    context = _metric_context(member, number, position, index)
    if (threshold := context["metric"]["threshold"]) is None:
        raise Http404("This metric has no threshold to move.")
    scores, asked = explorable(context["report"], position - 1, index - 1), cleaned(ThresholdForm(request.GET))
    if asked["stop"] is not None:
        threshold = scores.stops[min(asked["stop"], len(scores.stops) - 1)]
    elif asked["threshold"] is not None:
        threshold = asked["threshold"]
    listings = {key: scores.listing(threshold, violation, flagged) for key, (_, violation, flagged) in LISTS.items()}
    safest_violations = "missed" if len(listings["missed"][0]) else "caught"
    shown = request.GET["list"] if request.GET.get("list") in LISTS else safest_violations
    ids, risks = listings[shown]
    page = Paginator(range(len(ids)), ROWS).get_page(request.GET.get("page"))
    rows = [{"conversation": ids[row], "score": scores.sign * risks[row]} for row in page]
    outcome = scores.outcome(threshold)
    context |= {
        "outcome": outcome,
        "exact": repr(outcome["threshold"]),
        "stop": scores.nearest_stop(threshold),
        "last_stop": len(scores.stops) - 1,
        "lists": [(key, LISTS[key][0], len(listing[0])) for key, listing in listings.items()],
        "lists_differ": sum(len(each[0]) for each in listings.values()) != outcome["violations"] + outcome["clean"],
        "shown": shown,
        "page": page,
        "rows": with_transcripts(member, rows),
    }
    part = "#moved" if "HX-Request" in request.headers else ""
    return render(request, f"reports/metric/explorer.html{part}", context)


def _plan_query(criterion: Part) -> str:
    """Starts the planner from what this study has found."""
    settings = criterion["settings"]
    shares = {
        "recall": settings["recall"],
        "confidence": settings["confidence"],
        "rate": criterion["violation_rate"]["value"],
    }
    known = {name: f"{100 * share:.4g}" for name, share in shares.items() if share and share < 1}
    return urlencode(known | {"metrics": max(criterion["metrics_tried"], 1)})


def _to_the_queue(request: HttpRequest, member: Membership) -> HttpResponse:
    messages.success(request, "The audit is queued. Calibrate again once the raters have finished it.")
    return redirect("ratings:queue", member.project.slug)


def _metric_context(member: Membership, number: int, position: int, index: int) -> dict[str, Any]:
    context = criterion_context(member, number, position)
    return context | {"metric": nth(context["criterion"]["metrics"], index), "index": index}
