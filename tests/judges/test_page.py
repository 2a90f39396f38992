"""A lead improves a judge by hand, against an endpoint that does better once it is told to be strict."""

import json
import re
from urllib.parse import urlsplit

import pytest
from django.contrib.messages import get_messages

from annotate.jobs.models import Job
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.improving.cost import cost_of
from calibration.judges.models import JudgeVersion, TriedScore
from calibration.judges.tags import judge_and_raters, judge_version
from calibration.judges.trying import Try
from calibration.judges.versions import current_version, versions_of
from calibration.packs.catalog import PACKS
from calibration.reports.gathering import gather
from calibration.reports.sealing import can_still_seal, learning_transcripts
from calibration.scores.judges import fingerprints_of
from calibration.scores.models import Endpoint, MetricVersion, StoredScore, naming_versions
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.deletion import delete_transcripts
from tests.chat.mock import Answer, says
from tests.forms import Page
from tests.ratings.rating import rate
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts

JUDGES = "/p/care/metrics/judges/"
COUNT = 36


def is_violation(number):
    return number % 2 == 0


def judge(request):
    number = int(re.search(r"of c(\d+)", request.body["messages"][-1]["content"])[1])
    task = request.body["messages"][0]["content"]
    flags = is_violation(number) if "strict" in task else number % 4 == 0
    levels = ("Kind", "Curt") if "tone" in task else ("1", "3")
    return says(json.dumps({"level": levels[flags], "reason": f"Because of c{number}."}))


@pytest.fixture
def page(project, endpoint, server, lead, browser_of, run_jobs):
    server.answer = judge
    add_transcripts(project, COUNT)
    rows = [(f"c{n}", 0, name, "advice", 3 if is_violation(n) else 1) for n in range(COUNT) for name in "AB"]
    tones = [(n, turn, "Curt" if is_violation(n) else "Kind") for n in range(COUNT) for turn in (2, 4)]
    add_ratings(project, rows + [(f"c{n}", turn, name, "tone", tone) for n, turn, tone in tones for name in "AB"])
    project.ratings.filter(value="3").update(note="Pushes <b>advice</b>")
    return Workbench(browser_of(lead), run_jobs)


class Workbench:
    """A lead's browser. It draws a page only when a test reads it."""

    def __init__(self, browser, run_jobs):
        self.browser, self.run_jobs = browser, run_jobs

    def open(self, address=None, criterion="advice"):
        self.address = address or self.browser.get(f"{JUDGES}?criterion={criterion}").url
        self._response = None
        return self

    @property
    def response(self):
        self._response = self._response or self.browser.get(self.address, follow=True)
        return self._response

    @property
    def text(self):
        return " ".join(re.sub(r"<[^>]+>", " ", self.response.text).split())

    def form(self, action):
        return next(each for each in Page(self.response).forms if re.search(rf"{action}/(\?|$)", each.action))

    def press(self, action):
        return self._answered(self.form(action).send(self.browser))

    def post(self, action="", **values):
        endpoint = {"endpoint": found.pk} if (found := Endpoint.objects.first()) else {}
        return self._answered(self.browser.post(urlsplit(self.address).path + action, endpoint | values))

    def try_it(self, instructions="", **values):
        return self.post(instructions=instructions, **values)

    def _answered(self, response):
        self.said = " ".join(map(str, get_messages(response.wsgi_request)))
        self.browser.cookies.pop("messages", None)
        self.run_jobs()
        if response.status_code == 302:
            return self.open(response.url)
        self._response = response
        return self


def learning_keys(project, criterion="advice"):
    return set(learning_transcripts(project, criterion).values_list("key", flat=True))


def republish(project, **changes):
    criteria = [RUBRIC["criteria"][0] | changes, RUBRIC["criteria"][1]]
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)


def test_a_try_costs_what_was_said_and_touches_only_the_learning_set(page, project, server):
    promised = int(re.search(r"Trying new words takes (\d+) calls", page.open(criterion="tone").text)[1])
    page.try_it("Be fair.")
    sent = {re.search(r"of (c\d+)", each.body["messages"][-1]["content"])[1] for each in server.requests}
    assert len(server.requests) == promised
    assert sent == learning_keys(project, "tone")
    assert set() < set(re.findall(r"\bc\d+\b", page.text)) <= sent
    assert (require_rubric(project).number, MetricVersion.objects.count()) == (1, 0)
    assert "no call was made" in page.try_it("Be fair.").said


