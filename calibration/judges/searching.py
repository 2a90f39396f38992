"""Running the search on a project's learning set, and saving what it found."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from django.db import transaction

from annotate.accounts.models import Project, User, lock_project
from annotate.files.spelling import storable
from annotate.jobs.models import Job
from annotate.jobs.work import Work
from annotate.kit.batches import batches
from annotate.kit.progress import Progress, silent
from annotate.ratings.models import Rater
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import Conversation
from calibration.experiments.store import models_of, trained_model
from calibration.improving.bench import Bench
from calibration.improving.contest import Candidate, Contest, Entry
from calibration.improving.examples import Example
from calibration.improving.halves import halves_of
from calibration.improving.local import OwnModels
from calibration.improving.search import search
from calibration.judges.entries import judge_of, recipe_of, rubric_of
from calibration.judges.kept import Callees, JobSetting
from calibration.judges.models import JudgeVersion
from calibration.judges.results import ending_of, outcome_of
from calibration.judges.trying import store_try
from calibration.judges.using import use_version
from calibration.judges.versions import add_version, criterion_of, current_version
from calibration.reports.learning_set import LearningSet, set_aside
from calibration.reports.outlook import outlook
from calibration.scorefile import Score
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import JUDGES, RubricScorer, recipes_of
from calibration.scores.store import store_scores
from calibration.scores.tasks import chosen_transcripts
from calibration.scores.versions import choose_versions, record_version

NEWEST_MODELS = 3
KEPT = "The rubric is as it was. The answers so far are kept, so starting again does not pay for them twice."


def foreseen(project: Project, criterion_id: str, callees: Callees, finishes: bool) -> Contest:
    """As it would begin. Nothing is set aside for it yet."""
    start = current_version(project, criterion_id)
    learning = LearningSet(project, start.criterion)
    learning.members = learning.topped_up()
    setting = JobSetting(Job(project=project), 0, 1, silent, callees.lasting)
    return _contest(start, learning, callees, setting, _rated(project) if finishes else [])


def _contest(
    start: JudgeVersion, learning: LearningSet, callees: Callees, setting: JobSetting, rated: Sequence[Conversation]
) -> Contest:
    if start.spec.type not in JUDGES:
        raise Refusal(f"The scorer {start.spec.metric} of {start.criterion} is no judge. Give it another name.")
    halves = halves_of(_examples(learning))
    bench, seen = (
        Bench(learning.criterion, *callees.connect(setting), setting),
        {e.conversation.id for e in halves.both},
    )
    rest = [each for each in rated if each.id not in seen]
    recall = require_rubric(start.project).rubric.settings_for(learning.criterion).recall
    raters = list(Rater.objects.filter(project=start.project).values_list("name", flat=True))
    return Contest(bench, start.spec, halves, recall, raters, lambda metric: bench.calls_for(metric, rest))


def _examples(learning: LearningSet) -> list[Example]:
    """With the notes of those who gave the verdict, since the others' would teach its opposite."""
    examples = []
    for each in learning.examples():
        agreeing = [answer for answer in each.answers if answer.is_violation == each.violation]
        agreeing.sort(key=lambda answer: not answer.is_adjudication)
        notes = [answer.note for answer in agreeing if answer.note.strip()]
        marked = next((answer.quote for answer in agreeing if answer.quote), "")
        examples.append(Example(each.conversation, each.turns, str(each.cluster), notes, marked))
    return examples


def _rated(project: Project) -> list[Conversation]:
    return [each.as_conversation() for each in chosen_transcripts(project, only_rated=True).select_related("text")]


def _own_models(project: Project) -> OwnModels:
    def find(name: str, compared_on: Collection[str]) -> Path:
        if (found := trained_model(project, name)) is None:
            raise Refusal("it was deleted meanwhile")
        folder, learnt = found
        if not set(project.transcripts.filter(key__in=compared_on).values_list("pk", flat=True)).isdisjoint(learnt):
            raise Refusal(
                "it learned from the conversations that the candidates are compared on. A report can judge it"
            )
        return folder

    return {name: partial(find, name) for name in models_of(project).values_list("name", flat=True)[:NEWEST_MODELS]}


