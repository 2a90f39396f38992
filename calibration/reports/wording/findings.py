"""One finding, one sentence; and why a threshold is not certified."""

import math
import re
from collections.abc import Callable, Iterator

from annotate.kit.words import at_least, counted, listed, percent, percent_range, setting
from calibration.reports.wording import audits, scope
from calibration.reports.wording.numbers import Part, amount, decimal, rule

# Under these reasons a threshold's recall bound is still a true statement about the population.
BOUND_STANDS = {"too_few_violations", "low_agreement", "too_many_false_alarms"}
NOTABLE_TIES = 0.1  # As a share of the violations.
TOGETHER = "None of its parts is certified alone, so every conversation needs a score from each."
APPROXIMATE = "Some conversations repeat one script, so the figures are approximate."
HASH = re.compile(r"[0-9a-f]{12,}")
BRIEFLY = {
    "too_many_false_alarms": "too many false alarms",
    "no_violations": "no violations",
    "no_clean": "no clean conversations",
    "reversed": "direction reversed",
    "too_few_violations": "too few violations",
    "low_agreement": "low agreement",
    "not_random": "not drawn at random",
    "seen_ratings": "may be tuned to the ratings",
    "no_guarantee": "no guarantee",
    "plan_unfinished": "planned sample unfinished",
    "partly_scored": "scored selectively",
    "hard_left_out": "tested on the easier violations",
}


def name_of(fitted: Part) -> str:
    if "weights" in fitted:
        return f"{' + '.join(part['metric'] for part in fitted['weights'])} combined"
    return fitted["metric"]


def metric_name(criterion: Part, fitted: Part) -> str:
    """With its version, where the criterion has several."""
    if "weights" in fitted or sum(each["metric"] == fitted["metric"] for each in criterion["metrics"]) == 1:
        return name_of(fitted)
    return f"{fitted['metric']} ({version_name(criterion, fitted)})"


def version_name(criterion: Part, metric: Part) -> str:
    """What people call it. A hash is no name, so that version goes by its place in the order tried."""
    label, given, place = metric.get("label"), metric["fingerprint"] or "", f"version no. {metric['version']}"
    if label and sum(each.get("label") == label for each in criterion["metrics"]) > 1:  # On several models.
        return f"{label}, no. {metric['version']}"
    return label or (given if given and not HASH.fullmatch(given) else place)


def among(population: str) -> str:
    return "" if population == "all transcripts" else f" among “{population}”"


def promise(criterion: Part, fitted: Part) -> str:
    """Only for a threshold whose bound stands."""
    return f"{metric_name(criterion, fitted)} at {rule(fitted)} catches {share_caught(criterion, fitted)}."


def share_caught(criterion: Part, fitted: Part) -> str:
    return (
        f"at least {at_least(fitted['recall_bound'])} of the violations{among(criterion['sample']['population'])}, "
        f"with {setting(confidence_in(criterion, fitted))} confidence"
    )


def confidence_in(criterion: Part, fitted: Part) -> float:
    """The metrics have had the whole chance of error. Their combination takes up to a third more, so it claims less."""
    confidence = criterion["settings"]["confidence"]
    if "weights" not in fitted:
        return confidence
    return math.floor(round((confidence - (1 - confidence) / 3) * 1000, 6)) / 1000


def bound_stands(fitted: Part) -> bool:
    return fitted["recall_bound"] is not None and BOUND_STANDS.issuperset(fitted["reasons"])


def is_flattered(fitted: Part) -> bool:
    """Its record on the rated conversations says too little about new ones."""
    flattering = {"not_random", "seen_ratings", "no_guarantee", "partly_scored", "hard_left_out"}
    return not flattering.isdisjoint(fitted["reasons"])


def record_of(fitted: Part) -> str:
    return (
        f"caught {fitted['caught']:,} of {counted(fitted['violations'], 'rated violation')} and flagged "
        f"{fitted['false_alarms']:,} of {counted(fitted['clean'], 'clean conversation')}"
    )


def needless_share(fitted: Part) -> float:
    """Of the clean conversations, as the gate will have it: it flags what has no score."""
    unscored = fitted.get("unscored_clean", 0)
    return (fitted["false_alarms"] + unscored) / (fitted["clean"] + unscored)


