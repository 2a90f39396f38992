"""What can be trusted on a criterion, what cannot, and what to do next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotate.kit.words import listed, percent, setting
from calibration.reports.wording import audits, findings, scope
from calibration.reports.wording.given import OwnRecord, own_records
from calibration.reports.wording.numbers import Part, decimal, in_words, rule
from calibration.reports.wording.steps import NextStep, next_step

HARDLY_BETTER = 0.6
USABLE = ("certified", "provisional")
STATUSES = (*USABLE, "unusable")
AUDIT_BROKEN = "audit_broken"
COMBINED = "combination"
# A tone is a sentence's or a badge's classes in the stylesheet.
STANDING = ("certified", "doubted")
CRITICAL = "bad critical"
LABELS = {
    CRITICAL: "Critical",
    "given": "As given",
    "certified": "Certified",
    "provisional": "Provisional",
    "unusable": "Unusable",
    "unscored": "No metric yet",
    "rate_only": "Rate only",
    "unrated": "Not rated yet",
    "broken": "Broken by an audit",
    "doubted": "Certified, in doubt",
    "bad": "Newer ratings",
    "warn": "Newer ratings",
    "over": "Over tolerance",
    "good": "Within tolerance",
    "rate": "Violation rate",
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
    def own(self) -> list[OwnRecord]:
        return own_records(self.criterion, self.best)

    @property
    def drawn(self) -> str:
        return scope.drawn(self.criterion)

    @property
    def not_covered(self) -> str:
        return scope.not_covered(self.criterion)

    @property
    def agreement(self) -> str:
        return findings.agreement(self.criterion) if self.criterion["sample"]["rated"] else ""

    @property
    def violation_rate(self) -> str:
        basis = findings.rate_basis(self.criterion)
        return basis and f"{findings.rate_statement(self.criterion)} {basis}"


def best_metric(criterion: Part) -> Part | None:
    """What speaks for the criterion everywhere: its combination, where that alone earned a certificate."""
    if not (best := criterion["best"]):
        return None
    combination = criterion["combination"]
    if best["status"] != "certified" and combination and not combination["reasons"]:
        return combination
    return criterion["metrics"][best["index"]]


def verdict_of(criterion: Part) -> CriterionSummary:
    best, status, tone = best_metric(criterion), _status(criterion), _tone(criterion)
    forecast = best and status in USABLE and not findings.is_flattered(best)
    return CriterionSummary(
        criterion=criterion,
        best=best,
        tone=tone,
        headline=_headline(criterion, best),
        reservation=_reservation(criterion, best, _subject(criterion, best)) if best and status in STATUSES else "",
        effect=findings.effect(best) if best and forecast and tone != "broken" else "",
        warnings=findings.warnings(criterion, best),
        news=audits.news(criterion, best),
        disclosures=scope.disclosures(criterion, best) if best and status in USABLE else [],
        step=next_step(criterion, best),
    )


def judgement(criterion: Part, fitted: Part) -> str:
    """On one metric, or on the combination."""
    return f"{_claim(criterion, fitted)} {_reservation(criterion, fitted)}".strip()


def lack(criterion: Part, with_codes: bool = False) -> str:
    """Why a thresholds file may have no threshold for it, as a clause. Scripts and the docs use the codes."""
    if not criterion["sample"]["rated"]:
        return "no ratings yet"
    if (best := best_metric(criterion)) is None:
        return "no scores yet"
    if findings.is_rate_only(criterion):
        return "its ratings give only the violation rate"
    if best["status"] != "unusable" and (broken := audits.breaking(criterion, best)):
        return f"{findings.name_of(best)} fails {audits.names(broken)}{f' ({AUDIT_BROKEN})' * with_codes}"
    if best["status"] == "certified":
        return "its threshold was not chosen"
    codes = f" ({', '.join(findings.telling(best))})" * with_codes
    return f"{best['metric']} is {best['status']}{codes}, since {findings.reasons_of(criterion, best)}"


def standing_of(criterion: Part) -> dict[str, str | None]:
    """For programs: the badge that pages show, and whose it is."""
    best = best_metric(criterion)
    return {
        "status": _tone(criterion),
        "metric": best.get("metric", COMBINED) if best else None,
        "fingerprint": best.get("fingerprint") if best else None,
    }


def tally(criteria: Sequence[Part]) -> str:
    tones = Counter(_tone(criterion) for criterion in criteria)
    words = {"broken": "broken by an audit", "doubted": "certified but in doubt"} | {tone: tone for tone in STATUSES}
    words |= {"unscored": "with no metric", "rate_only": "with only a rate", "unrated": "not rated"}
    return ", ".join(f"{tones[tone]} {word}" for tone, word in words.items() if tones[tone])


def audit_alerts(criteria: Sequence[Part], told: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    said = [("warn", sentence) for sentence in dict.fromkeys(map(audits.uncounted, criteria)) if sentence]
    for criterion in criteria:
        news = audits.news(criterion, best_metric(criterion), (told or {}).get(criterion["id"], ""))
        said += [(tone, f"{_name(criterion)}: {sentence}") for tone, sentence in news if tone]
    return said


def alerts(criteria: Sequence[Part], told: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    """The bad news, with its tone: what stops every gate, then the newest evidence."""
    blocking = [each for each in criteria if each["critical"] and _tone(each) not in STANDING]
    said = [*((CRITICAL, _blocking(each)) for each in blocking), *audit_alerts(criteria, told)]
    over = "Violations are {} more common than the rubric tolerates on {}."
    if clearly := [_name(each) for each in criteria if findings.is_over_tolerance(each)]:
        is_certified = any(_tone(each) in STANDING for each in criteria)
        no_comfort = " A certified check finds violations; it does not make the chatbot safe." * is_certified
        said.append(("over", over.format("clearly", listed(clearly)) + no_comfort))
    if probably := list(filter(findings.is_probably_over_tolerance, criteria)):
        rates = (
            f"{_name(each)} ({percent(rate['estimate'])})" for each in probably if (rate := findings.rate_of(each))
        )
        said.append(("over", over.format("probably", listed(rates))))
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
        "rate_only": "There is a violation rate for {}. A certificate needs a random draw, rated in full.",
        "unrated": "There are no finished ratings for {} yet.",
    }
    if any(scope.not_covered(each) for each in criteria if _tone(each) == "certified"):
        sentences["certified"] = "There is a certified threshold for {}, but only for the conversations drawn from."
    named = {tone: [_with_scope(each) for each in criteria if _tone(each) == tone] for tone in sentences}
    return [(tone, sentences[tone].format(listed(names))) for tone, names in named.items() if names]


def in_brief(criteria: Sequence[Part], told: Mapping[str, str] | None = None) -> list[tuple[str, str]]:
    """The whole report in a few sentences, each with its tone. `told`: by criterion, a week to leave out."""
    uncovered = [("uncovered", sentence) for sentence in scope.by_criteria(criteria, scope.not_covered)]
    news = sorted([*as_given(criteria), *alerts(criteria, told)], key=lambda each: each[0] in ("given", "over"))
    rates = [
        ("good" if findings.is_within_tolerance(each) else "rate", f"{_name(each)}: {findings.rate_statement(each)}")
        for each in criteria
        if findings.rate_of(each)
        and not (findings.is_over_tolerance(each) or findings.is_probably_over_tolerance(each))
    ]
    return [*news, *rates, *statuses(criteria), *uncovered]


def as_given(criteria: Sequence[Part]) -> list[tuple[str, str]]:
    """Where nothing is certified, a judge's own counts are what its makers want to know first."""
    records = (own_records(each, best_metric(each))[:1] for each in criteria if _status(each) != "certified")
    return [("given", record.sentence) for first in records for record in first]


