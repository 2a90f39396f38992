"""A conversation that resumed repeats its first part, so the two are never independent evidence."""

from annotate.transcripts.conversation import Conversation
from annotate.transcripts.resuming import as_part
from annotate.transcripts.store import store_transcripts
from calibration.reports.learning_set import LearningSet
from calibration.reports.sealing import like
from calibration.scores.models import MetricVersion
from tests.study import add_transcripts, conversation


def test_the_parts_of_a_conversation_are_one_cluster_and_what_has_learnt_one_knows_all(project):
    add_transcripts(project, 2)
    said = conversation("c0").messages
    store_transcripts(project, [as_part(Conversation("c0", said * n), f"c0~{n}") for n in (2, 3)])
    found, parts = LearningSet(project, "advice"), {"c0", "c0~2", "c0~3"}
    assert list(found.study.clusters == found.study.clusters[0]) == [True, True, True, False]
    assert len(set(found._lots)) == 2
    for key in parts:
        one, version = project.transcripts.filter(key=key), MetricVersion.objects.create(project=project, name=key)
        version.trained_on.set(one)
        assert (
            {each.key for each in like(project, one)} == {each.key for each in version.trained_on_anywhere()} == parts
        )
