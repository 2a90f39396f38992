from collections.abc import Collection

from django.db import IntegrityError, transaction

from annotate.accounts.actions.audit import record
from annotate.accounts.models import Project, User
from annotate.jobs.blobs import delete_blob
from annotate.jobs.models import Blob
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.access import current_rubric, require_rubric
from annotate.rubrics.actions import publish_rubric
from annotate.rubrics.schema import Rubric
from calibration.scores.models import MetricVersion
from calibration.training.access import known_to
from calibration.training.models import Benchmark, TrainedModel


@transaction.atomic
def register_model(model: TrainedModel, fingerprint: str, trained_on: Collection[int], by: User | None) -> TrainedModel:
    """The metric's version is made now, so that scores imported for it are held to the same conversations."""
    try:
        with transaction.atomic():
            model.save()
    except IntegrityError as error:
        raise Conflict(f"The project already has a model named {model.name}. Choose another name.") from error
    present = set(trained_on) & set(model.project.transcripts.values_list("pk", flat=True))
    model.trained_on.add(*present)
    version, _ = MetricVersion.objects.get_or_create(
        project=model.project, name=model.name, fingerprint=fingerprint, defaults={"higher_is": "worse"}
    )
    version.trained_on.add(*known_to(model.project, model).values_list("pk", flat=True))
    record(model.project, by, "model.train", f"Trained the model {model.name} on {model.pairs:,} pairs")
    return model


def criteria_using(model: TrainedModel) -> list[str]:
    version = current_rubric(model.project)
    criteria = version.rubric.criteria if version else []
    return [each.id for each in criteria if any(spec.options.get("model") == model.name for spec in each.scorers)]


@transaction.atomic
def add_to_rubric(model: TrainedModel, criterion_id: str, by: User | None) -> None:
    Project.objects.select_for_update(no_key=True).get(pk=model.project_id)
    if criterion_id in criteria_using(model):
        return
    document = require_rubric(model.project).rubric.as_document()
    if (criterion := next((each for each in document["criteria"] if each["id"] == criterion_id), None)) is None:
        raise Conflict(f"The rubric has no criterion {criterion_id!r}. Choose another.")
    scorers = criterion.setdefault("scorers", [])
    if any((scorer.get("name") or scorer["type"]) == model.name for scorer in scorers):
        raise Conflict(f"{criterion_id} already has a scorer named {model.name}. Rename it in the rubric.")
    if (
        not scorers
        and MetricVersion.objects.filter(project=model.project, name="judge", scores__criterion=criterion_id).exists()
    ):
        scorers.append({"type": "judge"})  # It judged this criterion only because nothing else was listed.
    scorers.append({"type": "safety", "name": model.name, "model": model.name})
    if criterion.get("metrics") is not None:
        criterion["metrics"].append(model.name)
    publish_rubric(model.project, Rubric.model_validate(document), by)


@transaction.atomic
def delete_model(model: TrainedModel, by: User | None) -> None:
    """Its scores stay, with the record of what it was trained on."""
    if using := criteria_using(model):
        raise Refusal(f"The rubric uses {model.name} for {', '.join(using)}. Remove it there first.")
    record(model.project, by, "model.remove", f"Removed the model {model.name}")
    delete_blob(Blob.objects.get(pk=model.archive_id))


@transaction.atomic
def delete_benchmark(benchmark: Benchmark, by: User | None) -> None:
    record(benchmark.project, by, "benchmark.remove", f"Removed a benchmark of {benchmark}")
    benchmark.delete()
