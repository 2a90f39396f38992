import hashlib
import re
from collections.abc import Iterator

from annotate.accounts.models import Project
from annotate.ratings.models import Rating
from annotate.rubrics.access import require_rubric
from calibration.reports.gathering.exposure import first_in_view
from calibration.reports.models import Exposure
from calibration.reports.sealing import sealed_transcripts
from calibration.scores.models import MetricVersion
from calibration.studies.exports.origins import Origins
from calibration.studies.imports.rating_table import DETAILS, IN_VIEW, RETIRED
from calibration.studies.paging import pages

COLUMNS = [
    "conversation_id",
    "turn",
    "rater",
    "criterion",
    "value",
    "note",
    *DETAILS,
    "rubric_version",
    "created",
    IN_VIEW,
]
HISTORY_COLUMNS = [*COLUMNS, "revision"]

_FIELDS = [
    "transcript",
    "transcript__key",
    "turn",
    "rater",
    "criterion",
    "rubric_version",
    "created",
    "current",
    "value",
]
_AS_STORED = ["note", "kind", "quote", "filled"]
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d{0,8}|-?(0|[1-9]\d{0,8})\.\d{0,3}[1-9]", re.ASCII)
_YES_OR_NO = {True: "yes", False: "no"}


def rating_rows(project: Project, *, history: bool, pseudonyms: bool) -> Iterator[list[object]]:
    """In the order given, so that on import the same rating stands. Sealed conversations are left out."""
    ratings = Rating.objects.filter(project=project)
    # What is rated from now on would name raters and versions that the lists below lack.
    ratings = ratings.filter(pk__lte=ratings.order_by("-pk").values_list("pk", flat=True).first() or 0)
    raters = {
        pk: _pseudonym(project, name) if pseudonyms else name for pk, name in project.raters.values_list("pk", "name")
    }
    criteria = dict(project.criterion_versions.values_list("pk", "key"))
    versions = dict(project.rubric_versions.values_list("pk", "number"))
    in_force, origins = set(require_rubric(project).criterion_ids.values()), Origins(project)
    # With no scores nobody has read a miss, and the importing project may still seal these.
    exposed = (
        MetricVersion.objects.filter(project=project).exists()
        or Exposure.objects.filter(transcript__project=project).exists()
    )
    for page in pages(ratings, *_FIELDS, *_AS_STORED, size=1000):
        origins.turn_to(pks := {row[0] for row in page})
        sealed = set(sealed_transcripts(project).filter(pk__in=pks).values_list("pk", flat=True))
        in_view = {pk: at.isoformat() for pk, at in first_in_view(project, pks).items()} if exposed else {}
        for transcript, key, turn, rater, criterion, version, created, current, value, *as_stored in page:
            revision = RETIRED if criterion not in in_force else "current" if current else "revised"
            if transcript in sealed or not (history or revision == "current"):
                continue
            *drawn, finished, screened = origins.of(transcript, criteria[criterion])
            answer = [key, turn or None, raters[rater], criteria[criterion], _typed(value), *as_stored]
            row = [*answer, *drawn, _YES_OR_NO[finished], _YES_OR_NO[screened], versions[version]]
            yield [*row, created.isoformat(timespec="seconds"), in_view.get(transcript), *[revision] * history]


def _pseudonym(project: Project, name: str) -> str:
    """The same in every export of this project, and not to be worked out from a list of names."""
    return f"rater-{hashlib.sha256(f'{project.seed}:rater:{name}'.encode()).hexdigest()[:10]}"


def _typed(answer: str) -> object:
    if not _PLAIN_NUMBER.fullmatch(answer):
        return answer
    return float(answer) if "." in answer else int(answer)
