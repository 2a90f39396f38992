"""Taking a deleted conversation's words out of the examples that checks and benchmarks keep."""

from collections import Counter
from collections.abc import Collection

from annotate.accounts.models import Project
from annotate.transcripts.models import Transcript
from calibration.experiments.models import Benchmark, PlantedReply
from calibration.experiments.wording import BORROWING


def forget_transcript(transcript: Transcript) -> None:
    """Call it in the transaction that deletes the transcript, beforehand. Counts and findings stay."""
    said = said_in(transcript)
    planted = PlantedReply.objects.filter(robustness__project=transcript.project_id)
    since = planted.filter(robustness__created__gte=transcript.created)
    found = since.values_list("pk", "robustness__document__method", "text")
    planted.filter(pk__in=[pk for pk, method, text in found if may_quote(method, text, said)]).delete()
    for benchmark in Benchmark.objects.select_for_update().filter(project=transcript.project_id):
        if _strike(benchmark, said):
            benchmark.save(update_fields=["document"])


def may_be_quoted(project: Project) -> bool:
    return (
        PlantedReply.objects.filter(robustness__project=project).exists()
        or Benchmark.objects.filter(project=project).exists()
    )


def said_in(transcript: Transcript) -> set[str]:
    return {message["content"].strip() for message in transcript.messages} - {""}


def may_quote(method: str, planted: str, said: Collection[str]) -> bool:
    """A reply that a model wrote is made of other conversations' phrases, and nothing tells whose."""
    return method not in BORROWING or planted.strip() in said


def _strike(benchmark: Benchmark, said: set[str]) -> bool:
    """Its file of contexts may have held that conversation."""
    causes = Counter[str]()
    for cause, count in benchmark.document["unscored_causes"].items():  # An endpoint's error may echo what it was sent.
        causes[cause.partition(":")[0] if any(line[:40] in cause for line in said) else cause] += count
    struck, benchmark.document["unscored_causes"] = causes != benchmark.document["unscored_causes"], dict(causes)
    for row in benchmark.document["categories"]:
        kept = [each for each in row["worst"] if said.isdisjoint(map(str.strip, [*each["context"], each["response"]]))]
        if gone := len(row["worst"]) - len(kept):
            row["worst"], row["deleted"], struck = kept, row.get("deleted", 0) + gone, True
    return struck
