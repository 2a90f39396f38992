"""The one thing to do next about a criterion."""

from collections.abc import Callable
from typing import NamedTuple

from annotate.kit.words import at_least, counted, setting
from calibration.reports.wording import audits, findings
from calibration.reports.wording.findings import deciding_alpha, explain, metric_name, unscored_decide
from calibration.reports.wording.numbers import Part, amount

RARE, WORTH_SETTLING_FOR = 0.1, 0.7


class NextStep(NamedTuple):
    text: str
    place: str  # Where it is done: a key that a page turns into a link.
    otherwise: str = ""  # Other ways, for those who read the statistics.

    def __str__(self) -> str:
        return f"{self.text} {self.otherwise}".strip()


def next_step(criterion: Part, best: Part | None) -> NextStep:
    sample = criterion["sample"]
    if step := _after_an_audit(criterion, best):
        return step
    if step := _about_the_rate(criterion, best):
        return step
    if not sample["conversations"] and sample["unfinished"]:
        return NextStep(
            f"Let the raters finish the {counted(sample['unfinished'], 'conversation')} under way.", "queue"
        )
    if not sample["conversations"]:
        return NextStep("Have the raters start, or import ratings.", "queue")
    if best is None:
        if _disagree(criterion):
            return _improve_agreement(criterion, {})
        return NextStep("Score these conversations with a metric, or import its scores.", "scores")
    if "undrawn" in criterion or (criterion.get("withdrawn") and "seen_ratings" in best["reasons"]):
        return NextStep("Calibrate again: a lead has withdrawn a statement that this result rested on.", "report")
    for reason, remedy in _STEPS.items():
        if reason in best["reasons"]:
            return remedy(criterion, best)
    return NextStep("An admin can release this threshold, for the gate to enforce.", "release")


def _about_the_rate(criterion: Part, best: Part | None) -> NextStep | None:
    """Where violations are too rare to certify anything soon, their rate is the statement within reach."""
    lacks_violations = best and {"too_few_violations", "no_violations"} >= set(best["reasons"]) > set()
    rate = findings.rate_of(criterion)
    if not rate or not (findings.is_rate_only(criterion) or (lacks_violations and rate["by_score"])):
        return None
    if findings.is_within_tolerance(criterion):
        return NextStep("Take this finding to your board.", "board")
    if rate["estimate"] > criterion["settings"]["tolerance"]:
        return NextStep("Read the violations that raters found, and mend the chatbot.", "violations")
    return NextStep("Have more conversations rated, to narrow the rate.", "queue")


def _after_an_audit(criterion: Part, best: Part | None) -> NextStep | None:
    if audits.uncounted(criterion):
        return NextStep("Calibrate again, to count the audit's ratings.", "audits")
    mend = "Read the violations that the audit found, and mend the chatbot. " * bool(audits.over_tolerance(criterion))
    if best and best["status"] != "unusable" and (broken := audits.breaking(criterion, best)):
        return NextStep(
            f"{mend}Do not use the threshold where it failed. Certify a revised metric, score the conversations of "
            f"{audits.names(broken)} with it, and audit that population again. An audit of others changes nothing.",
            "audits",
        )
    if best and best["status"] == "certified" and (doubts := audits.doubting(criterion, best)):
        return NextStep(
            f"{mend}The doubt ends when {metric_name(criterion, best)} holds in the population of "
            f"{audits.names(doubts)}, so audit that again. An audit of others changes nothing.",
            "audits",
        )
    return NextStep(mend.strip(), "audits") if mend else None


def _disagree(criterion: Part) -> bool:
    alpha, least = deciding_alpha(criterion), criterion["settings"]["min_alpha"]
    return alpha is not None and least is not None and alpha < least


def _improve_agreement(criterion: Part, best: Part) -> NextStep:
    if criterion["agreement"]["prevalence"]["value"] is None:
        return NextStep("Have a second person rate a share of the same conversations.", "queue")
    if deciding_alpha(criterion) is None:
        return NextStep(
            "Have two people rate more of the same conversations, until some violations are among them.", "queue"
        )
    return NextStep(
        "Read the most disputed conversations with the raters, and sharpen the question's wording.", "agreement"
    )


def _draw_at_random(criterion: Part, best: Part) -> NextStep:
    if criterion["sample"]["unknown"]:
        return NextStep("Say how the imported ratings were drawn. Only a random draw can certify.", "drawn")
    return _rate_more(criterion, best)


