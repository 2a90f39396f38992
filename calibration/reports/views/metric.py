"""One metric on one criterion, and the explorer that moves its threshold."""

from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from calibration.reports.forms import RateForm, ThresholdForm
from calibration.reports.views.context import cleaned, criterion_context, nth, with_transcripts
from calibration.reports.wording.disclosures import disclosures

# The explorer's lists: each one's label, and whether its conversations are violations and are flagged.
LISTS = {
    "missed": ("Missed", True, False),
    "false-alarms": ("False alarms", False, True),
    "caught": ("Caught", True, True),
    "passed": ("Clean, passed", False, False),
}
ROWS = 20


@project_view(Role.LEAD)
def metric(request: HttpRequest, member: Membership, number: int, position: int, index: int) -> HttpResponse:
    context = _context(member, number, position, index)
    found = context["metric"]
    form = RateForm(request.GET if "rate" in request.GET else None)
    context |= {"rate_form": form, "thousand": found["per_thousand"]}
    if form.is_valid():
        from calibration.reports.analysis.explorer import per_thousand  # It loads scipy.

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
        "disclosures": disclosures(context["criterion"], found),
        "changed": changed,
        "moved": moved,
        "variations": [found, *(changed if len(changed) <= ROWS else moved)],
    }
    return render(request, "reports/metric/page.html", context)


@project_view(Role.LEAD)
def explorer(request: HttpRequest, member: Membership, number: int, position: int, index: int) -> HttpResponse:
    from calibration.reports.exploring import explorable  # It loads scipy.

    context = _context(member, number, position, index)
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
    return render(
        request, "reports/metric/explorer.html" + ("#moved" if "HX-Request" in request.headers else ""), context
    )


def _context(member: Membership, number: int, position: int, index: int) -> dict[str, Any]:
    context = criterion_context(member, number, position)
    return context | {"metric": nth(context["criterion"]["metrics"], index), "index": index}
