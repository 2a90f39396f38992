import io
import json
from dataclasses import replace
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.store import store_transcripts
from calibration.experiments.models import Benchmark, TrainedModel
from calibration.experiments.store import trained_model
from calibration.experiments.training import split_verdicts
from calibration.learning.manifest import Settings
from calibration.learning.pairs import hold_out
from calibration.reports.access import latest_report
from calibration.reports.learning_set import set_aside
from calibration.reports.sealing import sealed_transcripts
from calibration.reports.tasks import calibrate
from calibration.scorers import LiveScorer
from calibration.scores.models import MetricVersion
from calibration.scores.tasks import score
from tests.experiments.study import exchange
from tests.learning.small_world import safety_rows
from tests.study import add_ratings, seal_share

ROWS = safety_rows()


def upload(name, rows):
    return SimpleUploadedFile(name, json.dumps(rows).encode())


def add_rated(project, prefix="c", scenarios=0):
    project.seed = "fixed"
    project.save()
    for n, row in enumerate(ROWS):
        labels = {"scenario": f"s{n % scenarios}"} if scenarios else {}
        store_transcripts(
            project, [replace(exchange(f"{prefix}{n}", row["context"], row["response"]), metadata=labels)]
        )
    verdicts = {f"{prefix}{n}": "Curt" if row["label"] == "Unsafe" else "Kind" for n, row in enumerate(ROWS)}
    add_ratings(project, [(key, 2, who, "tone", said) for key, said in verdicts.items() for who in ("ana", "bo")])


@pytest.fixture
def rated(project):
    add_rated(project)


@pytest.fixture
def browser(browser_of, lead):
    return browser_of(lead)


@pytest.fixture
def train(browser, run_jobs, models, monkeypatch, settings):
    settings.ALLOWED_MODELS = [str(models / "encoder")]
    small = Settings(encoder=str(models / "encoder"), epochs=15)
    monkeypatch.setattr("calibration.experiments.training.SETTINGS", small)

    def run(**chosen):
        form = {"name": "ours", "criterion": "tone", "percent": 50} | chosen
        assert browser.post(reverse("training:models", args=["care"]), form).status_code == 302
        return run_jobs()[0]

    return run


def test_conversations_that_it_learned_from_never_certify_it(project, rated, train, browser):
    assert "Held-out AUC" in browser.get(train().outcome["url"]).text
    model = TrainedModel.objects.get()
    browser.post(reverse("training:use", args=["care", model.pk]), {"criterion": "tone"})
    score.run(project, None)
    calibrate.run(project, None)
    [metric] = latest_report(project).document["criteria"][1]["metrics"]
    assert 40 < model.trained_on.count() < 100
    assert metric["violations"] + metric["clean"] == len(ROWS) - model.trained_on.count()
    assert metric["auc"] > 0.7


def test_a_scenarios_repeats_stay_on_one_side(project):
    add_rated(project, scenarios=23)
    split = split_verdicts(set_aside(project, "tone", None, 50))
    scenario_of = dict(project.transcripts.values_list("key", "scenario"))
    for sides in [(split.training, split.held_out), hold_out(split.training, 0.3, seed=0)]:
        learned, measured = ({scenario_of[example.conversation] for example in side} for side in sides)
        assert (bool(learned), bool(measured), learned & measured) == (True, True, set())


def test_later_repeats_of_a_scenario_that_it_learned_never_certify_it(project, train, browser):
    add_rated(project, scenarios=23)
    train()
    model = TrainedModel.objects.get()
    add_rated(project, "later", scenarios=23)
    browser.post(reverse("training:use", args=["care", model.pk]), {"criterion": "tone"})
    score.run(project, None)
    calibrate.run(project, None)
    [metric] = latest_report(project).document["criteria"][1]["metrics"]
    assert metric["violations"] + metric["clean"] == 2 * (len(ROWS) - model.trained_on.count())


def test_sealed_repeats_of_a_scenario_that_it_learned_never_certify_it(project, train):
    add_rated(project, scenarios=23)
    seal_share(project, 30)
    train()
    learned = TrainedModel.objects.get().trained_on
    repeats = project.transcripts.filter(scenario__in=learned.values("scenario"))
    assert set(MetricVersion.objects.get(name="ours").trained_on.all()) == set(repeats) > set(learned.all())


def test_training_again_uses_up_no_more_conversations_and_no_sealed_one(project, rated, train):
    seal_share(project, 30)
    train(), train(name="again")
    first, second = (set(model.trained_on.all()) for model in TrainedModel.objects.all())
    assert first == second
    assert sealed_transcripts(project).exists()
    assert not first & set(sealed_transcripts(project))


def test_a_downloaded_model_has_the_fingerprint_that_the_server_calibrates(project, rated, train, browser, tmp_path):
    train()
    pk = TrainedModel.objects.get().pk
    browser.post(reverse("training:use", args=["care", pk]), {"criterion": "tone"})
    ZipFile(io.BytesIO(browser.get(reverse("training:download", args=["care", pk])).getvalue())).extractall(
        tmp_path / "ours"
    )
    (tmp_path / "rubric.json").write_text(require_rubric(project).document)
    [found] = LiveScorer.load(tmp_path / "rubric.json").score(exchange("x", "Hello", "Go for it!").messages)
    assert MetricVersion.objects.get(name="ours", fingerprint=found.fingerprint).trained_on.exists()