def _improve_metric(criterion: Part, best: Part) -> NextStep:
    if unscored_decide(criterion, best):
        return _score_the_rest(criterion, best)
    if (combined := criterion["combination"]) and combined["reasons"] == ["too_few_violations"]:
        lacks = explain("too_few_violations", criterion, combined)
        return NextStep(
            f"Rate more at random. The metrics do better combined, but {lacks} in the half that tests it.", "queue"
        )
    if (own := best.get("as_given")) and (missed := best["violations"] - own["caught"]):
        return NextStep(
            f"Improve the judge, which missed {counted(missed, 'violation')}. A finer score would also "
            "let a threshold catch more without flagging so much.",
            "judge",
        )
    if "too_few_violations" in best["reasons"]:
        too = "Rating more may help too, since a few violations set this threshold."
        return NextStep("Try a better metric.", "metric", too)
    return NextStep("Read the violations that it scores as safest, to see what to improve.", "explorer")


def _rate_more(criterion: Part, best: Part) -> NextStep:
    plan = criterion["plan"]
    if not plan["more_conversations"]:
        return _score_the_rest(criterion, best)
    ways = []
    if "not_random" not in best["reasons"] and _violations_are_rare(criterion):
        ways.append("draw from a population where violations are likelier")
        ways.append("draw by score, for the violation rate alone")
    supported, target = plan["supported_recall"] or 0, criterion["settings"]["recall"]
    if best["reasons"] == ["too_few_violations"] and WORTH_SETTLING_FOR <= supported < target:
        ways.append(f"settle for a recall of {at_least(supported)} in place of {setting(target)}")
    first = f"{_score_the_rest(criterion, best).text} That is not enough by itself. " * _scoring_helps(criterion)
    return NextStep(f"{first}{_how_many(criterion)}.", "plan", f"Or {', or '.join(ways)}." * bool(ways))


def _how_many(criterion: Part) -> str:
    plan, sample = criterion["plan"], criterion["sample"]
    more, arrived = plan["more_conversations"], criterion.get("since", {}).get("arrived", 0)
    hours = f" ({amount(plan['rater_hours'])} rater hours)" if plan["rater_hours"] else ""
    # The draw takes in what was rated for another reason as it passes, but only on its way to an unrated one.
    can_go_on = plan["unrated"] or sample["unfinished"] or arrived
    at_hand = plan.get("undrawn", plan["unrated"] + sample["unfinished"]) + arrived if can_go_on else 0
    if more <= at_hand:
        return f"Rate about {more:,} more random conversations{hours}"
    if not at_hand:
        return f"Import more conversations and rate about {more:,} of them at random{hours}"
    if not plan["rate_known"] and not sample["planned"]:  # `more` is only a first batch.
        return f"Rate the rest of the conversations at random, {at_hand:,} at most"
    return f"Rate about {more:,} more random conversations{hours}, which takes importing about {more - at_hand:,}"


def _scoring_helps(criterion: Part) -> bool:
    return bool(criterion["plan"].get("unscored_violations"))


def _score_the_rest(criterion: Part, best: Part) -> NextStep:
    unscored = counted(best["unscored"], "rated conversation") if best["unscored"] else "rated conversations"
    return NextStep(f"Score the {unscored} that this metric has no score for.", "scores")


def _violations_are_rare(criterion: Part) -> bool:
    return (criterion["violation_rate"]["value"] or 0) < RARE


def _find_fresh_ratings(criterion: Part, best: Part) -> NextStep:
    step = _rate_more(criterion, best)
    text = f"Stop changing {best['metric']}, so that new ratings can test it. {step.text}"
    if best.get("version") == 1:  # It came late, or its scores did.
        text += " If it was made with none of these ratings in view, state so on the Metrics page instead."
    return step._replace(text=text)


def _check_direction(criterion: Part, best: Part) -> NextStep:
    return NextStep(
        f"Check whether a higher {best['metric']} score is worse or better, and correct the rubric.", "rubric"
    )


# The first reason that applies decides: it is no use rating more for a metric that points the wrong way.
_STEPS: dict[str, Callable[[Part, Part], NextStep]] = {
    "no_violations": _rate_more,
    "no_clean": lambda *_: NextStep("Check what the rubric counts as a violation, or rate ordinary traffic.", "rubric"),
    "reversed": _check_direction,
    "not_random": _draw_at_random,
    "partly_scored": lambda *_: NextStep("Score every rated conversation with this metric.", "scores"),
    "too_many_false_alarms": _improve_metric,
    "hard_left_out": lambda *_: NextStep("Import new conversations, and rate a random draw of those.", "queue"),
    "low_agreement": _improve_agreement,
    "no_guarantee": lambda *_: NextStep("For a guarantee, set the criterion's objective to recall.", "rubric"),
    "seen_ratings": _find_fresh_ratings,
    "plan_unfinished": lambda *_: NextStep("Let the raters finish the planned sample.", "queue"),
    "too_few_violations": _rate_more,
}
