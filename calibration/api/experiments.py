"""Trained models, safety benchmarks and robustness checks."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404

from annotate.accounts.models import Membership
from annotate.jobs.blobs import read_blob
from annotate.jobs.models import Job
from annotate.kit.downloads import attachment
from annotate.refusals import Refusal
from calibration.api.routing import Rows, cleaned, route, shape
from calibration.experiments import store
from calibration.experiments.forms import BenchmarkForm, RobustnessForm, TrainingForm
from calibration.experiments.models import Benchmark, RobustnessCheck, TrainedModel

shape(TrainedModel, "id name criterion manifest created")
shape(Benchmark, "id document created")
shape(RobustnessCheck, "id document created")


@route("GET models")
def list_models(member: Membership) -> Rows[TrainedModel]:
    """The models that were trained here."""
    return store.models_of(member.project)


@route("POST models", TrainingForm)
def train_model(member: Membership, **sent: Any) -> Job:
    """Train a model."""
    if bool(sent.setdefault("criterion", "")) == bool(sent.get("file")):
        raise Refusal("Give a criterion or a file to learn from, and not both.")
    cleaned(form := TrainingForm(member.project, sent))
    return form.start(member.user)


@route("GET models/<int:pk>")
def download_model(member: Membership, pk: int) -> HttpResponseBase:
    """The model, as a zip file."""
    found = get_object_or_404(list_models(member), pk=pk)
    return attachment(read_blob(found.archive), "application/zip", f"{found.name}.zip")


@route("DELETE models/<int:pk>")
def delete_model(member: Membership, pk: int) -> None:
    """Delete a model. Its scores stay."""
    store.delete_model(get_object_or_404(list_models(member), pk=pk), member.user)


@route("POST models/<int:pk>/use")
def use_model(member: Membership, pk: int, criterion: str) -> None:
    """Make it a scorer of a criterion."""
    store.add_to_rubric(get_object_or_404(list_models(member), pk=pk), criterion, member.user)


@route("GET benchmarks")
def list_benchmarks(member: Membership) -> Rows[Benchmark]:
    """The safety benchmarks, with their results."""
    return store.benchmarks_of(member.project)


@route("POST benchmarks", BenchmarkForm, endpoint=str)
def start_benchmark(member: Membership, **sent: Any) -> Job:
    """Run a safety benchmark. `first` is `toxicity`, `patterns`, `scores` or the text `["metric", "criterion"]`."""
    if unused := [name for name in ("patterns", "scores") if sent.get(name) and sent.get("first") != name]:
        raise Refusal(f"{unused[0]} is read only if first is {unused[0]!r}.")
    cleaned(form := BenchmarkForm(member.project, sent))
    return form.start(member.user)


@route("DELETE benchmarks/<int:pk>")
def delete_benchmark(member: Membership, pk: int) -> None:
    """Delete a benchmark and its examples."""
    store.delete_benchmark(get_object_or_404(list_benchmarks(member), pk=pk), member.user)


@route("GET robustness")
def list_robustness_checks(member: Membership) -> Rows[RobustnessCheck]:
    """The robustness checks, with their results."""
    return store.checks_of(member.project)


@route("POST robustness", method=str, size=int, writer=str, judge=str)
def start_robustness_check(member: Membership, **sent: Any) -> Job:
    """See whether the scorers notice wrong replies."""
    cleaned(form := RobustnessForm(member.project, sent))
    return form.start(member.user)