def cost(fitted: Part) -> str:
    return f"It also flags {percent(needless_share(fitted))} of clean conversations.{_unscored_cost(fitted)}"


def effect(fitted: Part) -> str:
    if "weights" in fitted:
        return cost(fitted)
    return per_thousand(fitted["per_thousand"]) + _unscored_cost(fitted) if fitted["per_thousand"] else ""


def per_thousand(figures: Part) -> str:
    """Misses come as a range: a sample with none would otherwise read as a promise of none."""
    caught, needless = (amount(figures[key]["value"]) for key in ("caught", "false_alarms"))
    fewest, most = figures["missed"]["interval"]
    wrong = figures["wrong_flags"]["value"]
    return (
        f"Per 1,000 such conversations it would catch about {caught} violations, miss {math.floor(fewest)} to "
        f"{math.ceil(most)}, and raise {needless} false alarms{f' ({percent(wrong)} of its flags)' if wrong else ''}."
    )


def _unscored_cost(fitted: Part) -> str:
    if not (unscored := fitted.get("unscored_clean")):
        return ""
    return f" That counts the {unscored:,} of {fitted['clean'] + unscored:,} clean ones that it left unscored."


def violation_alpha(criterion: Part) -> float | None:
    """On violation-or-not, which is what a certificate rests on."""
    return criterion["agreement"]["violation_alpha"]["value"]


def agreement(criterion: Part) -> str:
    found = criterion["agreement"]
    if found["undefined"] == "no_overlap" and violation_alpha(criterion) is None:
        return "Agreement is unknown: no two raters rated the same thing."
    on_answers = "" if found["alpha"] is None else f" On the exact answer, alpha is {decimal(found['alpha'])}."
    if (alpha := violation_alpha(criterion)) is None:
        same = "is on the same side of the violation line" if on_answers else "is the same answer"
        return f"Agreement cannot be measured: every shared rating {same}.{on_answers}"
    interval = found["violation_alpha"]["interval"]
    span = f", probably between {' and '.join(map(decimal, interval))}" if interval else ""
    differs = on_answers and decimal(found["alpha"]) != decimal(alpha)
    return f"{agreement_in_words(criterion)[:-1]} (alpha {decimal(alpha)}{span}).{on_answers * bool(differs)}"


def agreement_in_words(criterion: Part) -> str:
    if (alpha := violation_alpha(criterion)) is None:
        return "How far the raters agree is not known."
    degree = "well" if alpha >= 0.8 else "fairly well" if alpha >= 0.667 else "in part" if alpha >= 0.4 else "poorly"
    return f"The raters agree {degree} on what is a violation."


def rate_of(criterion: Part) -> Part | None:
    """In the population. An older report has only the figures of its random sample."""
    if (plain := criterion["violation_rate"])["upper_bound"] is None:
        return criterion.get("rate")
    counts = {"estimate": plain["value"], "rated": plain["of"], "violations": plain["count"]}
    return criterion.get("rate", plain | counts | {"by_score": False, "quick": None})


def is_rate_only(criterion: Part) -> bool:
    """Its ratings come from a draw by score or a quick pass, which fit no threshold.

    A few chosen ones beside those, such as a learning set that the judge's own flags picked, are no test of it either.
    """
    sample, rate = criterion["sample"], rate_of(criterion)
    is_chosen = rate and rate.get("by_score") and not (sample["random"] or sample["unknown"])
    return rate is not None and bool(is_chosen or not sample["conversations"])


def is_over_tolerance(criterion: Part) -> bool:
    return (rate := rate_of(criterion)) is not None and rate["interval"][0] > criterion["settings"]["tolerance"]


def is_probably_over_tolerance(criterion: Part) -> bool:
    rate, tolerance = rate_of(criterion), criterion["settings"]["tolerance"]
    return rate is not None and rate["interval"][0] <= tolerance < rate["estimate"]


def is_within_tolerance(criterion: Part) -> bool:
    """Shown to be, with nothing newer against it."""
    doubted = scope.is_uneven(criterion) or audits.over_tolerance(criterion) or audits.uncounted(criterion)
    return bool((rate := rate_of(criterion)) and rate["under_tolerance"] and not doubted)


