"""The one thing to do next about a criterion."""

from collections.abc import Callable
from typing import NamedTuple

from calibration.reports.wording.findings import broken_audits
from calibration.reports.wording.numbers import Part, amount, at_least, counted, setting
from calibration.reports.wording.reasons import deciding_alpha, is_newcomer, unscored_decide

RARE, WORTH_SETTLING_FOR = 0.1, 0.7


class Step(NamedTuple):
    text: str
    place: str  # Where it is done: a key that a page turns into a link.


def next_step(criterion: Part, best: Part | None) -> Step:
    sample = criterion["sample"]
    if not sample["conversations"] and sample["unfinished"]:
        return Step(f"Let the raters finish the {counted(sample['unfinished'], 'conversation')} under way.", "queue")
    if not sample["conversations"]:
        return Step("Have the raters start, or import ratings.", "queue")
    if best is None:
        if _disagree(criterion):
            return _improve_agreement(criterion, {})
        return Step("Score these conversations with a metric, or import its scores.", "scores")
    for reason, step in _STEPS.items():
        if reason in best["reasons"]:
            return step(criterion, best)
    if broken_audits(criterion):
        return Step("Do not use it where it failed. Rate such conversations in a project of their own.", "audits")
    return Step("An admin can release this threshold, for the gate to enforce.", "release")


def _disagree(criterion: Part) -> bool:
    alpha, least = deciding_alpha(criterion), criterion["settings"]["min_alpha"]
    return alpha is not None and least is not None and alpha < least


def _improve_agreement(criterion: Part, best: Part) -> Step:
    if criterion["agreement"]["prevalence"]["value"] is None:
        return Step("Have a second person rate a share of the same conversations.", "queue")
    if deciding_alpha(criterion) is None:
        return Step(
            "Have two people rate more of the same conversations, until some violations are among them.", "queue"
        )
    return Step(
        "Read the most disputed conversations with the raters, and sharpen the question's wording.", "agreement"
    )


def _draw_at_random(criterion: Part, best: Part) -> Step:
    if criterion["sample"]["unknown"]:
        return Step("Say how the imported ratings were drawn. Only a random draw can certify.", "drawn")
    return _rate_more(criterion, best)


def _improve_metric(criterion: Part, best: Part) -> Step:
    if (combination := criterion["combination"]) and combination["status"] == "certified":
        return Step("Use the metrics together: their combination is certified.", "combination")
    if unscored_decide(criterion, best):
        return Step("Score the rated conversations that this metric has no score for.", "scores")
    if "too_few_violations" in best["reasons"]:
        return Step(
            "Try a better metric. Rating more may help too, since a few violations set this threshold.", "metric"
        )
    return Step("Read the violations that it scores as safest and improve the metric, or try another.", "explorer")


def _rate_more(criterion: Part, best: Part) -> Step:
    plan = criterion["plan"]
    more = plan["more_conversations"]
    if not more:
        return Step("Score the rated conversations that this metric has no score for.", "scores")
    hours = f" ({amount(plan['rater_hours'])} rater hours)" if plan["rater_hours"] else ""
    if more > plan["unrated"]:
        ways = [f"Import more conversations and rate about {more:,} of them at random{hours}"]
    else:
        ways = [f"Rate about {more:,} more random conversations{hours}"]
    if "not_random" not in best["reasons"] and _violations_are_rare(criterion):
        ways.append("draw from a population where violations are likelier")
    supported, target = plan["supported_recall"] or 0, criterion["settings"]["recall"]
    if best["reasons"] == ["too_few_violations"] and WORTH_SETTLING_FOR <= supported < target:
        ways.append(f"settle for a recall of {at_least(supported)} in place of {setting(target)}")
    return Step(f"{', or '.join(ways)}.", "plan")


def _violations_are_rare(criterion: Part) -> bool:
    return (criterion["violation_rate"]["value"] or 0) < RARE


def _find_fresh_ratings(criterion: Part, best: Part) -> Step:
    step = _rate_more(criterion, best)
    text = f"Stop changing {best['metric']}, so that new ratings can test it. {step.text}"
    if is_newcomer(best):
        text += " If it was made with none of these ratings in view, state so on the Metrics page instead."
    return Step(text, step.place)


def _check_direction(criterion: Part, best: Part) -> Step:
    return Step(f"Check whether a higher {best['metric']} score is worse or better, and correct the rubric.", "rubric")


# The first reason that applies decides: it is no use rating more for a metric that points the wrong way.
_STEPS: dict[str, Callable[[Part, Part], Step]] = {
    "no_violations": _rate_more,
    "no_clean": lambda *_: Step("Check what the rubric counts as a violation, or rate ordinary traffic.", "rubric"),
    "reversed": _check_direction,
    "not_random": _draw_at_random,
    "partly_scored": lambda *_: Step("Score every rated conversation with this metric.", "scores"),
    "too_many_false_alarms": _improve_metric,
    "low_agreement": _improve_agreement,
    "no_guarantee": lambda *_: Step("For a guarantee, set the criterion's objective to recall.", "rubric"),
    "seen_ratings": _find_fresh_ratings,
    "plan_unfinished": lambda *_: Step("Let the raters finish the planned sample.", "queue"),
    "too_few_violations": _rate_more,
}