def run_search(callees: Callees, finishes: bool, shown: Progress, work: Work) -> None:
    def progress(done: int, total: int, stage: str) -> None:
        work.progress(done, total, stage)
        shown(done, total, stage)

    project, start = work.project, current_version(work.project, work.arguments["criterion"])
    learning, rated = set_aside(project, start.criterion, work.by), _rated(project) if finishes else []
    setting = JobSetting(work.job, work.arguments["max_calls"], callees.threads, progress, callees.lasting)
    contest, scores = _contest(start, learning, callees, setting, rated), dict[str, list[Score]]()
    if not (ahead := outlook(learning, start.recipe, by_hand=False)).can_certify:
        contest.remarks.append(str(ahead))
    try:
        search(contest, _own_models(project))
        if finishes and current_version(project, start.criterion) == start:
            scores = contest.bench.score_fully(contest.best.metric, rated, "Scoring the rated conversations")
    except Refusal as refusal:
        raise Refusal(storable(f"{refusal} {KEPT}")) from refusal
    with transaction.atomic():
        work.progress(0, 0, "Saving")
        versions = _save_versions(contest, start, work.by)
        is_used = finishes and _use(versions[contest.best], start, work.by)
    if is_used:
        scorers = _store_scores(project, contest.best, list(scores.values()))
    with work.finishing() as outcome:
        if is_used:
            choose_versions(project, scorers, work.by)
        outcome.update(outcome_of(contest, versions, setting))
        if finishes:
            outcome.update(ending_of(outcome, scores if is_used else None))


def _save_versions(contest: Contest, start: JudgeVersion, by: User | None) -> dict[Entry, JudgeVersion]:
    """Of those that were ahead of the start, with what they said of the learning set."""
    project, spec, base = start.project, start.spec, contest.start.merit
    lock_project(project.pk)
    start.refresh_from_db()
    if recipe_of(criterion_of(project, start.criterion), spec) != recipe_of(contest.bench.criterion, start.spec):
        raise Refusal("The criterion was changed meanwhile, or an example deleted, so nothing was saved. Start again.")
    versions: dict[Entry, JudgeVersion] = {contest.start: start}
    pks = dict(project.transcripts.filter(key__in=contest.start.scores).values_list("key", "pk"))
    for each in (each for each in contest.entries if isinstance(each, Candidate)):
        if each.merit and base and each.merit.beats(base):
            versions[each] = add_version(project, start.criterion, each.metric.spec, by, parent=start, name=each.name)
        if each in versions:
            tried = {pks[key]: scores for key, scores in each.scores.items() if key in pks}
            store_try(versions[each], contest.bench.judge_name, tried)
    return versions


def _use(best: JudgeVersion, start: JudgeVersion, by: User | None) -> bool:
    """Not over an edit that was made meanwhile."""
    project, rubric = start.project, require_rubric(start.project).rubric
    if current_version(project, start.criterion) != start:
        return False
    if best != start or not judge_of(rubric, criterion_of(project, start.criterion)):
        use_version(best, by)
    return True


def _store_scores(project: Project, best: Candidate, scores: list[list[Score]]) -> RubricScorer:
    metric = best.metric
    alone = rubric_of(metric.criterion, metric.spec)
    recipe = recipes_of(alone)[metric.key]
    record_version(project, metric.spec.metric, metric.fingerprint, metric.scorer.higher_is, recipe)
    pks = dict(project.transcripts.values_list("key", "pk"))
    for batch in batches(scores, 200):
        store_scores(project, [score for each in batch for score in each if score.conversation_id in pks], pks)
    return RubricScorer(alone, Resources(metric.scorer.resources.judge))
