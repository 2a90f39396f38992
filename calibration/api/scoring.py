"""Endpoints, scoring, metrics and judges."""

from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.shortcuts import get_object_or_404
from django.views.decorators.debug import sensitive_variables

from annotate.accounts.models import Membership, Role, lock_project
from annotate.jobs.models import Job
from annotate.ratings.answering import record_opened
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.versions import require_rubric
from calibration.api.routing import SHAPES, Done, Json, Rows, cleaned, conversations, route, shape, told
from calibration.judges import actions, editing, improving, versions
from calibration.judges.forms import ImproveForm, JudgeForm, VersionForm
from calibration.judges.models import JudgeVersion
from calibration.reports import sealing
from calibration.scores import endpoints, store, tasks
from calibration.scores.forms import EndpointForm
from calibration.scores.models import Endpoint, MetricVersion, scored_versions

shape(Endpoint, "id name kind model concurrency timeout", address="shown_address")
shape(MetricVersion, "id name fingerprint higher_is independent created")
shape(JudgeVersion, "id criterion number name parent source entry created")


@route("GET endpoints")
def list_endpoints(member: Membership) -> Rows[Endpoint]:
    """The chatbots and judges that the server may call. No key is ever shown."""
    return Endpoint.objects.filter(project=member.project)


@route("POST endpoints", EndpointForm, role=Role.ADMIN, status=201, concurrency=int, timeout=int)
def add_endpoint(member: Membership, **sent: Any) -> Endpoint:
    """Add an endpoint. Its `kind` is openai, anthropic or described."""
    _save(member, endpoint := Endpoint(project=member.project), sent)
    return endpoint


@route("PATCH endpoints/<int:pk>", EndpointForm, role=Role.ADMIN)
def change_endpoint(member: Membership, pk: int, **sent: Any) -> Json:
    """Change what is given. `key_cleared` is true if the stored key would have gone somewhere new."""
    is_cleared = _save(member, endpoint := get_object_or_404(list_endpoints(member), pk=pk), sent)
    return {**SHAPES[Endpoint](endpoint).data, "key_cleared": is_cleared}


@sensitive_variables()
def _save(member: Membership, endpoint: Endpoint, sent: Json) -> bool:
    cleaned(form := EndpointForm(sent, endpoint))
    return endpoints.save_endpoint(endpoint, member.user, form.new_key)


@route("DELETE endpoints/<int:pk>", role=Role.ADMIN)
def remove_endpoint(member: Membership, pk: int) -> None:
    """Remove an endpoint, and its key."""
    endpoints.delete_endpoint(get_object_or_404(list_endpoints(member), pk=pk), member.user)


@route("POST endpoints/<int:pk>/try", role=Role.ADMIN)
def try_endpoint(member: Membership, pk: int) -> Job:
    """Send it a test message."""
    name = get_object_or_404(list_endpoints(member), pk=pk).name
    return tasks.try_endpoint.start(member.project, member.user, title=f"Testing {name}", endpoint=pk)


@route("POST scoring")
def start_scoring(
    member: Membership, judge: str = "", only_rated: bool = False, max_calls: int = tasks.USUAL_CALLS
) -> Job:
    """Score whatever the rubric's scorers have not. `judge` is an endpoint's name: with none, no judge is called."""
    if (endpoint := list_endpoints(member).filter(name=judge).first()) is None and judge:
        raise Refusal(f"The project has no endpoint named {judge!r}. An admin can add one.")
    if not 0 < max_calls <= tasks.MAX_CALLS:
        raise Refusal(f"max_calls goes from 1 to {tasks.MAX_CALLS:,}.")
    return tasks.start_scoring(member.project, member.user, endpoint, only_rated=only_rated, max_calls=max_calls)


@route("GET metrics")
def list_metrics(member: Membership) -> Rows[MetricVersion]:
    """Each version of a metric that has scores."""
    return scored_versions(member.project)


@route("PATCH metrics/<int:pk>")
@transaction.atomic
def state_independence(member: Membership, pk: int, independent: bool) -> Done:
    """State that it was made with none of the ratings in view, or withdraw that. It is logged."""
    lock_project(member.project.pk)
    metric = get_object_or_404(list_metrics(member), pk=pk)
    if independent:
        return Done(bool(store.declare_independent([metric], member.user)))
    return Done(bool(store.withdraw_statement(metric, member.user)))


