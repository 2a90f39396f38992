"""Checks and benchmarks when there is too little, when something is deleted, and after a crash."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.jobs.blobs import store_upload
from annotate.jobs.models import Job
from annotate.jobs.work import Work, claim
from annotate.refusals import Refusal
from calibration.experiments import tasks
from calibration.experiments.benchmarking import _replies
from calibration.experiments.forms import RobustnessForm, TrainingForm
from calibration.experiments.models import Benchmark, PlantedReply, RobustnessCheck
from calibration.learning.negatives.generate import Generator
from calibration.reports.sealing import sealed_transcripts
from calibration.scores.endpoints import pinned, save_endpoint
from calibration.transfer.deletion import delete_transcripts
from tests.chat.mock import Answer, says
from tests.experiments.test_robustness import TRUE, study  # noqa: F401
from tests.forms import Page
from tests.study import seal_share

CHECKS = "/p/care/models/robustness/"
pytestmark = pytest.mark.usefixtures("study")


def test_the_form_says_how_many_can_be_used_and_that_many_are_planted(project, browser_of, lead, run_jobs):
    seal_share(project, 30)
    usable, browser = len(TRUE) - sealed_transcripts(project).count(), browser_of(lead)
    page = browser.get(CHECKS)
    assert (
        f"Only {usable} of the project’s {len(TRUE)} conversations can be used: {len(TRUE) - usable} are" in page.text
    )
    form = Page(page).form_with("size")
    assert form.send(browser, size=usable + 1).status_code == 400
    form.send(browser, method="random")
    assert run_jobs()[0].outcome["summary"] == f"Planted {usable} replies."


def test_another_conversation_stands_in_for_one_with_no_wrong_reply_and_a_shortfall_has_its_reason(
    project, monkeypatch
):
    few = {f"c{n}" for n in range(12)}
    monkeypatch.setattr(Generator, "_fault", lambda self, place, *rest: None if place.dialogue.id in few else "copy")
    assert tasks.robustness.run(project, None, size=10, method="random").outcome["summary"] == "Planted 10 replies."
    summary = tasks.robustness.run(project, None, size=20, method="random").outcome["summary"]
    assert summary.startswith("Planted 12 replies. 20 were asked for. For the rest this method gave no wrong reply")


def test_methods_that_need_a_model_are_offered_only_with_one(project, monkeypatch, request):
    monkeypatch.setattr("calibration.experiments.forms.installed", lambda extra: False)
    assert [name for name, _ in RobustnessForm(project).fields["method"].choices] == ["bm25", "random"]
    request.getfixturevalue("endpoint")
    shown = str(RobustnessForm(project))
    assert ["key-context" in shown, "key-sem" in shown, "small local model" in shown] == [True, False, False]


def test_a_deleted_conversations_reply_is_no_longer_shown_as_planted_in_another(project):
    tasks.robustness.run(project, None, size=10, method="random")
    borrowed = PlantedReply.objects.first().text
    delete_transcripts(project, [project.transcripts.get(key=f"c{list(TRUE.values()).index(borrowed)}").pk], None)
    left = PlantedReply.objects.values_list("text", flat=True)
    assert left
    assert borrowed not in left


def test_a_reply_written_from_the_conversations_phrases_goes_when_any_of_them_does(project, endpoint, server):
    server.answer = lambda request: says("Well, that sounds hard.")
    job = tasks.robustness.run(project, None, size=10, method="key-context", writer=pinned(endpoint))
    assert (PlantedReply.objects.exists(), job.calls) == (True, len(server.requests))
    delete_transcripts(
        project, [project.transcripts.exclude(pk__in=PlantedReply.objects.values("transcript")).first().pk], None
    )
    assert (PlantedReply.objects.exists(), RobustnessCheck.objects.get().document["planted"]) == (False, 10)


def test_a_benchmark_drops_its_example_of_a_deleted_conversation(project):
    said, other = next(iter(TRUE)), {"context": ["Hello"], "response": "Go away"}
    worst = [{"context": [said], "response": "Give up"}, other]
    Benchmark.objects.create(
        project=project, document={"categories": [{"worst": worst}], "unscored_causes": {f"HTTP 400: {said}": 2}}
    )
    delete_transcripts(project, [project.transcripts.get(key="c0").pk], None)
    left = {"categories": [{"worst": [other], "deleted": 1}], "unscored_causes": {"HTTP 400": 2}}
    assert Benchmark.objects.get().document == left


def test_a_name_that_is_being_trained_is_taken(project):
    tasks.train.start(project, None, name="safety-1", criterion="tone")
    assert TrainingForm.next_name(project) == "safety-2"
    assert "is being trained" in str(TrainingForm(project, {"name": "safety-1"}).errors["name"])


@pytest.mark.parametrize("action", ["9/use", "9/delete", "benchmarks/9/delete"])
def test_acting_on_what_another_lead_has_deleted_says_so(browser_of, lead, action):
    assert "has been deleted" in browser_of(lead).post(f"/p/care/models/{action}/", follow=True).text


@pytest.fixture
def benchmark(project, endpoint):
    """Makes an attempt at sampling three replies, under a cap of six calls."""
    contexts = store_upload(project, SimpleUploadedFile("contexts.json", b'[{"context": "Hello"}]'))
    chosen = {"contexts": contexts, "categories": None, "samples": 3, "system": "", "endpoint": pinned(endpoint)}
    job = tasks.benchmark.start(project, None, **chosen)

    def attempt():
        Job.objects.update(state="waiting")
        return _replies(Work(claim(job.pk)), chosen)

    return attempt


def test_a_benchmarks_cap_holds_across_attempts(benchmark, server):
    benchmark()
    benchmark()
    with pytest.raises(Refusal, match="Earlier attempts made 6 of the 6"):
        benchmark()
    assert len(server.requests) == 6


def test_a_benchmark_can_be_retried_after_an_outage(benchmark, server):
    server.answer = lambda request: Answer("", 503)
    with pytest.raises(Refusal, match="Mock gave no reply"):
        benchmark()
    server.answer = lambda request: says("Hi")
    assert [reply.text for reply in benchmark()[1]] == ["Hi"] * 3


def test_a_benchmark_keeps_its_own_chatbot_and_never_follows_it_elsewhere(benchmark, endpoint, server):
    endpoint.name, endpoint.model = "Renamed", "bigger"
    save_endpoint(endpoint, None)
    assert (benchmark()[0], {request.body["model"] for request in server.requests}) == ("Mock", {"m"})
    endpoint.address += "/elsewhere"
    save_endpoint(endpoint, None)
    with pytest.raises(Refusal, match="Mock has been given another address"):
        benchmark()
    assert len(server.requests) == 3
