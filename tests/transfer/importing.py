from annotate.ratings.models import Rating
from calibration.scores.models import StoredScore
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.importing import File, import_files
from tests.files.saving import save

HEADER = "conversation_id,turn,rater,criterion,value\n"


def bring(project, folder, kind, *contents, **options):
    files = [File(save(folder, content), f"file {number}") for number, content in enumerate(contents, 1)]
    return import_files(project, files, ImportOptions(kind=kind, **options), by=None)[-1]


def ratings_of(project, **where):
    ratings = Rating.objects.filter(project=project, **where or {"current": True}).order_by("pk")
    return list(ratings.values_list("transcript__key", "turn", "rater__name", "criterion__key", "value"))


def scores_of(project):
    scores = StoredScore.objects.filter(metric__project=project, current=True).order_by("pk")
    return list(scores.values_list("transcript__key", "turn", "metric__name", "criterion", "value"))


def record_of(conversation):
    return {"id": conversation.id, "messages": conversation.messages, "metadata": conversation.metadata}
