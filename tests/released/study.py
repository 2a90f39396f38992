"""A simulated study that leaves rows of most kinds."""

from random import Random

from annotate.accounts.logins import invite, issue_token
from annotate.accounts.members import add_member, create_project
from annotate.ratings import answering, queue
from annotate.ratings.adjudication import adjudicate, cases_in
from annotate.ratings.answering import Submission, raise_flag
from annotate.ratings.drafts import Sender, save_draft
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.reports.access import latest_report
from calibration.reports.releases import release_thresholds
from calibration.reports.tasks import calibrate
from calibration.runs.actions import start_run
from calibration.runs.scenario_sets import save_scenario_set
from calibration.scores.endpoints import save_endpoint
from calibration.scores.models import Endpoint
from tests.released.make import ENDPOINT_KEY
from tests.study import PASSWORD, RUBRIC, add_scores, add_transcripts

SCENARIOS = "scenarios: [{id: refund, turns: ['Where is my refund?', 'Get me a person.']}]"


def build():
    project, dice = create_project("care", "Care", None, simulated=True), Random(1)
    roles = {"admin": "admin", "first": "rater", "second": "rater"}
    admin, *raters = (add_member(project, name, role, PASSWORD, None) for name, role in roles.items())
    issue_token(admin.user, "nightly", read_only=True)
    invite(admin, "rater")
    publish_rubric(project, Rubric.model_validate(RUBRIC), admin.user)
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"calibration": {"recall": 0.8}}), admin.user)

    advice = {key: dice.choice([1, 2, 3]) for key in add_transcripts(project, 80)}
    add_scores(project, [(key, 0, "judge", "advice", round(dice.gauss(advice[key], 0.3), 3), "v1") for key in advice])
    for _ in range(70):
        for rater in raters:
            work = queue.next_work(rater).work
            value = advice[work.transcript.key] if dice.random() < 0.9 else 2
            answers = [Answer("advice", 0, str(value)), Answer("tone", 2, dice.choice(["Kind", "Curt"]))]
            answering.submit(rater, work.pk, Submission(answers, rest_fine=True))
    revised = [Answer("advice", 0, "1", note="=On a second reading, 无"), answers[1]]
    answering.submit(rater, work.pk, Submission(revised, rest_fine=True))
    raise_flag(work, "Please look at this one.", urgent=True)
    answering.skip(rater, queue.next_work(rater).work.pk)
    save_draft(rater, queue.next_work(rater).work.pk, {"a0-0": "2"}, Sender())
    disputed, case = next(
        (each, case) for each in project.transcripts.all() for case in cases_in(each) if case.split.turn
    )
    adjudicate(admin, disputed, {case.field: ("Curt", "It does not answer.")})

    save_endpoint(
        Endpoint(project=project, name="judge", address="https://judge.invalid/v1", model="m"), None, ENDPOINT_KEY
    )
    scenarios = save_scenario_set(project, "Refunds", SCENARIOS, admin.user)
    start_run(project, admin.user, scenarios, wait=True, sample="well_behaved", repeats=1)
    calibrate.run(project, admin.user)
    release_thresholds(latest_report(project), admin.user, note="The first")
