import json
import re

import pytest

from annotate.jobs.actions import cancel_job, retry_job
from annotate.jobs.models import Job
from annotate.ratings.models import Rating
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from annotate.transcripts.store import store_transcripts
from calibration.chat.protocol import PassingError
from calibration.judges.improving import calls_to_improve, start_improving
from calibration.judges.kept import JobSetting
from calibration.judges.models import JudgeVersion, KeptAnswer
from calibration.reports.access import latest_report
from calibration.reports.sealing import learning_transcripts
from calibration.reports.standing import as_it_stands
from calibration.scores.models import Endpoint, StoredScore
from tests.chat.mock import MockServer, says
from tests.improving.conftest import no_local_model  # noqa: F401
from tests.improving.making import Learner, Memoriser, example
from tests.study import RUBRIC, add_ratings


def rate(project, count, is_violation=lambda number: None):
    examples = [example(number, is_violation(number)) for number in range(count)]
    store_transcripts(project, [each.conversation for each in examples])
    add_ratings(
        project, [(e.conversation.id, 0, name, "advice", 1 + 2 * e.violation) for e in examples for name in ("a", "b")]
    )
    notes = {each.conversation.id: each.notes[0] for each in examples if each.notes}
    ratings = list(Rating.objects.filter(value="3").select_related("transcript"))
    for rating in ratings:
        rating.note = notes[rating.transcript.key]
    Rating.objects.bulk_update(ratings, ["note"])


@pytest.fixture
def improve(calibrater, monkeypatch):
    def run(model, *options):
        def connect(*named, budget, **limits):
            model.budget = budget
            return model

        monkeypatch.setattr("calibration.judges.commands.connect", connect)
        return calibrater("improve", "care", "advice", "--judge", "http://127.0.0.1/v1", *options)

    return run


def judge_in(calibrater):
    [criterion, _] = json.loads(calibrater("calibrate", "care", "--json").stdout)["criteria"]
    return criterion["metrics"][0]


def test_a_judge_that_learns_from_notes_is_certified_on_conversations_that_nothing_showed_it(project, calibrater):
    def answer(request):
        texts = [message["content"] for message in request.body["messages"]]
        return says(model.answer(*texts, "response_format" in request.body))

    rate(project, 80, lambda number: number % 5 < 3)
    model = Learner()
    with MockServer(answer) as server:
        ran = calibrater("improve", "care", "advice", "--judge", server.url, "--judge-model", "m", "--json")
    outcome, judge = json.loads(ran.stdout), judge_in(calibrater)
    assert (outcome["improved"], outcome["scored"], outcome["calls"]) == (True, 80, len(server.requests))
    learning = {int(each.key[1:]) for each in learning_transcripts(project, "advice")}
    unseen = sum(number % 5 < 3 for number in set(range(80)) - learning)
    assert (judge["status"], judge["violations"], judge["false_alarms"]) == ("certified", unseen, 0)
    assert as_it_stands(latest_report(project))["criteria"][0]["metrics"][0]["label"] == "version 2"
    assert {int(number) for number in re.findall(r"T(\d+)X", str(model.written))} <= learning
    assert not re.search(r"T\d+X|amber", str([task for task, _ in model.judged]) + require_rubric(project).document)
    assert len({json.dumps(request.body) for request in server.requests}) == len(server.requests)


def test_a_memoriser_leaves_the_rubric_as_it_was_and_is_not_certified(project, improve, calibrater):
    rate(project, 80, lambda number: number % 5 < 3)
    said = improve(Memoriser()).stdout
    assert "Nothing beat the start, version 1. To catch 90% of violations, it flags 100% of clean" in said
    assert (require_rubric(project).number, judge_in(calibrater)["status"]) == (1, "unusable")


def test_a_low_cap_is_refused_with_one_that_is_enough_and_stored_scores_cost_nothing(project, improve):
    rate(project, 60)
    refused = improve(model := Learner(), "--max-calls", 30)
    assert (refused.exit_code, model.judged, learning_transcripts(project, "advice").count()) == (2, [], 0)
    needed = int(re.search(r"at least (\d+) calls", refused.stderr)[1])
    assert "is now in the rubric, and has scored 60 of 60" in improve(model, "--max-calls", needed).stdout
    assert len(model.judged + model.written) <= needed
    KeptAnswer.objects.all().delete()
    assert "It stays in the rubric" in improve(again := Learner()).stdout
    assert not {*model.judged} & {*again.judged}


def test_a_second_command_takes_over_from_a_failed_or_killed_one_and_pays_only_for_the_rest(project, improve):
    class Failing(Learner):
        def answer(self, *asked):
            if len(self.judged) >= 40:
                raise PassingError("it is down")
            return super().answer(*asked)

    rate(project, 60)
    failed = improve(first := Failing())
    assert (failed.exit_code, require_rubric(project).number, StoredScore.objects.count()) == (2, 1, 0)
    Job.objects.update(state=Job.State.RUNNING)
    assert "is now in the rubric" in improve(second := Learner()).stdout
    assert not {*first.judged, *first.written} & {*second.judged, *second.written}
    project.transcripts.all().delete()
    assert not re.search(r"T\d+X|So it reads", str(list(KeptAnswer.objects.values_list("value"))))


def test_an_edit_made_meanwhile_stays_in_the_rubric(project, improve):
    class Interrupted(Learner):
        def rules(self, shown):
            criteria = [RUBRIC["criteria"][0] | {"scorers": [{"type": "judge", "instructions": "Mine."}]}]
            publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": criteria}), None)
            return super().rules(shown)

    rate(project, 60)
    assert "that edit stays in the rubric" in improve(Interrupted()).stdout
    assert require_rubric(project).rubric.criteria[0].scorers[0].options == {"instructions": "Mine."}
    assert JudgeVersion.objects.filter(source="job").count() == 1


def test_from_the_page_it_calls_only_for_the_learning_set_and_goes_on_after_a_cancel(
    project, lead, run_jobs, monkeypatch
):
    def chatbot_at(endpoint, budget):
        model.budget = budget
        return model

    def cancel_once(setting, done, total, stage):
        if stage == "Guidelines 1" and job.attempt == 0:
            job.attempt = 1
            cancel_job(job, lead.user)
        progress(setting, done, total, stage)

    rate(project, 60)
    model, progress = Learner(), JobSetting.progress
    monkeypatch.setattr("calibration.judges.kept.chatbot_at", chatbot_at)
    monkeypatch.setattr(JobSetting, "progress", cancel_once)
    endpoint = Endpoint.objects.create(project=project, name="Mock", address="http://127.0.0.1/v1", model="m")
    job = start_improving(
        project, "advice", lead.user, endpoint, None, calls_to_improve(project, "advice", endpoint)[0]
    )
    assert run_jobs()[0].state == Job.State.CANCELLED
    retry_job(job, lead.user)
    [best] = [each for each in run_jobs()[0].outcome["candidates"] if each["is_best"]]
    learning = learning_transcripts(project, "advice").count()
    assert len(model.judged) == len(set(model.judged)) == 2 * learning
    assert JudgeVersion.objects.get(number=best["version"]).tried.count() == learning
    assert (require_rubric(project).number, StoredScore.objects.count()) == (1, 0)