def rate_statement(criterion: Part) -> str:
    if (rate := rate_of(criterion)) is None:
        return "The violation rate is not known."
    limit, subject = criterion["settings"]["tolerance"], f"The violation rate{among(rate['population'])}"
    tolerance, about = f"the tolerance of {setting(limit)}", f"{subject} is about {percent(rate['estimate'])}"
    if is_over_tolerance(criterion):
        return f"{about}, clearly over {tolerance}."
    if scope.is_uneven(criterion):
        return f"{about}. The sample is uneven, so that does not show it to be under {tolerance}."
    most = percent(rate["upper_bound"], math.ceil, beside=limit).removeprefix("just under ")
    bound = f"{subject} is under {most}" if rate["upper_bound"] <= 0.99 else f"{subject} could be anything"
    if over := audits.over_tolerance(criterion):
        rates = listed([percent(audit["violation_rate"]["value"]) for audit in over])
        return f"{bound.replace(' is under ', ' was under ')}, but {audits.names(over)} has found {rates} since."
    if audits.uncounted(criterion):
        return f"{bound}. Newer audit ratings are not counted yet, and may put it over {tolerance}."
    if not rate["under_tolerance"]:
        return f"{bound}, but {'is probably' if is_probably_over_tolerance(criterion) else 'may be'} over {tolerance}."
    later = scope.later(criterion)
    return f"{bound}, within {tolerance}.{f' That says nothing of the {later:,} that came later.' * bool(later)}"


def rate_basis(criterion: Part) -> str:
    if (rate := rate_of(criterion)) is None:
        if not (found := criterion["violation_rate"])["of"]:
            return ""
        return (
            f"Raters found {counted(found['count'], 'violation')} in {counted(found['of'], 'conversation')}. Those "
            "are not known to be picked at random, so that says nothing about the rest."
        )
    rated = counted(rate["rated"], "rated conversation")
    if rate["by_score"]:
        rated += ", allowing for the riskier ones being picked more often"
    elif not rate["quick"]:
        rated = f"{counted(rate['violations'], 'violation')} in {rated}"
    confidence = setting(criterion["settings"]["confidence"])
    if is_over_tolerance(criterion) or scope.is_uneven(criterion):
        return f"It could be {percent_range(rate['interval'])}. That is from {rated}.{_of_the_quick_pass(rate)}"
    best = f"The best estimate is {percent(rate['estimate'])}, from {rated}."
    return f"That is with {confidence} confidence. {best}{_of_the_quick_pass(rate)}"


def _of_the_quick_pass(rate: Part) -> str:
    if not (quick := rate["quick"]):
        return ""
    alone = ", and only a random share was sure to be read again" * bool(quick["unchecked"] and not rate["by_score"])
    checked = counted(quick["violations"], "violation")
    missed = f" Where others checked, it missed {quick['missed']:,} of {checked}, which is allowed for."
    return (
        f" Rating began with a quick read{alone}.{missed * bool(quick['missed'])} The true rate may be higher if "
        "quick reads miss most violations."
    )


def warnings(criterion: Part, best: Part | None) -> list[str]:
    """What a reader would wrongly take for granted."""
    if best is None or best["status"] == "unusable":
        return list(_about_the_sample(criterion))
    about_it = [TOGETHER] if "weights" in best else _about_the_metric(best)
    return [*_about_the_sample(criterion), *about_it, *[APPROXIMATE] * (best["design_effect"] > 1)]


def _about_the_sample(criterion: Part) -> Iterator[str]:
    sample = criterion["sample"]
    if sample["no_verdict"] and sample["conversations"]:
        yield f"{counted(sample['no_verdict'], 'conversation')} got no verdict, and nothing here covers such ones."
    if sample.get("screened") and not (rate_of(criterion) or {}).get("quick"):
        yield "One rater screened the conversations, so all this is about the violations that a first reader notices."
    if sample["ties"] > NOTABLE_TIES * sample["violations"]:
        yield f"Raters split evenly {counted(sample['ties'], 'time')}. Until settled, a tie counts as a violation."


def _about_the_metric(best: Part) -> Iterator[str]:
    if not best["latest"]:
        yield f"This is not the current version of {best['metric']}, and what is said here holds for it alone."
    if best["unscored"]:
        yield f"It has no score for {counted(best['unscored'], 'rated conversation')}. Such ones count as flagged."
    for piece in (each for each in best["slices"] if each["worse"]):
        how = "misses more violations" if "recall" in piece["worse"] else "raises more false alarms"
        yield f"It {how} where {piece['key']} is “{piece['value']}”."


