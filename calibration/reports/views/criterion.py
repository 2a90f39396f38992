"""One criterion of a report, one metric on it, and the explorer that moves its threshold."""

from heapq import nsmallest
from math import inf
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from calibration.reports.forms import RateForm, ThresholdForm
from calibration.reports.views.report import (
    cleaned,
    criterion_context,
    disagreements,
    first_screen,
    nth,
    with_transcripts,
)
from calibration.reports.wording.given import own_record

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
def in_short(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    answers, step, mistakes = first_screen(member, context["report"], position, context["verdict"])
    context |= {"answers": answers, "step": step, "disagreements": mistakes}
    return render(request, "reports/criterion/answers.html", context)


@project_view(Role.LEAD)
def metrics(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    return render(request, "reports/criterion/metrics.html", criterion_context(member, number, position))


@project_view(Role.LEAD)
def agreement(request: HttpRequest, member: Membership, number: int, position: int) -> HttpResponse:
    context = criterion_context(member, number, position)
    criterion = context["criterion"]
    raters = sorted(criterion["raters"], key=lambda rater: -abs(rater["harshness"]["value"] or 0))
    context |= {
        "raters": raters[:RATERS_IN_VIEW],
        "other_raters": sorted(raters[RATERS_IN_VIEW:], key=lambda rater: rater["name"]),
        "repeats": any(rater["repeats"]["of"] for rater in raters),
        "drifts": any(rater["drift"] for rater in raters),
    }
    if "others" in request.GET:
        table = {"rows": context["other_raters"], "label": "Other raters"}
        return render(request, "reports/parts/raters_table.html", context | table)
    found = criterion["agreement"] | context["report"].pairs_on(position - 1)
    confusion = found["confusion"] or {"levels": [], "shares": [], "ratings": []}
    context |= {
        "found": found,
        "disputes": with_transcripts(member, criterion["disputes"], ratings_only=True),
        "pairs": nsmallest(
            MOST_PAIRS, found["pairs"], key=lambda pair: inf if pair["kappa"] is None else pair["kappa"]
        ),
        "confusion": list(zip(confusion["levels"], confusion["shares"], confusion["ratings"], strict=True)),
    }
    return render(request, "reports/criterion/agreement.html", context)


@project_view(Role.LEAD)
def metric(request: HttpRequest, member: Membership, number: int, position: int, index: int) -> HttpResponse:
    context = _metric_context(member, number, position, index)
    found = context["metric"]
    form = RateForm(request.GET if "rate" in request.GET else None)
    context |= {"rate_form": form, "thousand": found["per_thousand"]}
    if form.is_valid():
        from calibration.analysis.alternatives import per_thousand  # It loads scipy.

        context["thousand"] = per_thousand(found["recall"], found["false_alarm_rate"], form.cleaned_data["rate"] / 100)
    elif form.is_bound:
        context["thousand"] = None
    elif found["per_thousand"]:
        form.initial = {"rate": f"{100 * found['per_thousand']['violation_rate']:.3g}"}
    if "HX-Request" in request.headers:
        return render(request, "reports/metric/page.html#thousand", context)
    own_rule = ("verdict", context["criterion"]["settings"]["verdict"])
    changed = [each for each in found["sensitivity"] if (each["change"], each["name"]) != own_rule]
    moved = [each for each in changed if each["threshold"] != found["threshold"]]
    context |= {
        "own": (own := own_record(context["criterion"], found)),
        "disagreements": disagreements(member, context["report"], position, own),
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
    safest_violations = "missed" if len(listings["missed"].ids) else "caught"
    shown = request.GET["list"] if request.GET.get("list") in LISTS else safest_violations
    page = Paginator(range(len(listings[shown].ids)), ROWS).get_page(request.GET.get("page"))
    rows = with_transcripts(member, [listings[shown].row(place) for place in page])
    outcome = scores.outcome(threshold)
    context |= {
        "outcome": outcome,
        "exact": repr(outcome["threshold"]),
        "stop": scores.nearest_stop(threshold),
        "last_stop": len(scores.stops) - 1,
        "lists": [(key, LISTS[key][0], listing.counted) for key, listing in listings.items()],
        "listing": listings[shown],
        "shown": shown,
        "page": page,
        "rows": rows,
        "gone": len(page) - len(rows),
    }
    part = "#moved" if "HX-Request" in request.headers else ""
    return render(request, f"reports/metric/explorer.html{part}", context)


def _metric_context(member: Membership, number: int, position: int, index: int) -> dict[str, Any]:
    context = criterion_context(member, number, position)
    return context | {"metric": nth(context["criterion"]["metrics"], index), "index": index}
