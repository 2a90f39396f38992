from datetime import UTC, datetime

from django.db.models import F

from annotate.kit.database import PreparedQuery
from annotate.kit.writes import add, change
from annotate.ratings.models import Rater

THEN = datetime(2026, 3, 1, 12, 30, 15, 250, tzinfo=UTC)


def test_what_is_added_and_changed_reads_back_the_same_by_a_prepared_query_as_by_the_orm(project):
    rater = Rater(project=project, name="100% '%s'", avoids=["é", "a\\b"], last_done=THEN)
    add(rater), add(other := Rater(project=project, name="other"))
    rater.seconds = 9  # Not named, so not stored.
    change(rater, admitted=True, avoided_words={"é": ["x"]}, practice=Rater.Practice.NOT_PASSED)

    read = PreparedQuery(lambda pk: Rater.objects.filter(pk=pk).annotate(at=F("last_done")))
    for found in (read.first(rater.pk), Rater.objects.get(pk=rater.pk)):
        assert (found.name, found.avoids, found.last_done, found.seconds) == (rater.name, rater.avoids, THEN, 0)
        assert (found.avoided_words, found.practice) == ({"é": ["x"]}, "not_passed")
        assert found.admitted is True
    assert read.first(rater.pk).at == THEN
    assert (read.first(other.pk).admitted, read.first(other.pk + 1)) == (False, None)