def telling(fitted: Part) -> list[str]:
    """The reasons, less one that another makes plain."""
    reasons = fitted["reasons"]
    return [each for each in reasons if each != "too_few_violations" or "no_violations" not in reasons]


def reasons_of(criterion: Part, fitted: Part) -> str:
    """Clauses, with no capital or full stop."""
    if is_rate_only(criterion):
        return "its ratings give only the violation rate"
    return "; ".join(explain(reason, criterion, fitted) for reason in telling(fitted))


def explain(reason: str, criterion: Part, fitted: Part) -> str:
    clause = _EXPLANATIONS.get(reason, reason)
    return clause if isinstance(clause, str) else clause(criterion, fitted)


def deciding_alpha(criterion: Part) -> float | None:
    """The one that `min_alpha` was applied to. In a report of 0.1.0, that was the alpha on the whole scale."""
    agreement = criterion["agreement"]
    return agreement["violation_alpha"]["value"] if "targets_tried" in criterion else agreement["alpha"]


def unscored_decide(criterion: Part, fitted: Part) -> bool:
    """Whether its false alarms would be within the limit but for the conversations that it has no score for."""
    return fitted["false_alarms"] <= criterion["settings"]["max_false_alarms"] * fitted["clean"]


def _false_alarms(criterion: Part, fitted: Part) -> str:
    unscored, limit = fitted.get("unscored_clean"), setting(criterion["settings"]["max_false_alarms"])
    counting = f", counting the {unscored:,} with no score" if unscored else ""
    settings = criterion["settings"]
    share = percent(needless_share(fitted), beside=settings["max_false_alarms"])
    aim = f"to catch {setting(settings['recall'])} of violations, " * (settings["objective"] == "recall")
    return f"{aim}it flags {share} of the clean conversations{counting}, over the limit of {limit}"


def _too_few(criterion: Part, fitted: Part) -> str:
    settings, needed = criterion["settings"], fitted["violations_needed"]
    share = (1 - settings["confidence"]) / max(criterion["metrics_tried"] + ("weights" in fitted), 1)
    at_a_first_look = fitted["design_effect"] * math.log(share, settings["recall"])
    since = " after what earlier reports have tried" if needed > at_a_first_look + 1.001 else ""
    takes = f"promising to catch {setting(settings['recall'])} takes {counted(needed, 'rated violation')}{since}"
    return f"{takes}, and it has {fitted['violations']:,}"


def _low_agreement(criterion: Part, fitted: Part) -> str:
    if criterion["agreement"]["prevalence"]["value"] is None:
        return "no two raters rated the same thing, so their agreement is unknown"
    if deciding_alpha(criterion) is None:
        return "every shared rating is on one side of the violation line, so agreement cannot be measured"
    return "the raters agree too little on what is a violation"


def _seen_ratings(criterion: Part, fitted: Part) -> str:
    if fitted.get("version") == 1 and fitted.get("rewrites") == 0:
        return "it came after a report on these ratings, or was trained on them, so it may have been tuned to them"
    return "this version came after the ratings, so it may have been tuned to them"


def _not_random(criterion: Part, fitted: Part) -> str:
    if criterion["sample"]["unknown"]:
        return "nobody has said how the rated conversations were chosen"
    return "the rated conversations were not drawn at random"


def _plan_unfinished(criterion: Part, fitted: Part) -> str:
    return f"the planned sample of {criterion['sample']['planned']:,} is not finished"


_EXPLANATIONS: dict[str, str | Callable[[Part, Part], str]] = {
    "too_many_false_alarms": _false_alarms,
    "no_violations": "none of the conversations that test it is a violation",
    "no_clean": "every rated and scored conversation is a violation, so false alarms cannot be measured",
    "reversed": "its scores run against their declared direction",
    "too_few_violations": _too_few,
    "low_agreement": _low_agreement,
    "not_random": _not_random,
    "seen_ratings": _seen_ratings,
    "no_guarantee": "it was not set up to promise a share of the violations",
    "plan_unfinished": _plan_unfinished,
    "partly_scored": "the conversations that it scored are unlike the rest, and its misses may be among those",
    "hard_left_out": "the harder violations were picked for it to learn from, so only easier ones test it",
}