def _name(criterion: Part) -> str:
    return in_words(criterion["id"])


def _blocking(criterion: Part) -> str:
    """On a critical criterion with no certified threshold."""
    said = f"{_name(criterion)} is critical and has no certified threshold: {lack(criterion)}."
    asked = " A provisional one is exported only on request." * (_status(criterion) == "provisional")
    return f"{said} No gate can pass until it has a threshold.{asked}"


def _with_scope(criterion: Part) -> str:
    """A certificate is never named without its population."""
    return _name(criterion) + (
        findings.among(criterion["sample"]["population"]) if _status(criterion) == "certified" else ""
    )


def _status(criterion: Part) -> str:
    if findings.is_rate_only(criterion):
        return "rate_only"
    if not criterion["sample"]["conversations"]:
        return "unrated"
    if (best := best_metric(criterion)) is None:
        return "unscored"
    return "certified" if "weights" in best else criterion["best"]["status"]


def _tone(criterion: Part) -> str:
    """Its status, unless newer evidence speaks against that."""
    status, best = _status(criterion), best_metric(criterion)
    if best is None or status not in USABLE:
        return status
    if audits.breaking(criterion, best):
        return "broken"
    doubts = audits.doubting(criterion, best) or audits.uncounted(criterion)
    return "doubted" if status == "certified" and doubts else status


