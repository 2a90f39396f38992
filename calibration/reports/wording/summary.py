"""What can be trusted on a criterion, what cannot, and what to do next."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from calibration.reports.wording import audits, findings, scope
from calibration.reports.wording.findings import (
    broken_audits,
    deciding_alpha,
    explain,
    is_newcomer,
    telling,
    unscored_decide,
)
from calibration.reports.wording.numbers import Part, amount, at_least, counted, decimal, listed, rule, setting
from calibration.reports.wording.scope import disclosures

# The one thing to do next about a criterion.

RARE, WORTH_SETTLING_FOR = 0.1, 0.7


class NextStep(NamedTuple):
    text: str
    place: str  # Where it is done: a key that a page turns into a link.


def next_step(criterion: Part, best: Part | None) -> NextStep:
    sample = criterion["sample"]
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
    for reason, step in _STEPS.items():
        if reason in best["reasons"]:
            return step(criterion, best)
    if broken_audits(criterion):
        return NextStep("Do not use it where it failed. Rate such conversations in a project of their own.", "audits")
    return NextStep("An admin can release this threshold, for the gate to enforce.", "release")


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
    if (combination := criterion["combination"]) and combination["status"] == "certified":
        return NextStep("Use the metrics together: their combination is certified.", "combination")
    if unscored_decide(criterion, best):
        return NextStep("Score the rated conversations that this metric has no score for.", "scores")
    if "too_few_violations" in best["reasons"]:
        return NextStep(
            "Try a better metric. Rating more may help too, since a few violations set this threshold.", "metric"
        )
    return NextStep("Read the violations that it scores as safest and improve the metric, or try another.", "explorer")


def _rate_more(criterion: Part, best: Part) -> NextStep:
    plan = criterion["plan"]
    more = plan["more_conversations"]
    if not more:
        return NextStep("Score the rated conversations that this metric has no score for.", "scores")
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
    return NextStep(f"{', or '.join(ways)}.", "plan")


def _violations_are_rare(criterion: Part) -> bool:
    return (criterion["violation_rate"]["value"] or 0) < RARE


def _find_fresh_ratings(criterion: Part, best: Part) -> NextStep:
    step = _rate_more(criterion, best)
    text = f"Stop changing {best['metric']}, so that new ratings can test it. {step.text}"
    if is_newcomer(best):
        text += " If it was made with none of these ratings in view, state so on the Metrics page instead."
    return NextStep(text, step.place)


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
    "low_agreement": _improve_agreement,
    "no_guarantee": lambda *_: NextStep("For a guarantee, set the criterion's objective to recall.", "rubric"),
    "seen_ratings": _find_fresh_ratings,
    "plan_unfinished": lambda *_: NextStep("Let the raters finish the planned sample.", "queue"),
    "too_few_violations": _rate_more,
}


HARDLY_BETTER = 0.6
STATUSES = ("certified", "provisional", "unusable")
LABELS = {
    "certified": "Certified",
    "provisional": "Provisional",
    "unusable": "Unusable",
    "unscored": "No metric yet",
    "unrated": "Not rated yet",
    "broken": "Broken by an audit",
    "doubted": "Certified, in doubt",
    "bad": "Audit",
    "warn": "Audit",
    "over": "Over tolerance",
    "uncovered": "Not covered",
}


@dataclass(frozen=True)
class CriterionSummary:
    criterion: Part
    best: Part | None
    tone: str  # A key of LABELS.
    headline: str
    reservation: str  # Why it is not certified.
    effect: str  # What the threshold does per 1,000 conversations.
    warnings: list[str]
    news: list[tuple[str, str]]  # What each audit found, with its tone.
    disclosures: list[str]
    step: NextStep

    @property
    def label(self) -> str:
        return LABELS[self.tone]

    @property
    def next_step(self) -> str:
        return self.step.text

    @property
    def cost(self) -> str:
        return findings.cost(self.best) if self.best else ""

    @property
    def drawn(self) -> str:
        return f"{scope.drawn(self.criterion)} {scope.not_covered(self.criterion)}".strip()

    @property
    def agreement(self) -> str:
        return findings.agreement(self.criterion) if self.criterion["sample"]["rated"] else ""

    @property
    def background(self) -> str:
        """Agreement and the violation rate, less what the reservation has said."""
        said = self.best and "low_agreement" in self.best["reasons"] and self.reservation
        return f"{'' if said else self.agreement} {self.violation_rate}".strip()

    @property
    def violation_rate(self) -> str:
        return findings.violation_rate(self.criterion)


def best_metric(criterion: Part) -> Part | None:
    return criterion["metrics"][criterion["best"]["index"]] if criterion["best"] else None


def verdict_of(criterion: Part) -> CriterionSummary:
    best, status = best_metric(criterion), _status(criterion)
    usable = status in ("certified", "provisional")
    forecast = best and usable and best["per_thousand"] and not findings.is_flattered(best)
    return CriterionSummary(
        criterion=criterion,
        best=best,
        tone=_tone(criterion),
        headline=_headline(criterion, best),
        reservation=_reservation(criterion, best, _subject(criterion, best)) if best and status in STATUSES else "",
        effect=findings.effect(best) if best and forecast and not findings.broken_audits(criterion) else "",
        warnings=findings.warnings(criterion, best),
        news=audits.news(criterion, best),
        disclosures=disclosures(criterion, best) if best and usable else [],
        step=_after_an_audit(criterion) or next_step(criterion, best),
    )


def judgement(criterion: Part, fitted: Part) -> str:
    """On one metric, or on the combination."""
    return f"{_claim(criterion, fitted)} {_reservation(criterion, fitted)}".strip()


def tally(criteria: Sequence[Part]) -> str:
    tones = Counter(_tone(criterion) for criterion in criteria)
    words = {"broken": "broken by an audit", "doubted": "certified but in doubt"} | {tone: tone for tone in STATUSES}
    words |= {"unscored": "with no metric", "unrated": "not rated"}
    return ", ".join(f"{tones[tone]} {word}" for tone, word in words.items() if tones[tone])


def audit_alerts(criteria: Sequence[Part]) -> list[tuple[str, str]]:
    said = [("warn", sentence) for sentence in dict.fromkeys(map(audits.uncounted, criteria)) if sentence]
    for criterion in criteria:
        news = audits.news(criterion, best_metric(criterion))
        said += [(tone, f"{criterion['id']}: {sentence}") for tone, sentence in news if tone]
    return said


def alerts(criteria: Sequence[Part]) -> list[tuple[str, str]]:
    """The bad news, with its tone: the newest evidence first."""
    said = audit_alerts(criteria)
    if over := [criterion["id"] for criterion in criteria if findings.is_over_tolerance(criterion)]:
        sentence = f"Violations are clearly more common than the rubric tolerates on {listed(over)}."
        said.append(("over", f"{sentence} A certified check finds violations; it does not make the chatbot safe."))
    return said


def statuses(criteria: Sequence[Part]) -> list[tuple[str, str]]:
    """A sentence for each kind of result, with its tone."""
    sentences = {
        "broken": "Do not rely on the threshold for {}: an audit shows that it misses too many violations.",
        "doubted": "The threshold for {} is certified only for the conversations that were drawn from. Newer "
        "evidence, above, comes first.",
        "certified": "You can rely on a certified threshold for {}.",
        "provisional": "There is a threshold for {}, but it is not certified.",
        "unusable": "No metric can be trusted on {} yet, so people must still check that.",
        "unscored": "No metric has scored {} yet, so there is no threshold to fit.",
        "unrated": "There are no finished ratings for {} yet.",
    }
    if any(scope.not_covered(each) for each in criteria if _tone(each) == "certified"):
        sentences["certified"] = "There is a certified threshold for {}, but only for the conversations drawn from."
    named = {tone: [_with_scope(each) for each in criteria if _tone(each) == tone] for tone in sentences}
    return [(tone, sentences[tone].format(listed(names))) for tone, names in named.items() if names]


def in_brief(criteria: Sequence[Part]) -> list[tuple[str, str]]:
    """The whole report in a few sentences, each with its tone."""
    uncovered = [("uncovered", sentence) for sentence in scope.by_criteria(criteria, scope.not_covered)]
    return [*alerts(criteria), *statuses(criteria), *uncovered]


def _after_an_audit(criterion: Part) -> NextStep | None:
    if audits.uncounted(criterion):
        return NextStep("Calibrate again, to count the audit's ratings.", "audits")
    if audits.over_tolerance(criterion) and not findings.broken_audits(criterion):
        return NextStep("Read the violations that the audit found, mend the chatbot, and audit it again.", "audits")
    return None


def _with_scope(criterion: Part) -> str:
    """A certificate is never named without its population."""
    return criterion["id"] + (
        findings.among(criterion["sample"]["population"]) if _status(criterion) == "certified" else ""
    )


def _status(criterion: Part) -> str:
    if not criterion["sample"]["conversations"]:
        return "unrated"
    return criterion["best"]["status"] if criterion["best"] else "unscored"


def _tone(criterion: Part) -> str:
    """Its status, unless newer evidence speaks against that."""
    status = _status(criterion)
    if status in ("certified", "provisional") and findings.broken_audits(criterion):
        return "broken"
    doubts = audits.over_tolerance(criterion) or audits.uncounted(criterion)
    return "doubted" if status == "certified" and doubts else status


def _headline(criterion: Part, best: Part | None) -> str:
    if not criterion["sample"]["rated"]:
        return "There are no ratings yet, so nothing can be said."
    if not criterion["sample"]["conversations"]:
        return "No conversation has a verdict yet, so there is no threshold."
    if best is None:
        return "No metric has scored this criterion, so there is no threshold."
    if best["status"] == "unusable" and "not_random" in best["reasons"]:
        return "No metric does well on these conversations, but only a random draw would be a fair test."
    if best["status"] == "unusable" and best["threshold"] is not None and len(criterion["metrics"]) > 1:
        tried = len(criterion["metrics"])
        return f"{'Neither' if tried == 2 else 'None'} of the {tried} metrics tried can stand in for the raters."
    return _claim(criterion, best)


def _subject(criterion: Part, best: Part) -> str:
    return f"The best, {findings.metric_name(criterion, best)}," if len(criterion["metrics"]) > 1 else "It"


def _claim(criterion: Part, fitted: Part) -> str:
    name = findings.metric_name(criterion, fitted)
    if fitted["threshold"] is None:
        return f"{name} has no threshold yet."
    if fitted["status"] == "unusable":
        return f"{name} cannot stand in for the raters."
    if broken := audits.breaking(criterion, fitted):
        return (
            f"{name} at {rule(fitted)} fails {audits.names(broken)}, so nothing is promised for it. On the earlier "
            f"sample it {findings.record_of(fitted)}."
        )
    if fitted["reasons"] in ([], ["too_few_violations"]):
        return findings.promise(criterion, fitted)
    return f"{name} at {rule(fitted)} {findings.record_of(fitted)}."


def _reservation(criterion: Part, fitted: Part, subject: str = "It") -> str:
    why = "; ".join(explain(reason, criterion, fitted) for reason in telling(fitted))
    if not why:
        return ""
    if fitted["threshold"] is None:
        return f"So far, {why}."
    if fitted["status"] == "unusable":
        guessing = fitted.get("metric") and fitted["auc"] is not None and 0.5 <= fitted["auc"] < HARDLY_BETTER
        hardly = f" It is hardly better than guessing (AUC {decimal(fitted['auc'])})." if guessing else ""
        return f"{subject} would flag {rule(fitted)}, and {why}.{hardly}"
    return f"It is not certified: {why}."
