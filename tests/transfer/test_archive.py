import io
import zipfile
from unittest.mock import Mock

import pytest

from annotate.accounts.models import Project
from annotate.jobs.models import Chunk
from annotate.ratings.models import Rating
from annotate.refusals import BadFile, Conflict
from calibration.reports.access import latest_report
from calibration.transfer.archive import archived_tables, export_archive, import_archive
from tests.files.saving import save
from tests.study import add_ratings, add_scores, add_transcripts
from tests.transfer.test_exports import everything_in, fill, report_of


def test_an_archive_makes_the_same_project_elsewhere_with_no_logins(project, lead, tmp_path):
    fill(project, tmp_path, seed=5)
    project.raters.filter(name="ana").update(user=lead.user)
    report_of(project)
    content = b"".join(export_archive(project, None).chunks)
    copy = import_archive("copy", save(tmp_path, content), None)
    assert [each.rows(copy).count() for each in archived_tables()] == [
        each.rows(project).count() for each in archived_tables()
    ]
    assert latest_report(copy).document == latest_report(project).document
    assert everything_in(copy) == everything_in(project)
    assert (copy.name, copy.seed) == (project.name, project.seed)
    assert not copy.memberships.exists()
    assert not copy.raters.exclude(user=None).exists()
    assert not Rating.objects.filter(project=copy).exclude(transcript__project=copy, rater__project=copy).exists()
    with pytest.raises(Conflict, match="already a project named copy"):
        import_archive("copy", save(tmp_path, content), None)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("manifest.json", lambda content: content.replace(b"archive/1", b"archive/2"), "Upgrade"),
        ("tables/ratings.rating.jsonl", lambda content: content.replace(b'"note"', b'"mood"'), "Upgrade"),
        ("tables/ratings.rating.jsonl", lambda content: content.replace(b'"rater_id": ', b'"rater_id": 9'), "damaged"),
        ("tables/scores.storedscore.jsonl", lambda content: b"", "damaged"),
    ],
)
def test_a_damaged_or_newer_archive_leaves_nothing_behind(project, tmp_path, member, change, message):
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, "ana", "advice", 1)])
    add_scores(project, [("c0", 0, "judge", "", 1.0)])
    with (
        zipfile.ZipFile(io.BytesIO(b"".join(export_archive(project, None).chunks))) as good,
        zipfile.ZipFile(tmp_path / "bad", "w") as bad,
    ):
        for name in good.namelist():
            bad.writestr(name, change(good.read(name)) if name == member else good.read(name))
    with pytest.raises(BadFile, match=message):
        import_archive("copy", tmp_path / "bad", None)
    assert list(Project.objects.all()) == [project]


def test_an_archive_is_refused_if_a_reports_evidence_cannot_be_read(project, tmp_path):
    fill(project, tmp_path, seed=5)
    report_of(project)
    chunks = Chunk.objects.filter(blob=latest_report(project).evidence)
    chunks.update(content=bytes(len(chunks.get().content)))
    with pytest.raises(BadFile, match="damaged"):
        import_archive("copy", save(tmp_path, b"".join(export_archive(project, None).chunks)), None)


def test_an_import_that_is_interrupted_leaves_no_half_project(project, tmp_path):
    add_transcripts(project, 1)
    content = b"".join(export_archive(project, None).chunks)
    with pytest.raises(KeyboardInterrupt):
        import_archive("copy", save(tmp_path, content), None, Mock(side_effect=KeyboardInterrupt))
    assert Project.objects.get() == project
