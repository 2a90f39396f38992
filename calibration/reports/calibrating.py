"""Making a report, and making it again from the evidence that it kept."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from tempfile import TemporaryFile
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.jobs.blobs import read_blob, store_blob
from annotate.jobs.models import Blob
from annotate.kit.progress import Progress, silent
from annotate.kit.words import listed
from annotate.refusals import Refusal
from calibration.analysis.evidence import Evidence
from calibration.analysis.evidence_file import read_evidence, write_evidence
from calibration.analysis.report import analyse
from calibration.reports.access import reports_of
from calibration.reports.gathering import Gathered
from calibration.reports.models import Report
from calibration.reports.wording.summary import tally


@dataclass(frozen=True)
class KeptEvidence:
    blob: Blob
    sha256: str


def keep_evidence(project: Project, evidence: Evidence) -> KeptEvidence:
    """Reports on the same evidence share one file."""
    with TemporaryFile() as file:
        sha256 = write_evidence(evidence, file)
        same = Report.objects.filter(project=project, evidence_sha256=sha256).defer("text", "pairs").first()
        file.seek(0)
        return KeptEvidence(same.evidence if same else store_blob(project, "evidence.zip", file), sha256)


@transaction.atomic
def store_report(gathered: Gathered, kept: KeptEvidence, findings: Mapping[str, Any], by: User | None) -> Report:
    project = lock_project(gathered.rubric_version.project_id)
    number = (reports_of(project).values_list("number", flat=True).first() or 0) + 1
    created = timezone.now()
    document = {
        "format": findings["format"],
        "project": findings["project"],
        "number": number,
        "created": f"{created:%Y-%m-%dT%H:%M:%SZ}",
        "rubric_version": gathered.rubric_version.number,
        "evidence_sha256": kept.sha256,
        "last_rating": gathered.marks["ratings"]["last"] or None,
        "last_score": gathered.marks["scores"]["last"] or None,
        "made_with": {name: version(name) for name in ("calibrater", "numpy", "scipy", "krippendorff")},
        "simulated": project.simulated,
        **findings,
    }
    record(project, by, "report.create", f"Made report {number}")
    return Report.objects.create(
        project=project,
        number=number,
        rubric_version=gathered.rubric_version,
        evidence=kept.blob,
        evidence_sha256=kept.sha256,
        marks=gathered.marks,
        ratings=findings["ratings"],
        summary=tally(findings["criteria"]),
        created=created,
        **Report.columns_for(document),
    )


def evidence_of(report: Report) -> Evidence:
    return read_evidence(io.BytesIO(b"".join(read_blob(report.evidence))))


def check_replay(report: Report, progress: Progress = silent) -> None:
    """Computes the report again from its evidence, and refuses if any figure differs."""
    again = json.loads(json.dumps(analyse(evidence_of(report), progress)))
    pairs = zip(report.whole_document()["criteria"], again["criteria"], strict=True)
    if differing := [then["id"] for then, now in pairs if not _holds(then, now)]:
        raise Refusal(
            f"{report} comes out differently for {listed(differing)}. "
            "Replay it with the versions of calibrater and NumPy that made it."
        )


def _holds(then: Any, now: Any) -> bool:
    """A later release may add figures, and `coverage` comes from the database."""
    if isinstance(then, dict) and isinstance(now, dict):
        return all(key in now and _holds(value, now[key]) for key, value in then.items() if key != "coverage")
    if isinstance(then, list) and isinstance(now, list):
        return len(then) == len(now) and all(map(_holds, then, now))
    return then == now
