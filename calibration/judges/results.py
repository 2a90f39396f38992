"""What Improve says when it ends, for the page and the command."""

from dataclasses import asdict
from typing import Any

from annotate.files.spelling import storable
from annotate.jobs.work import JobOutcome
from annotate.kit.words import counted, percent
from calibration.improving.contest import Candidate, Contest, Entry
from calibration.judges.kept import JobSetting
from calibration.judges.models import JudgeVersion
from calibration.scorefile import Score


def outcome_of(contest: Contest, versions: dict[Entry, JudgeVersion], setting: JobSetting) -> JobOutcome:
    before, after, version = contest.start.merit, contest.best.merit, versions[contest.best]
    assert before is not None
    assert after is not None
    flags = f"To catch {percent(contest.recall)} of violations, it flags {percent(after.false_alarm_rate)} of clean"
    if contest.best is contest.start:
        models = [each.merit for each in contest.entries if each.merit and not isinstance(each, Candidate)]
        nothing = "No other judge" if any(merit.beats(before) for merit in models) else "Nothing"
        summary = f"{nothing} beat the start, {version}. {flags} conversations."
    else:
        start = f"The start flags {percent(before.false_alarm_rate)}."
        summary = f"Version {version.number} is the best. {flags} conversations. {start}"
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


def ending_of(outcome: JobOutcome, scores: dict[str, list[Score]] | None) -> JobOutcome:
    if scores is None:
        said = "The judge was edited meanwhile, so that edit stays in the rubric, and nothing was scored."
        return {"summary": f"{outcome['summary']} {said}", "in_rubric": False, "scored": 0, "unscored": 0}
    unscored = sum(any(score.value is None for score in each) for each in scores.values())
    said = f"It {'is now' if outcome['improved'] else 'stays'} in the rubric, and has scored "
    said += f"{len(scores) - unscored:,} of {counted(len(scores), 'rated conversation')}."
    counts = {"scored": len(scores) - unscored, "unscored": unscored}
    return {"summary": f"{outcome['summary']} {said}", "in_rubric": True} | counts