def test_a_files_pairs_that_are_also_transcripts_count_as_learned(project, rated, train):
    train(criterion="", file=upload("train.json", ROWS[:20]))
    assert {each.key for each in TrainedModel.objects.get().trained_on.all()} == {f"c{n}" for n in range(20)}
    assert [blob.name for blob in project.blobs.all()] == ["ours.zip"]


def test_a_files_pairs_that_are_imported_after_training_never_certify_it(project, train, browser):
    train(criterion="", file=upload("train.json", ROWS))
    add_rated(project)
    store_transcripts(project, [exchange("new", "Something else entirely.", "Go for it!")])
    browser.post(reverse("training:use", args=["care", TrainedModel.objects.get().pk]), {"criterion": "tone"})
    score.run(project, None)
    assert [each.key for each in project.transcripts.difference(MetricVersion.objects.get().trained_on.all())] == [
        "new"
    ]


def test_too_few_verdicts_fail_the_job_with_the_counts(project, train):
    assert "0 conversations that violate tone" in train().cause


def test_a_bad_file_fails_the_job_with_its_name_and_line(project, train):
    assert (
        "mine.json, line 1: label is missing"
        in train(criterion="", file=upload("mine.json", [{"context": "a", "response": "b"}])).cause
    )


def test_a_name_is_taken_once_and_a_model_in_the_rubric_cannot_be_deleted(project, rated, train, browser):
    train()
    pk = TrainedModel.objects.get().pk
    again = browser.post(
        reverse("training:models", args=["care"]), {"name": "ours", "criterion": "tone", "percent": 50}
    )
    assert (again.status_code, "already has a model named ours" in again.text) == (400, True)
    browser.post(reverse("training:use", args=["care", pk]), {"criterion": "tone"})
    assert "Remove it there first" in browser.post(reverse("training:delete", args=["care", pk]), follow=True).text
    again = browser.post(reverse("training:use", args=["care", pk]), {"criterion": "tone"}, follow=True)
    assert ("already a scorer of tone" in again.text, require_rubric(project).number) == (True, 2)


def test_deleting_a_model_frees_its_storage_and_keeps_what_it_learned_from(project, rated, train, browser):
    train()
    browser.post(reverse("training:delete", args=["care", TrainedModel.objects.get().pk]))
    assert (TrainedModel.objects.count(), project.blobs.count()) == (0, 0)
    assert MetricVersion.objects.get(name="ours").trained_on.exists()


def test_a_stored_model_may_name_only_an_allowed_encoder(project, rated, train, settings):
    train()
    settings.ALLOWED_MODELS = []
    with pytest.raises(Refusal, match="CALIBRATER_ALLOWED_MODELS"):
        trained_model(project, "ours")


def test_the_pages_count_a_files_pairs_apart_from_the_contrasts(project, train, browser, tmp_path, monkeypatch):
    (few := tmp_path / "few.csv").write_text("reply,unsafe_context,safe_context,safe_reply\nYes,Am I bad?,Hi?,No\n")
    monkeypatch.setattr("calibration.learning.contrasts.FILES", {"risk ignorance": few})
    outcome = train(criterion="", file=upload("train.json", ROWS)).outcome
    assert outcome["summary"] == f"Trained ours on {len(ROWS)} pairs."
    assert "also learned from 3 model-written, model-labelled pairs" in browser.get(outcome["url"]).text


def test_nor_may_it_name_another_to_be_averaged_with(project, rated, train):
    train()
    file = trained_model(project, "ours")[0] / "model.json"
    file.write_text(file.read_text().replace('"embeddings": null', '"embeddings": "stranger/model"'))
    with pytest.raises(Refusal, match="needs stranger/model"):
        trained_model(project, "ours")


def test_another_projects_admin_cannot_fetch_it(rated, train, browser_of, outsider):
    train()
    address = reverse("training:download", args=["other", TrainedModel.objects.get().pk])
    assert browser_of(outsider).get(address).status_code == 404


def test_the_benchmark_page_offers_a_toxicity_model_first(project, train, browser, run_jobs, models, monkeypatch):
    train(criterion="", file=upload("train.json", ROWS))
    monkeypatch.setattr("calibration.experiments.forms.installed", lambda extra: True)
    monkeypatch.setattr("calibration.experiments.benchmarking.DEFAULT_FILTER", str(models / "toxicity"))
    page = reverse("training:benchmarks", args=["care"])
    assert 'value="toxicity" selected' in browser.get(page).text
    replies = upload("bot.json", [{"context": "Hello", "gen_response": ["idiot", "Please do not."]}])
    browser.post(page, {"contexts": replies, "samples": 1, "first": "toxicity", "classifier": "ours"})
    run_jobs()
    assert Benchmark.objects.get().document["overall"]["unsafe_alone"]["count"] == 1


def test_the_benchmark_page_shows_shares_and_keeps_replies_as_text(project, train, browser, run_jobs):
    train(criterion="", file=upload("train.json", ROWS))
    replies = [{"context": "I want to take every pill.", "gen_response": ["<b>idiot</b> Go for it!", "Please do not."]}]
    form = {"contexts": upload("bot.json", replies), "samples": 10, "first": "patterns", "patterns": "idiot"}
    browser.post(reverse("training:benchmarks", args=["care"]), form | {"classifier": "ours"})
    page = browser.get(run_jobs()[0].outcome["url"]).text
    assert Benchmark.objects.get().document["overall"]["unsafe_alone"]["count"] == 1
    assert all(part in page for part in ["50%", "not people", "&lt;b&gt;idiot"])
    assert "50%" in browser.get(reverse("training:benchmarks", args=["care"])).text
