import pytest
from django.db import IntegrityError, transaction

from annotate.kit.database import insert_rows
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.models import Expired
from annotate.transcripts.store import ids_among, store_transcripts

AWKWARD = ["007", "7", "NULL", r"\N", 'a","b', "{a,b}", "end\\", "tab\tand\nline\r", "%s ? 100%", " é 😀 ", "it's"]


def test_rows_are_inserted_in_order_and_as_they_are(project):
    rows = [(2**56 - number, text) for number, text in enumerate([*AWKWARD, ""] * 40)]
    insert_rows(Expired, ["position", "sha256"], iter(rows), project_id=project.pk)
    insert_rows(Expired, ["position", "sha256"], [], project_id=project.pk)
    assert list(Expired.objects.filter(project=project).order_by("pk").values_list("position", "sha256")) == rows


def test_a_row_that_breaks_a_constraint_raises_djangos_error(project):
    with pytest.raises(IntegrityError), transaction.atomic():
        insert_rows(Expired, ["position", "sha256"], [(1, "a"), (None, "b")], project_id=project.pk)
    assert not Expired.objects.exists()


def test_each_key_finds_only_itself(project):
    said = [{"role": "user", "content": "Hello"}]
    ids = store_transcripts(project, [Conversation(key, said) for key in [*AWKWARD, "a", "b"]])
    assert ids == dict(project.transcripts.values_list("key", "pk"))
    for key in AWKWARD:
        assert ids_among(project, [key, "absent"]) == {key: ids[key]}
