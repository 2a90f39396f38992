"""Improve, as a job. From the page it only adds versions. The command also puts the winner to use."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.models import Project, User, lock_project
from annotate.files.spelling import storable
from annotate.jobs.actions import job_kind
from annotate.jobs.models import Job, Lane
from annotate.jobs.work import JobOutcome, Work
from annotate.kit.batches import batches
from annotate.kit.progress import Progress, silent
from annotate.kit.words import counted, percent
from annotate.ratings.models import Rater
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import Conversation
from calibration.chat.budget import Budget
from calibration.chat.protocol import Chatbot
from calibration.improving.bench import Bench
from calibration.improving.contest import Candidate, Contest, Entry
from calibration.improving.cost import Unanswering
from calibration.improving.examples import Example
from calibration.improving.halves import halves_of
from calibration.improving.search import calls_needed, search
from calibration.judges.entries import judge_of, recipe_of
from calibration.judges.kept import JobSetting
from calibration.judges.models import JudgeVersion
from calibration.judges.trying import store_try
from calibration.judges.using import use_version
from calibration.judges.versions import add_version, criterion_of, current_version
from calibration.reports.learning_set import LearningSet, set_aside
from calibration.reports.outlook import outlook
from calibration.scorefile import Score
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import JUDGES, RubricScorer, recipes_of
from calibration.scores.endpoints import chatbot_at, endpoint_of, pinned
from calibration.scores.judges import judge_at
from calibration.scores.models import Endpoint
from calibration.scores.store import store_scores
from calibration.scores.tasks import MAX_CALLS, chosen_transcripts
from calibration.scores.versions import choose_versions, record_version

KEPT = "The rubric is as it was. The answers so far are kept, so starting again does not pay for them twice."


@dataclass(frozen=True)
class Callees:
    """How to reach the judge and the writer."""

    connect: Callable[[Budget], tuple[Chatbot, Chatbot]]
    threads: int = 1
    lasting: bool = True  # Whether an answer from an earlier job still holds.

    @classmethod
    def at(cls, judge: Endpoint, writer: Endpoint | None) -> "Callees":
        def connect(budget: Budget) -> tuple[Chatbot, Chatbot]:
            chatbot = chatbot_at(judge, budget)
            chatbot.name = str(judge_at(judge))
            return chatbot, chatbot_at(writer or judge, budget)

        return cls(connect, judge.concurrency)


def calls_to_improve(project: Project, criterion_id: str) -> tuple[int, int]:
    """From the page, at least and at most, if nothing has been paid for yet."""
    nobody = Callees(lambda _: (Unanswering(), Unanswering()), lasting=False)
    return calls_needed(_foreseen(project, criterion_id, nobody, finishes=False))


def start_improving(
    project: Project,
    criterion_id: str,
    by: User | None,
    judge: Endpoint,
    writer: Endpoint | None,
    max_calls: int | None,
) -> Job:
    arguments = _arguments(project, criterion_id, Callees.at(judge, writer), max_calls, finishes=False)
    with transaction.atomic():
        _require_none_under_way(project, arguments["criterion"])
        return improve.start(project, by, judge=pinned(judge), writer=pinned(writer), **arguments)


def improve_here(
    project: Project, criterion_id: str, callees: Callees, max_calls: int | None, progress: Progress
) -> JobOutcome:
    """For the command, whose addresses and keys never leave its process. It takes over from an earlier command."""
    arguments = _arguments(project, criterion_id, callees, max_calls, finishes=True)
    with transaction.atomic():
        # A command that was killed holds its lease for a while, and cannot be told from one that lives.
        earlier = _under_way(project, arguments["criterion"]).exclude(arguments__has_key="judge")
        earlier.update(state=Job.State.CANCELLED, ended=timezone.now())
        _require_none_under_way(project, arguments["criterion"])
    return improve.run_here(project, partial(_improve, callees, True, progress), **arguments).outcome


@job_kind("improve", "Improving a judge", Lane.LONG)
def improve(work: Work) -> None:
    """Arguments: criterion, judge, writer and max_calls."""
    if (judge := endpoint_of(work.project, work.arguments.get("judge"))) is None:
        raise Refusal("Only the command that started this knows its judge. Run `calibrater improve` again.")
    _improve(Callees.at(judge, endpoint_of(work.project, work.arguments["writer"])), False, silent, work)


def _arguments(
    project: Project, criterion_id: str, callees: Callees, max_calls: int | None, finishes: bool
) -> dict[str, Any]:
    contest, cap = _foreseen(project, criterion_id, callees, finishes), max_calls or MAX_CALLS
    least, most = calls_needed(contest)
    if cap < least:
        raise Refusal(
            f"Improving this judge needs at least {least} calls, and the cap is {cap}, so none was made. "
            f"With {most}, everything can be tried."
        )
    criterion = contest.bench.criterion.id
    return {"title": f"Improving the judge of {criterion}", "criterion": criterion, "max_calls": cap}


def _under_way(project: Project, criterion_id: str) -> QuerySet[Job]:
    lock_project(project.pk)
    unfinished = project.jobs.filter(kind=improve.name, state__in=Job.UNFINISHED)
    return unfinished.filter(pk__in=[job.pk for job in unfinished if job.arguments["criterion"] == criterion_id])


def _require_none_under_way(project: Project, criterion_id: str) -> None:
    if _under_way(project, criterion_id).exists():
        raise Conflict("This judge is being improved already, so no more was started. Wait for that, or cancel it.")


def _foreseen(project: Project, criterion_id: str, callees: Callees, finishes: bool) -> Contest:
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


def _improve(callees: Callees, finishes: bool, shown: Progress, work: Work) -> None:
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
        search(contest)
        if finishes and current_version(project, start.criterion) == start:
            scores = contest.bench.score(contest.best.metric, rated, "Scoring the rated conversations")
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
        outcome.update(_outcome(contest, versions, setting))
        if finishes:
            outcome.update(_ending(outcome, scores if is_used else None))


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
    alone = Rubric.model_construct(criteria=[metric.criterion.model_copy(update={"scorers": [metric.spec]})])
    recipe = recipes_of(alone)[metric.key]
    record_version(project, metric.spec.metric, metric.fingerprint, metric.scorer.higher_is, recipe)
    pks = dict(project.transcripts.values_list("key", "pk"))
    for batch in batches(scores, 200):
        store_scores(project, [score for each in batch for score in each if score.conversation_id in pks], pks)
    return RubricScorer(alone, Resources(metric.scorer.resources.judge))


def _outcome(contest: Contest, versions: dict[Entry, JudgeVersion], setting: JobSetting) -> JobOutcome:
    before, after, version = contest.start.merit, contest.best.merit, versions[contest.best]
    assert before is not None
    assert after is not None
    measure = f"false alarms at {percent(contest.recall)} recall"
    if contest.best is contest.start:
        summary = f"Nothing beat the start, {version}, which gives {percent(before.false_alarm_rate)} {measure}."
    else:
        summary = (
            f"{str(version).capitalize()} is the best: {percent(after.false_alarm_rate)} {measure}, against "
            f"{percent(before.false_alarm_rate)} at the start (AUC {after.auc:.2f}, against {before.auc:.2f})."
        )
    return {
        "summary": summary,
        "url": version.get_absolute_url(),
        "criterion": version.criterion,
        "improved": contest.best is not contest.start,
        "version": version.number,
        "recall": contest.recall,
        "compared_on": {"violations": before.violations, "clean": before.clean},
        "candidates": [_row(each, versions.get(each), each is contest.best) for each in contest.entries],
        "remarks": storable(list(dict.fromkeys(contest.remarks))),
        "calls": setting.max_calls - setting.calls_left(),
        "tokens": setting.usage and setting.usage.input + setting.usage.output,
    }


def _row(entry: Entry, version: JudgeVersion | None, is_best: bool) -> dict[str, Any]:
    figures = {name: getattr(entry.merit, name, None) for name in ("false_alarms", "false_alarm_rate", "auc")}
    cost = asdict(entry.cost) if entry.cost else {"calls": None, "tokens": None}
    named = {"name": entry.name, "version": version and version.number, "is_best": is_best}
    return named | figures | cost | {"remark": entry.remark}


def _ending(outcome: JobOutcome, scores: dict[str, list[Score]] | None) -> JobOutcome:
    if scores is None:
        said = "The judge was edited meanwhile, so that edit stays in the rubric, and nothing was scored."
        return {"summary": f"{outcome['summary']} {said}", "in_rubric": False, "scored": 0, "unscored": 0}
    unscored = sum(any(score.value is None for score in each) for each in scores.values())
    said = f"It {'is now' if outcome['improved'] else 'stays'} in the rubric, and has scored "
    said += f"{len(scores) - unscored:,} of {counted(len(scores), 'rated conversation')}."
    counts = {"scored": len(scores) - unscored, "unscored": unscored}
    return {"summary": f"{outcome['summary']} {said}", "in_rubric": True} | counts