@route("POST learning-set")
def set_aside_for_learning(member: Membership, criterion: str) -> Json:
    """Set some rated `conversations` aside to learn from, and keep the rest for certifying."""
    from calibration.reports import learning_set, outlook  # They load SciPy.

    found = learning_set.set_aside(member.project, criterion, member.user)
    return {"conversations": len(found), "summary": outlook.for_outside_work(found)}


@route("POST seal/open")
def open_sealed(member: Membership, conversation_id: str) -> None:
    """Open one conversation that is kept for certifying."""
    if not sealing.is_sealed(transcript := conversations(member, [conversation_id])[0]):
        raise Conflict("That conversation is open already.")
    sealing.open_sealed(transcript, member.user)


@route("DELETE seal")
def lift_seal(member: Membership) -> None:
    """Open all that are kept for certifying."""
    if not sealing.lift_seal(member.project, member.user):
        raise Conflict("Nothing is kept for certifying.")


@route("GET judges")
def list_judges(member: Membership, criterion: str) -> Rows[JudgeVersion]:
    """The versions of a criterion's judge."""
    versions.current_version(member.project, criterion)  # A criterion with no judge gets its first version.
    return versions.versions_of(member.project, criterion)


@route("POST judges", JudgeForm, endpoint=str)
def judge_everything(member: Membership, **sent: Any) -> Json:
    """Give every criterion a judge, and score what is rated, in the `job`."""
    endpoint = cleaned(JudgeForm(sent, member.project, None))["endpoint"]
    return _outcome(actions.judge_everything(member.project, endpoint, member.user))


@route("GET judges/<int:pk>")
def get_judge(member: Membership, pk: int, model: str = "") -> Json:
    """A version, with its `tally` and `disagreements` on the conversations set aside for learning, and no others."""
    from calibration.judges.page import VersionPage

    page = VersionPage(_version(member, pk), {"model": model}, member.user)
    wrong = [each.example.transcript for each in page.results if each.disagrees]
    record_opened(member.user, [each.pk for each in wrong])
    return {
        **SHAPES[JudgeVersion](page.version).data,
        "in_use": page.in_use == page.version,
        "model": page.model,
        "tally": page.tally,
        "merit": page.merit and asdict(page.merit),
        "disagreements": [each.key for each in wrong],
    }


@route("POST judges/<int:pk>/edit", VersionForm, endpoint=str)
def edit_judge(member: Membership, pk: int, **sent: Any) -> Json:
    """Save a new `version` from this one. With an endpoint, the `job` tries it."""
    old = _version(member, pk)
    return _outcome(actions.save_and_try(old, member.user, cleaned(VersionForm(sent, old, None))))


@route("POST judges/<int:pk>/use", endpoint=str)
def use_judge(member: Membership, pk: int, **sent: Any) -> Json:
    """Put this version in the rubric. With an endpoint, the `job` scores what is rated."""
    endpoint = cleaned(JudgeForm(sent, member.project, None))["endpoint"] if sent.get("endpoint") else None
    return _outcome(actions.use(_version(member, pk), endpoint, member.user))


@route("POST judges/<int:pk>/improve", ImproveForm, endpoint=str, writer=str)
def improve_judge(member: Membership, pk: int, **sent: Any) -> Job:
    """Search for a better judge of this version's criterion."""
    criterion, given = _version(member, pk).criterion, cleaned(ImproveForm(sent, member.project, None))
    return improving.start_improving(member.project, criterion, member.user, given.pop("endpoint"), **given)


@route("POST judges/<int:pk>/examples", status=201)
def add_judge_example(member: Membership, pk: int, conversation_id: str, turn: int = 0) -> JudgeVersion:
    """Make a version that is shown this conversation, which must be set aside for learning."""
    version, (transcript,) = _version(member, pk), conversations(member, [conversation_id])
    return editing.add_example(version, member.user, actions.learning_example(version, transcript.pk), turn)


@route("POST judges/<int:pk>/send-back")
def send_back(member: Membership, pk: int, conversation_id: str) -> Done:
    """Ask one more rater about a conversation that is set aside for learning."""
    from calibration.reports import learning_set

    version, (transcript,) = _version(member, pk), conversations(member, [conversation_id])
    return told(learning_set.send_back(transcript, version.criterion, member.user))


def _version(member: Membership, pk: int) -> JudgeVersion:
    asked = require_rubric(member.project).criterion_ids
    return get_object_or_404(JudgeVersion, project=member.project, pk=pk, criterion__in=list(asked))


def _outcome(done: actions.Outcome) -> Json:
    return {"summary": done.said, "version": done.version and done.version.pk, "job": done.job and done.job.pk}