def _headline(criterion: Part, best: Part | None) -> str:
    if not criterion["sample"]["rated"]:
        return "There are no ratings yet, so nothing can be said."
    if findings.is_rate_only(criterion):
        return "These ratings give the violation rate. A threshold needs a random draw, rated in full."
    if not criterion["sample"]["conversations"]:
        return "No conversation has a verdict yet, so there is no threshold."
    if best is None:
        return "No metric has scored this criterion, so there is no threshold."
    if best["status"] == "unusable" and _is_too_blunt(criterion, best):
        return _claim(criterion, best)
    if best["status"] == "unusable" and "not_random" in best["reasons"]:
        return "No metric does well on these conversations, but only a random draw would be a fair test."
    if best["status"] == "unusable" and best["threshold"] is not None and len(criterion["metrics"]) > 1:
        tried = len(criterion["metrics"])
        return f"{'Neither' if tried == 2 else 'None'} of the {tried} metrics tried can stand in for the raters."
    return _claim(criterion, best)


def _is_too_blunt(criterion: Part, fitted: Part) -> bool:
    """Its own verdicts raise few enough false alarms. It is the wider net, cast for the recall target, that fails."""
    own, settings = fitted.get("as_given"), criterion["settings"]
    if not own or settings["objective"] != "recall" or "too_many_false_alarms" not in fitted["reasons"]:
        return False
    return own["false_alarms"] <= settings["max_false_alarms"] * fitted["clean"] < fitted["false_alarms"]


def _subject(criterion: Part, best: Part) -> str:
    return f"The best, {findings.metric_name(criterion, best)}," if len(criterion["metrics"]) > 1 else "It"


def _claim(criterion: Part, fitted: Part) -> str:
    name = findings.metric_name(criterion, fitted)
    if fitted["threshold"] is None:
        return f"{name} has no threshold yet."
    if fitted["status"] == "unusable":
        return f"{name} cannot stand in for the raters{' yet' * _is_too_blunt(criterion, fitted)}."
    if broken := audits.breaking(criterion, fitted):
        return (
            f"{name} at {rule(fitted)} fails {audits.names(broken)}, so nothing is promised for it. On the earlier "
            f"sample it {findings.record_of(fitted)}."
        )
    if fitted["reasons"] in ([], ["too_few_violations"]):
        return findings.promise(criterion, fitted)
    return f"{name} at {rule(fitted)} {findings.record_of(fitted)}."


def _reservation(criterion: Part, fitted: Part, subject: str = "It") -> str:
    if not (why := findings.reasons_of(criterion, fitted)):
        return ""
    if fitted["threshold"] is None:
        return f"So far, {why}."
    if fitted["status"] == "unusable" and _is_too_blunt(criterion, fitted):
        share = findings.needless_share(fitted)
        flags = f"{percent(share)} of the clean conversations too" if share < 1 else "every conversation"
        rest = {**fitted, "reasons": [each for each in fitted["reasons"] if each != "too_many_false_alarms"]}
        besides = f" Besides, {more}." if (more := findings.reasons_of(criterion, rest)) else ""
        target = setting(criterion["settings"]["recall"])
        return f"To promise the rubric's {target} of violations, it would have to flag {flags}.{besides}"
    if fitted["status"] == "unusable":
        guessing = fitted.get("metric") and fitted["auc"] is not None and 0.5 <= fitted["auc"] < HARDLY_BETTER
        hardly = f" It is hardly better than guessing (AUC {decimal(fitted['auc'])})." if guessing else ""
        return f"{subject} would flag {rule(fitted)}, and {why}.{hardly}"
    return f"It is not certified: {why}."
