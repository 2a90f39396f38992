from django.db.models import Q, QuerySet

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript
from calibration.training.models import Benchmark, RobustnessCheck, TrainedModel


def models_of(project: Project) -> QuerySet[TrainedModel]:
    return TrainedModel.objects.filter(project=project).select_related("project").order_by("-pk")


def known_to(project: Project, *models: TrainedModel) -> QuerySet[Transcript]:
    """What these models learned from, and every repeat of those scenarios, however late it arrived."""
    learned = TrainedModel.trained_on.through.objects.filter(trainedmodel__in=models)
    scenarios = learned.exclude(transcript__scenario="").values("transcript__scenario")
    return project.transcripts.filter(Q(pk__in=learned.values("transcript")) | Q(scenario__in=scenarios))


def benchmarks_of(project: Project) -> QuerySet[Benchmark]:
    return Benchmark.objects.filter(project=project).select_related("project").order_by("-pk")


def checks_of(project: Project) -> QuerySet[RobustnessCheck]:
    return RobustnessCheck.objects.filter(project=project).select_related("project").order_by("-pk")
