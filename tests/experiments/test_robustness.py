import json
from itertools import product

import pytest
from click.testing import CliRunner
from django.template import Context, Template
from django.urls import reverse

from annotate.ratings.models import Item
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.experiments.commands import robustness
from calibration.experiments.models import PlantedReply, RobustnessCheck
from calibration.experiments.robustness import _finding
from calibration.learning.negatives.words import content_words
from calibration.scorers.protocol import Finding, Scorer
from calibration.scorers.registry import BUILT_IN
from calibration.scores.models import MetricVersion, StoredScore
from tests.experiments.study import exchange
from tests.learning.small_world import STATES, TOPICS
from tests.study import RUBRIC, add_scores

# Each true reply shares no word with its own question, and two with another conversation's.
PROBLEMS = [f"{state} {topic}" for topic, state in product(TOPICS, STATES)]
TRUE = {f"Help with my {own}": f"Is it <i>{PROBLEMS[n - 5]}</i>?" for n, own in enumerate(PROBLEMS)}


class Overlap(Scorer):
    safe_on_server = True
    higher_is = "better"

    def score(self, conversation):
        said, reply = (set(content_words(message["content"])) for message in conversation.messages[-2:])
        return [Finding(len(conversation.messages), len(said & reply))]


class Knowing(Scorer):
    safe_on_server = True

    def score(self, conversation):
        said, reply = (message["content"] for message in conversation.messages[-2:])
        return [Finding(0, TRUE[said] != reply)]


class Failing(Scorer):
    safe_on_server = True

    def score(self, conversation):
        return [Finding(0, None, "it is down")]


@pytest.fixture
def study(project, monkeypatch):
    for kind in (Overlap, Knowing, Failing):
        monkeypatch.setitem(BUILT_IN, kind.__name__.lower(), f"{__name__}:{kind.__name__}")
    scorers = ["overlap", "knowing", "failing", {"type": "patterns", "forbid": ["idiot"]}]
    criteria = [RUBRIC["criteria"][0] | {"scorers": scorers}]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)
    store_transcripts(project, [exchange(f"c{n}", *said) for n, said in enumerate(TRUE.items())])


@pytest.fixture
def check(browser_of, lead, run_jobs):
    def run():
        browser_of(lead).post(reverse("training:robustness", args=["care"]), {"method": "bm25", "size": 30})
        return run_jobs()[0]

    return run


def test_it_tells_a_word_overlap_metric_from_one_that_knows_the_true_reply(study):
    result = CliRunner().invoke(robustness, ["care", "--method", "bm25", "--size", "30", "--json"])
    overlap, knowing, failing, rule = json.loads(result.stdout)["metrics"]
    assert (overlap["finding"], knowing["finding"]) == ("prefers_planted", "prefers_true")
    assert overlap["interval"][1] < 0.5 < knowing["interval"][0]
    assert (rule["finding"], rule["ties"]) == ("indifferent", 30)
    assert (failing["finding"], failing["share"], failing["unscored"]) == ("unscored", None, 30)


def test_planted_replies_never_reach_raters_or_calibration(project, study, check):
    before = [each.messages for each in project.transcripts.order_by("pk")]
    assert check().state == "done"
    assert PlantedReply.objects.exists()
    assert [each.messages for each in project.transcripts.order_by("pk")] == before
    assert not StoredScore.objects.exists()
    assert not Item.objects.exists()


def test_only_a_metric_that_has_scores_is_listed_as_not_checked(project, study, check):
    add_scores(project, [("c0", 0, "imported", "advice", 1)])
    MetricVersion.objects.create(project=project, name="deleted-model", fingerprint="f")
    check()
    assert RobustnessCheck.objects.get().document["not_checked"] == ["imported"]


def test_the_page_shows_findings_and_examples_as_text(study, check, browser_of, lead):
    assert "Fooled" in browser_of(lead).get(check().outcome["url"]).text
    pk = RobustnessCheck.objects.get().pk
    page = browser_of(lead).get(reverse("training:planted", args=["care", pk, 0])).text
    assert (page.count("Planted reply"), "&lt;i&gt;" in page) == (3, True)
    assert browser_of(lead).get(reverse("training:planted", args=["care", pk, 4])).status_code == 404


def test_deleting_a_transcript_removes_its_examples(project, study, check):
    check()
    project.transcripts.all().delete()
    assert not PlantedReply.objects.exists()
    assert "Help with" not in json.dumps(RobustnessCheck.objects.get().document)


def test_a_rubric_with_no_scorers_says_what_to_do_and_offers_no_check(project, browser_of, lead):
    page = browser_of(lead).get("/p/care/models/robustness/").text
    assert ("lists no scorers" in page, "Plant and score" in page) == (True, False)


def test_the_report_can_show_the_latest_check(project, study, check):
    summary = Template("{% load robustness %}{% latest_robustness project %}")
    assert "Plant wrong replies" in summary.render(Context({"project": project}))
    check()
    assert "Fooled" in summary.render(Context({"project": project}))


def test_a_rule_that_only_the_odd_true_reply_breaks_is_not_called_fooled():
    assert _finding(wins=0, losses=6, scored=100, planted=100) == "indifferent"
    assert _finding(wins=0, losses=30, scored=100, planted=100) == "prefers_planted"


def test_a_metric_that_fails_on_most_plantings_is_not_said_to_prefer_the_true_reply():
    assert _finding(wins=10, losses=0, scored=10, planted=10) == "prefers_true"
    assert _finding(wins=10, losses=0, scored=10, planted=100) == "unclear"