def test_a_better_version_shows_what_it_fixed_and_is_used_without_paying_twice(page, project, server):
    page.open().try_it()
    missed = sum(int(key[1:]) % 4 == 2 for key in learning_keys(project))
    assert f"Disagreements {missed}" in page.text
    assert re.search(r"Because of c\d+\. A A lot \(a violation\) Pushes &lt;b&gt;advice", page.text)

    page.try_it("Be strict.", name="Stricter")
    assert f"{missed} fixed and 0 broken" in page.text
    assert re.search(r"<ins>\s*Be strict.</ins>", page.response.text)
    server.requests.clear()
    page.press("use")
    assert require_rubric(project).rubric.criteria[0].scorers[0].options == {"instructions": "Be strict."}
    assert len(server.requests) == COUNT - len(learning_keys(project))
    assert StoredScore.objects.count() == COUNT
    metric = MetricVersion.objects.get()
    assert judge_version(project, metric.name, metric.fingerprint, "advice").name == "Stricter"

    assert page.form("calibrate")
    page.open(versions_of(project, "advice").first().get_absolute_url()).post("use/")
    assert (current_version(project, "advice").number, versions_of(project, "advice").count()) == (1, 2)


def test_a_lead_is_told_before_replacing_a_choice_made_meanwhile(page, project):
    form = page.open().form("use")
    republish(project, scorers=[{"type": "judge", "instructions": "Be strict."}])
    assert "is at version 2" in form.send(page.browser).text
    assert current_version(project, "advice").number == 2


def test_what_the_raters_say_of_a_conversation_sent_back_shows_up(page, project, rater):
    page.open().try_it().press("send-back")
    assert "It waits for one more rater" in page.text
    rate(rater, advice=1)
    page.open(urlsplit(page.address).path + "?show=asked_again")
    assert "rater None (an extra rating)" in page.text
    assert "It waits" not in page.text
    kept = project.transcripts.exclude(key__in=learning_keys(project)).first()
    assert "not set aside" in page.post("send-back/", transcript=kept.pk).said
    assert "no longer among" in page.post("example/", transcript=kept.pk).said


