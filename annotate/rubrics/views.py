"""The rubric's pages: its versions, and its editor."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django_htmx.http import reselect, retarget
from pydantic import ValidationError

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Project, Role
from annotate.files.documents import parse_document
from annotate.kit.downloads import attachment
from annotate.kit.paging import key_in
from annotate.refusals import BadFile
from annotate.rubrics.draft import CriterionDraft, Document, DraftProblem, RubricDraft, UnreadableForm, problems_in
from annotate.rubrics.merging import is_reordered, merge
from annotate.rubrics.schema import NOT_APPLICABLE, Rubric, as_yaml
from annotate.rubrics.versions import RubricMovedOn, consequences_of, current_rubric, effects_of, publish_rubric

_MOST_EFFECTS = 6  # The review has shown them all.
_STUDY_WIDE = {
    "name": "the name",
    "guidelines": "the guidelines",
    "raters_per_item": "raters per conversation",
    "calibration": "the calibration settings",
    "free_text": "the free-text questions",
    "policies": "the policies",
    "metrics": "the metrics",
}


@project_view(Role.LEAD)
def rubric(request: HttpRequest, member: Membership, number: int | None = None) -> HttpResponse:
    versions = member.project.rubric_versions
    shown = current = current_rubric(member.project)
    if number is not None:
        shown = get_object_or_404(versions, number=number)
    if shown is None or current is None:
        return render(request, "rubrics/none.html")
    context = {
        "version": shown,
        "current": current,
        "versions": versions.only("number", "created", "project").order_by("-number"),
        "stranded": [key for key, pool in shown.criterion_ids.items() if current.criterion_ids.get(key) != pool],
    }
    return render(request, "rubrics/rubric.html", context)


@project_view(Role.LEAD)
def download(request: HttpRequest, member: Membership, number: int) -> HttpResponse:
    version = get_object_or_404(member.project.rubric_versions, number=number)
    text = as_yaml(version.rubric.as_document())
    return attachment(text, "application/yaml; charset=utf-8", f"{member.project.slug}-rubric-{number}.yaml")


# The editor has three faces: the form, the YAML and the review. Each carries `base`, the version that it began from.


@project_view(Role.LEAD, "GET", "POST")
def edit(request: HttpRequest, member: Membership) -> HttpResponse:
    if request.method == "GET":
        return _open_editor(request, member)
    draft, base = _posted_draft(request), _number(request, "base")
    match button := request.POST.get("button", "review"):
        case "form":
            return _form_page(request, draft, base)
        case "yaml":
            return _yaml_page(request, as_yaml(draft.document()), base)
        case "review" if problems := problems_in(draft):
            first = next((each.position for each in problems if each.position is not None), -1)
            return _form_page(request, draft, base, first, problems)
        case "review":
            return review_page(request, member.project, Rubric.model_validate(draft.document()), base)
    shown = draft.reshape(button, _number(request, "at"), _number(request, "level"))
    return _form_page(request, draft, base, shown)


def _open_editor(request: HttpRequest, member: Membership) -> HttpResponse:
    start = current = current_rubric(member.project)
    if number := key_in(request.GET.get("from", "")):
        start = get_object_or_404(member.project.rubric_versions, number=number)
    if start is None or current is None:
        return _form_page(request, RubricDraft.blank(member.project.name), 0, shown=0)
    shown = key_in(request.GET.get("question", ""))
    return _form_page(request, RubricDraft.of(start.rubric), current.number, -1 if shown is None else shown)


@project_view(Role.LEAD, "POST")
def preview(request: HttpRequest, member: Membership) -> HttpResponse:
    draft, at = _posted_draft(request), _number(request, "at")
    if request.POST.get("button") == "guidelines":
        return render(request, "rubrics/edit.html#guidelines", {"draft": draft})
    if at >= len(draft.criteria):
        raise UnreadableForm
    return render(request, "rubrics/preview.html", {"card": _cards_of(draft)[at]})


@project_view(Role.LEAD, "POST")
def from_text(request: HttpRequest, member: Membership) -> HttpResponse:
    """Takes the YAML page and the review page, which both hold the rubric as text."""
    text, base = request.POST.get("text", ""), _number(request, "base")
    try:
        rubric = parse_document(text, Rubric, "The rubric")
    except BadFile as refusal:
        return _yaml_page(request, text, base, refusal.problems)
    match request.POST.get("button"):
        case "form":
            return _form_page(request, RubricDraft.of(rubric), base)
        case "publish":
            return _publish(request, member, rubric, base)
    return review_page(request, member.project, rubric, base)


def _publish(request: HttpRequest, member: Membership, rubric: Rubric, base: int) -> HttpResponse:
    project = member.project
    previous = project.rubric_versions.filter(number=base).first()
    consequences = consequences_of(rubric, project, previous)
    decisions = {each.key: request.POST.get(f"ratings:{each.key}") for each in consequences if each.needs_decision}
    if not set(decisions.values()) <= {"keep", "again"}:
        messages.error(request, "Nothing is published yet. Choose whether to keep the ratings of reworded questions.")
        return review_page(request, project, rubric, base)
    rate_again = [key for key, decision in decisions.items() if decision == "again"]
    effects = effects_of(consequences_of(rubric, project, previous, rate_again))
    try:
        version = publish_rubric(project, rubric, member.user, rate_again, after=base)
    except RubricMovedOn:
        return review_page(request, project, rubric, base)
    if version.number > base:
        messages.success(request, " ".join([f"Version {version.number} is published.", *effects[:_MOST_EFFECTS]]))
    else:
        messages.info(request, "Nothing changed.")
    return redirect("rubrics:rubric", project.slug)


def _posted_draft(request: HttpRequest) -> RubricDraft:
    return RubricDraft.posted(request.POST.dict().items())  # type: ignore[arg-type]


def _number(request: HttpRequest, name: str) -> int:
    return key_in(request.POST.get(name, "")) or 0


def _form_page(
    request: HttpRequest, draft: RubricDraft, base: int, shown: int = -1, problems: Sequence[DraftProblem] = ()
) -> HttpResponse:
    """`shown` is the position of the criterion that is unfolded."""
    cards = _cards_of(draft)
    for card in cards:
        card.criterion.folded &= card.position != shown and not card.problems
    context = {"draft": draft, "base": base, "shown": shown, "problems": problems, "cards": cards}
    template = "rubrics/edit.html#form" if "HX-Request" in request.headers else "rubrics/edit.html"
    return render(request, template, context)


def _yaml_page(request: HttpRequest, text: str, base: int, problems: Sequence[object] = ()) -> HttpResponse:
    page = render(request, "rubrics/yaml.html", {"text": text, "base": base, "problems": problems})
    return reselect(retarget(page, "#content"), "#content")  # For a kept draft that the form cannot show.


def review_page(request: HttpRequest, project: Project, rubric: Rubric, base: int) -> HttpResponse:
    """Says what publishing would do, after joining in whatever others have published since `base`."""
    current, clashes = current_rubric(project), []
    if current and current.number != base:
        merged = merge(_document_at(project, base), rubric.as_document(), current.rubric.as_document())
        try:
            rubric, clashes = Rubric.model_validate(merged.document), merged.clashes
        except ValidationError:
            problem = f"Version {current.number} was published while you edited, and the two edits do not fit together."
            advice = "This text holds both. Choose “Review and publish” to see what to put right."
            return _yaml_page(request, as_yaml(merged.document), current.number, [f"{problem} {advice}"])
    consequences = consequences_of(rubric, project, current)
    context = {
        "document": json.dumps(rubric.as_document()),
        "base": current.number if current else 0,
        "was_merged": current and current.number != base,
        "clashes": [(each.place, as_yaml(each.kept), each.other and as_yaml(each.other)) for each in clashes],
        "edited": [(each, rubric.follow_ups(each.key)) for each in consequences if each.is_affected],
        "unedited": [each for each in consequences if not each.is_affected],
        "may_follow": any(rubric.follow_ups(each.key) and each.needs_decision for each in consequences),
        "study_wide": _study_wide_changes(current.rubric, rubric) if current else [],
    }
    return render(request, "rubrics/review.html", context)


def _document_at(project: Project, number: int) -> Document:
    version = project.rubric_versions.filter(number=number).first()
    return version.rubric.as_document() if version else {}


def _study_wide_changes(old: Rubric, new: Rubric) -> list[str]:
    before, after = old.model_dump(), new.model_dump()
    old_order, new_order = ([each.id for each in rubric.criteria] for rubric in (old, new))
    changed = [name for key, name in _STUDY_WIDE.items() if before[key] != after[key]]
    return changed + (["the order of the questions"] if is_reordered(old_order, new_order) else [])


@dataclass(frozen=True)
class Card:
    """What the form needs to show one criterion, and its preview."""

    position: int
    criterion: CriterionDraft
    earlier: list[CriterionDraft]
    problems: list[str]

    @property
    def prefix(self) -> str:
        return f"criteria.{self.position}"

    @property
    def parent(self) -> CriterionDraft | None:
        return next((each for each in self.earlier if each.key == self.criterion.after), None)

    @property
    def after_choices(self) -> list[tuple[str, str]]:
        """The answers after which it could be asked. Those already chosen are always among them."""
        choices = {answer: "Does not apply" if answer == NOT_APPLICABLE else answer for answer in self.chosen}
        levels = self.parent.levels if self.parent and self.parent.scale != "interval" else []
        offered = {str(level.answer): level.label or level.value for level in levels if level.answer != ""}
        return list((offered | choices | offered).items())

    @property
    def chosen(self) -> list[str]:
        return [answer for answer in self.criterion.after_answers if answer]


def _cards_of(draft: RubricDraft) -> list[Card]:
    problems = problems_in(draft)
    return [
        Card(position, criterion, draft.criteria[:position], [p.text for p in problems if p.position == position])
        for position, criterion in enumerate(draft.criteria)
    ]
