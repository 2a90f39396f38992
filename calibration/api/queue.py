"""What raters get: the plan, the queue, draws and audits."""

from dataclasses import asdict
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.idempotency import REPLAYED, free_key, once
from annotate.accounts.models import Membership
from annotate.jobs.actions import job_of, wait_for
from annotate.jobs.models import Job
from annotate.ratings import draws
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import ALL_TRANSCRIPTS, Draw
from annotate.ratings.progress import progress_of, queue_of
from annotate.ratings.reach import STAGED
from annotate.ratings.tasks import start_draw
from annotate.ratings.views.queue import DrawForm, ExtendDrawForm, SettingsForm
from annotate.refusals import Conflict, Refusal
from calibration.api.routing import SHAPES, Done, Json, Rows, cleaned, conversations, route, shape, told
from calibration.plans import actions as plans
from calibration.plans.stages import Timetable, plan_of
from calibration.plans.views import SetUpForm, StageForm, first_guess
from calibration.reports import audits, drawing
from calibration.reports.forms import AuditAgainForm, AuditForm, DrawnForm

shape(Draw, "id population drawn purpose imported size planned reached paused created")


@route("GET plan")
def get_plan(member: Membership) -> Json:
    """The study's plan, and the state of each of its `stages`."""
    if (plan := plan_of(member.project)) is None:
        raise NotFound("This project has no plan. Send one with PATCH.")
    stages = {each.name: each.state for each in Timetable(plan).stages}
    return {name: getattr(plan, name) for name in SetUpForm.base_fields} | {"stages": stages}


@route("PATCH plan", SetUpForm)
def set_plan(member: Membership, **sent: Any) -> Done:
    """Make the plan, which needs an `aim`, or change it."""
    saved = plan_of(member.project)
    usual = first_guess(member.project, saved) | {"aim": saved and saved.aim}
    said = plans.set_up(member.project, member.user, cleaned(SetUpForm(usual | sent, member.project)))
    return Done(bool(said), said)


@route("DELETE plan")
def cancel_plan(member: Membership) -> None:
    """Cancel the plan. Ratings stay."""
    if not plans.cancel(member.project, member.user):
        raise NotFound("This project has no plan.")


@route("POST plan/<str:stage>/start")
def start_stage(member: Membership, stage: str) -> Done:
    """Start a stage of the plan."""
    said = plans.start(member.project, member.user, cleaned(StageForm({"stage": stage}))["stage"])
    return Done(bool(said), said)


@route("POST plan/<str:stage>/skip")
def skip_stage(member: Membership, stage: str) -> Done:
    """Skip a stage of the plan."""
    said = plans.skip(member.project, member.user, cleaned(StageForm({"stage": stage}))["stage"])
    return Done(bool(said), said)


@route("GET queue")
def get_queue(member: Membership) -> Json:
    """How many conversations are `finished`, `started` and `not_started`, and the `ratings_left`."""
    draws.catch_up(member.project)
    return asdict(progress_of(member.project))


@route("GET queue/settings")
def get_queue_settings(member: Membership) -> Json:
    """The queue's settings, as PATCH takes them."""
    return dict(SettingsForm(member.project, queue_of(member.project)).initial)


@route("PATCH queue/settings", SettingsForm)
def change_queue_settings(member: Membership, **sent: Any) -> Done:
    """Change the settings that are given."""
    given = cleaned(SettingsForm(member.project, queue_of(member.project), sent))
    return Done(len(draws.change_settings(member.project, member.user, given)))


@route("POST queue/chosen")
def queue_chosen(member: Membership, ids: list[str]) -> Done:
    """Give raters these conversations first. Being chosen, they certify nothing."""
    return told(draws.queue_chosen(member.project, member.user, [each.pk for each in conversations(member, ids)]))


@route("POST queue/another")
def ask_another_rating(member: Membership, ids: list[str]) -> Done:
    """Ask one more rater about each of these conversations."""
    return told(draws.ask_another_rating(member.project, member.user, *conversations(member, ids)))


@route("POST queue/close")
def close_waiting(member: Membership) -> Done:
    """Close the conversations that wait for more raters, with the ratings so far."""
    return Done(draws.close_waiting(member.project, member.user))


@route("GET draws")
def list_draws(member: Membership) -> Rows[Draw]:
    """Every draw, oldest first."""
    return member.project.draws.exclude(purpose=STAGED)


@route("POST draws", status=201)
def draws_create(member: Membership, size: int, by_score: str | None = None) -> Json:
    """Give raters `size` more `conversations`, at random or by a metric's score, ahead of other draws."""
    return drawing.for_programs(drawing.draw(member.project, member.user, size, by_score))


@route("POST draws/population", DrawForm, view_has={"writes_in_steps": True})
def draw_from_population(member: Membership, request: Request, background: bool = False, **sent: Any) -> Done:
    """Start a random draw from some of the conversations, or with a fixed size. `background`: 202, with a job."""
    project, planned = member.project, cleaned(form := DrawForm(sent))["planned"]

    def start() -> Response:
        return Response(SHAPES[Job](start_draw(project, member.user, form.population(), planned)).data, 202)

    started = once(request, project, start)
    if background:
        return started  # type: ignore[return-value]
    try:
        outcome = wait_for(job_of(member, started.data["id"])).outcome
    except Refusal:
        free_key(request, project)
        raise
    done = Done(outcome["new"], outcome["summary"])
    return Response(done._asdict(), headers={REPLAYED: "true"}) if REPLAYED in started else done  # type: ignore[return-value]


@route("POST draws/imported", DrawnForm)
def explain_imports(member: Membership, **sent: Any) -> Done:
    """Say how the imported ratings were drawn, wherever that is unknown."""
    given = cleaned(DrawnForm(sent))
    return Done(set_imported_draw(member.project, given["drawn"], member.user, given["population"] or ALL_TRANSCRIPTS))


@route("POST draws/<int:pk>/drawn")
def explain_import(member: Membership, pk: int, drawn: Literal["random", "targeted", "unknown"]) -> Done:
    """Say how one import's ratings were drawn."""
    draw = _draw(member, pk, imported=True)
    return Done(drawn != draw.drawn and set_imported_draw(member.project, drawn, member.user, draw.population, pk))


@route("PATCH draws/<int:pk>")
def pause_draw(member: Membership, pk: int, paused: bool) -> Done:
    """Pause a draw, or resume it."""
    return Done(draws.pause_draw(member.project, member.user, _draw(member, pk), paused=paused))


@route("POST draws/<int:pk>/extend", ExtendDrawForm)
def extend_draw(member: Membership, pk: int, **sent: Any) -> Done:
    """Give raters `more` of a draw."""
    return told(draws.extend_draw(member.project, member.user, _draw(member, pk), **cleaned(ExtendDrawForm(sent))))


@route("POST audits", AuditForm)
def start_audit(member: Membership, **sent: Any) -> Done:
    """Have a sample rated, to see whether the thresholds still hold on it."""
    return told(audits.start_audit(member.project, member.user, **cleaned(AuditForm(sent))))


@route("POST audits/again", AuditAgainForm)
def audit_again(member: Membership, **sent: Any) -> Done:
    """Audit the population of an earlier audit, counting from 1."""
    return told(audits.audit_again(member.project, member.user, **cleaned(AuditAgainForm(sent))))


def _draw(member: Membership, pk: int, imported: bool = False) -> Draw:
    if (draw := get_object_or_404(member.project.draws, pk=pk)).imported != imported:
        raise Conflict(f"That draw {'was not' if imported else 'was'} imported, so this does not apply to it.")
    return draw