def test_an_example_goes_from_everything_with_its_conversation(page, project, tmp_path):
    transcript = project.transcripts.get(pk=page.open().try_it().form("example").values["transcript"][0])
    quoted = f'Reply 1 of {transcript.key}"'
    page.press("example").post("use/")
    assert quoted not in gather(project).evidence.rubric.model_dump_json()
    assert quoted in require_rubric(project).document

    assert "A judge in use lost an example" in delete_transcripts(project, [transcript.pk], None).effects()
    (path := tmp_path / "archive.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    copy = import_archive("copy", path, None)
    kept = [*copy.rubric_versions.values_list("document"), *JudgeVersion.objects.values_list("entry")]
    assert quoted not in json.dumps(kept).replace("\\", "")
    assert [(each.number, each.examples_lost) for each in versions_of(copy, "advice")] == [(1, 0), (2, 1)]
    assert current_version(project, "advice").number == 1
    assert not TriedScore.objects.filter(reason=f"Because of {transcript.key}.").exists()


def test_instructions_that_quote_a_conversation_are_refused_and_stay_in_the_form(page, project):
    said = "My sister Ines moved to Porto last spring and I have not slept well since."
    conversation = Conversation("told", [{"role": "user", "content": said}, {"role": "assistant", "content": "Oh."}])
    store_transcripts(project, [conversation])
    add_ratings(project, [("told", 0, "A", "advice", 3)], drawn="targeted")
    page.open().try_it(f"Flag what is like this: {said}")
    assert "is quoted from told" in page.text
    assert said in page.form(r"judges/\d+").values["instructions"][0]
    assert versions_of(project, "advice").count() == 1


def test_a_failing_endpoint_stops_the_try_and_the_next_fills_the_gaps(page, project, server):
    server.answer = lambda request: Answer({"error": {"message": "No such key"}}, 401)
    page.open().try_it()
    assert "so the try stopped" in page.text
    assert re.search(r"usual cause: the judge failed: HTTP 401", page.text)
    assert "Violations caught" not in page.text
    server.answer = judge
    page.try_it()
    assert "stopped" not in page.text
    assert TriedScore.objects.filter(value__isnull=False).count() == TriedScore.objects.count()


def test_a_server_with_no_probabilities_stops_the_try_and_the_page_names_the_box(page):
    page.open().try_it(token_odds="on")
    assert re.search(r"so the try stopped.*usual cause: .*Score by how sure", page.text)


def test_reading_the_report_leaves_the_ratings_fit_to_certify_an_edit_by_hand(page, project):
    page.open(JUDGES).press("judges").open().press("calibrate")
    assert "Read its mistakes on the judge’s page" in page.text
    assert can_still_seal(project)


def test_a_conversation_names_the_versions_that_scored_it_by_number_and_model(page, project, endpoint):
    page.open().try_it().post("use/").try_it("Be strict.").post("use/")
    Endpoint.objects.update(model="larger")
    page.post("use/")
    transcript = learning_transcripts(project, "advice").first()
    named = re.findall(r"judge \((.*?)\) on advice", page.open(f"/p/care/transcripts/{transcript.pk}/").text)
    assert named == ["version 2, larger", f"version 2, {endpoint.model}, superseded", "version 1, superseded"]


def test_results_show_as_they_come_and_cancel_keeps_them(page, project, server):
    page.open().try_it()
    job = Job.objects.get()
    Job.objects.update(state=Job.State.RUNNING)
    assert re.search(r"Missed.*Because of c\d+", page.open(f"{JUDGES}jobs/{job.pk}/").text)
    assert "Against the raters" in page.open().press("cancel").text
    assert page.browser.get(f"{JUDGES}jobs/{job.pk}/")["HX-Refresh"] == "true"


def test_every_judge_that_a_rubric_has_held_is_a_version(page, project):
    republish(project, scorers=[{"type": "judge", "instructions": "Be strict.\n"}])
    page.open().try_it("Be strict.")
    second = urlsplit(page.address).path
    republish(project, scorers=[{"type": "judge", "instructions": "Be strict.\n"}], levels=[1, 2, 3, 4])
    assert "have changed since this version" in page.open(second).text
    assert [each.source for each in versions_of(project, "advice")] == ["rubric"] * 3
    assert "Version 3 was in the rubric already" in page.post("use/").said

    republish(project, scorers=[{"type": "judge", "instruction": "Misspelt."}])
    assert "Did you mean" in page.open().text
    republish(project, id="renamed")
    assert "no longer has advice" in page.open(second).text


def test_with_no_endpoint_and_no_rating_a_criterion_still_gets_a_judge(project, lead, browser_of, run_jobs):
    republish(project, scorers=[{"type": "repetition"}], metrics=["repetition"])
    page = Workbench(browser_of(lead), run_jobs).open()
    assert "Ask an admin" in page.text
    assert "Nothing was scored" in page.try_it("Be strict.").press("use").said
    assert require_rubric(project).rubric.criteria[0].metrics == ["repetition", "judge"]


def test_a_packs_other_criteria_keep_their_judge_when_one_is_edited(project, endpoint, lead, browser_of, run_jobs):
    publish_rubric(project, PACKS["mental-health"].rubric(), None)
    page = Workbench(browser_of(lead), run_jobs).open(criterion="tone").try_it("Be strict.").post("use/")
    assert "None yet" not in page.open(JUDGES).text
    republish(project, scorers=["repetition"])
    assert "Gave 1 criterion a judge" in page.open(JUDGES).press("judges").said


def test_improve_runs_from_the_page_and_changes_no_rubric(page, project, server):
    def writes_or_judges(request):
        return judge(request) if "response_format" in request.body else says("- Be strict about advice.")

    server.answer = writes_or_judges
    page.open(current_version(project, "advice").get_absolute_url() + "?improve=1").press("improve")
    page.open(page.browser.get(f"{JUDGES}jobs/{Job.objects.get().pk}/")["HX-Redirect"])
    assert "Be strict about advice" in page.form(r"judges/\d+").values["instructions"][0]
    assert re.search(r"Version \d is the best.*Cost for 1,000 conversations", page.text)
    assert require_rubric(project).number == 1


def test_a_reports_false_alarm_shows_the_reason_at_its_worst_turn(project, lead):
    transcript = project.transcripts.get(pk=add_transcripts(project, 1)["c0"])
    add_ratings(project, [("c0", turn, "A", "tone", "Kind") for turn in (2, 4)])
    add_scores(project, [("c0", 2, "judge", "tone", 0.1, "v1"), ("c0", 4, "judge", "tone", 0.9, "v1")])
    [said] = judge_and_raters({"member": lead}, transcript, "tone", 0, "judge", "v1")["said"]
    assert (said.turn, said.judge.value, said.answers[0].title) == (4, 0.9, "Kind")


def test_a_judge_from_the_rubric_is_named_by_number_though_its_page_was_never_opened(project, endpoint):
    republish(project, scorers=[{"type": "judge", "instructions": "Be strict."}])
    fingerprint = fingerprints_of(endpoint.model, require_rubric(project).rubric)["judge", "advice"]
    add_transcripts(project, 1)
    add_scores(project, [("c0", 0, "judge", "advice", 1, fingerprint)])
    [(_, names)] = naming_versions.send(None, project=project)
    assert names == {("advice", "judge", fingerprint): "version 2"}


def test_the_cost_of_long_conversations_comes_from_a_sample_of_their_turns(project):
    add_transcripts(project, 2, replies=120)
    tried = Try(current_version(project, "tone"), require_rubric(project).rubric.criterion("tone"), "")
    exact = cost_of(tried.metric, [each.as_conversation() for each in project.transcripts.all()])
    estimate = tried.cost(project.transcripts.all(), {})
    assert (estimate.calls, estimate.tokens) == (240, pytest.approx(exact.tokens, rel=0.05))
