"""What a claim is about and rests on, and what must be printed with any certificate."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from annotate.files.spelling import key
from annotate.kit.words import counted, listed, setting
from calibration.reports.wording.numbers import Part, in_words, when

UNNAMED = "unnamed"  # What an import calls the rater when the file does not say.
MOST_NAMED = 12
_NUMBERED = re.compile(r"(.+) \(\d+\)")
# Of the targets tried, recall is always named. Each of these is named when it is among what changed.
_SETTINGS: dict[str, Callable[[Any], str]] = {
    "confidence": lambda share: f"{setting(share)} confidence",
    "verdict": lambda rule: "one rater making a violation" if rule == "any" else "the majority making a violation",
    "violation": lambda line: f"“{line}” as a violation",
    "max_false_alarms": lambda share: f"up to {setting(share)} false alarms",
    "min_alpha": lambda alpha: "no least alpha" if alpha is None else f"an alpha of at least {alpha:g}",
    "tolerance": lambda share: f"a tolerance of {setting(share)}",
}


def drawn(criterion: Part) -> str:
    rate, coverage = criterion["violation_rate"], criterion.get("coverage")
    if found := _by_score(criterion):
        dates = coverage_of(criterion)
        arrived = f" that arrived {when(dates['arrived'])}" if dates.get("arrived") else ""
        others = dates.get("held", 0) - found["conversations"]
        aside = f" That leaves out {others:,} set aside, as for a pilot." * (others > 0)
        return (
            f"{counted(found['rated'], 'rated conversation')} of the {found['conversations']:,}{arrived}, picked at "
            f"random from among the riskier and the safer.{aside}{_rated(dates)}"
        )
    if not rate["of"]:
        return ""
    rated = counted(rate["of"], "rated conversation")
    if rate["upper_bound"] is None:
        arrived = f" They arrived {when(coverage['arrived'])}." if coverage and coverage["arrived"] else ""
        return f"{rated}, not known to be drawn at random, so they speak for no others.{arrived}{_rated(coverage)}"
    name = f"“{rate['population']}”"
    if not coverage:
        return (
            f"{rated}, drawn at random from {name}. This report did not record how many that was, or their dates, "
            "and covers none that arrived after the draw. A new report would name them."
        )
    arrived = f" that arrived {when(coverage['arrived'])}" if coverage["arrived"] else ""
    if coverage["drawn_from"] is None:
        source = f"{name}, a population whose size was not given. The rated ones arrived {when(coverage['arrived'])}"
    else:
        of = "" if rate["population"] == "all transcripts" else f" of {name}"
        source = f"the {counted(coverage['drawn_from'], 'conversation')}{of}{arrived}"
    stated = " That the imported ones were drawn at random is the team's own statement." if coverage["imported"] else ""
    return f"{rated}, drawn at random from {source}.{_rated(coverage)}{stated}"


def coverage_of(criterion: Part) -> Part:
    """Of the draw that gives its violation rate."""
    coverage = criterion.get("coverage", {})
    return coverage.get("by_score", {}) if _by_score(criterion) else coverage


def _by_score(criterion: Part) -> Part | None:
    return rate if (rate := criterion.get("rate")) and rate["by_score"] else None


def later(criterion: Part) -> int:
    """How many conversations arrived after the draw. A report of 0.1.0 knows only those that came after it."""
    if criterion["violation_rate"]["upper_bound"] is None and not criterion.get("rate"):
        return 0
    return coverage_of(criterion).get("later", 0) + criterion.get("since", {}).get("arrived", 0)


def is_uneven(criterion: Part) -> bool:
    """The sample holds some conversations from outside what it covers, so it is a fair one of neither."""
    return bool(coverage_of(criterion).get("rated_outside"))


def not_covered(criterion: Part) -> str:
    coverage, said = criterion.get("coverage", {}), []
    if count := later(criterion):
        at_least = "" if coverage else "At least "
        said.append(
            f"{at_least}{counted(count, 'conversation')} arrived after the draw, and {_are(count)} not covered."
        )
    if count := coverage.get("earlier"):
        said.append(f"{counted(count, 'earlier conversation')} {_are(count)} not covered: the draw passed them by.")
    if count := coverage.get("rated_outside"):
        said.append(
            f"{count:,} of those {_are(count)} in the sample, too few for their share, so it is not an even draw. "
            "Rate more at random, until the draw has caught up."
        )
    return " ".join(said)


def by_criteria(criteria: Sequence[Part], say: Callable[[Part], str | list[str]]) -> list[str]:
    """Each sentence once, naming its criteria unless it holds for all that are rated."""
    rated, ids = [criterion for criterion in criteria if criterion["sample"]["rated"]], defaultdict(list)
    for criterion in rated:
        said = say(criterion)
        for sentence in filter(None, [said] if isinstance(said, str) else said):
            ids[sentence].append(in_words(criterion["id"]))
    return [each if len(ids[each]) == len(rated) else f"For {listed(ids[each])}: {each}" for each in ids]


def period(criteria: Sequence[Part]) -> str:
    ends = sorted(end for each in criteria for end in each.get("coverage", {}).get("period") or ())
    return when([ends[0], ends[-1]]) if ends else ""


def chatbots(criteria: Sequence[Part]) -> str:
    names = {name for each in criteria for name in each.get("coverage", {}).get("chatbots", ())}
    named = listed(sorted(names - {""}), MOST_NAMED)
    return named and named + " (some conversations do not say)" * ("" in names)


def people(names: Iterable[str]) -> list[list[str]]:
    """Each person's names. An account is called `ana (2)` when a file or an archive has brought an `ana` before it."""
    given, found = sorted(set(names)), defaultdict(list)
    known = set(map(key, given))
    for name in given:
        numbered = _NUMBERED.fullmatch(name)
        found[key(numbered[1] if numbered and key(numbered[1]) in known else name)].append(name)
    return list(found.values())


def whose_ratings(document: Part) -> str:
    criteria = document["criteria"]
    panel = people(rater["name"] for criterion in criteria for rater in criterion["raters"])
    named = [names for names in panel if names != [UNNAMED]]
    nouns = ("simulated rater", "simulated raters") if document.get("simulated") else ("person", "people")
    who = [counted(len(named), *nouns)] if named or not panel else []
    if 0 < len(named) <= MOST_NAMED:
        who[0] += f" ({listed([names[0] for names in named])})"
    who += ["raters whom a file did not name"] if len(named) < len(panel) else []
    said = [f"{counted(document['ratings'], 'rating')} by {listed(who)}."]
    if twice := [listed([f"“{name}”" for name in names]) for names in panel if len(names) > 1]:
        said.append(f"Names that are taken for one person: {'; '.join(twice)}.")
    voters = {name for names in panel for name in names}
    settled = {name for criterion in criteria for name in criterion.get("coverage", {}).get("adjudicators", [])}
    if others := [names[0] for names in people(voters | settled) if voters.isdisjoint(names)]:
        said.append(f"{listed(others)} settled disputes, and gave no other rating.")
    return " ".join(said)


def disclosures(criterion: Part, fitted: Part, in_full: bool = True) -> list[str]:
    """Sentences about one of the criterion's metrics, or its combination. A report of 0.1.0 recorded none of this."""
    said = [_learned(fitted), _independent(criterion, fitted)]
    if in_full:
        said += [_targets(criterion), _looks(fitted)]
    elif (tried := len(criterion.get("targets_tried", []))) > 1:
        said.append(f"{tried} targets were tried, and the promise allows for that.")
    return [sentence for sentence in said if sentence]


def _rated(coverage: Part | None) -> str:
    ways = {"rated": "made", "imported": "imported"}
    dates = [f"{verb} {when(coverage[name])}" for name, verb in ways.items() if coverage and coverage.get(name)]
    return f" The ratings were {', or '.join(dates)}." if dates else ""


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _learned(fitted: Part) -> str:
    if not (learned := fitted.get("learned_from")) or fitted["fitted_on"] == "all":
        return ""
    others = counted(fitted["violations"] + fitted["clean"], "other")
    return f"It could learn from {counted(learned, 'rated conversation')}, so it is measured only on {others}."


def _independent(criterion: Part, fitted: Part) -> str:
    versions = {(part["metric"], part["fingerprint"]) for part in fitted.get("weights", [fitted])}
    metrics = [each for each in criterion["metrics"] if (each["metric"], each["fingerprint"]) in versions]
    if not (declared := [each for each in metrics if each.get("independent")]):
        return ""
    stated = f"{listed(each['metric'] for each in declared)} {'was' if len(declared) == 1 else 'were'}"
    rewritten = listed(
        f"the scores of {each['metric']} overwritten after {counted(each['rewrites'], 'report')}"
        for each in declared
        if each["rewrites"]
    )
    seen = f", and it saw {rewritten}" if rewritten else ""
    return f"The team stated that {stated} made with none of these ratings in view. calibrater cannot check that{seen}."


def _targets(criterion: Part) -> str:
    tried = criterion.get("targets_tried", [])
    if len(tried) < 2:
        return ""
    changed = [key for key in _SETTINGS if len({target[key] for target in tried}) > 1]

    def name(target: Part) -> str:
        others = listed(_SETTINGS[key](target[key]) for key in changed)
        return f"{setting(target['recall'])} recall{f' with {others}' if others else ''}"

    names = "; ".join(map(name, tried))
    return f"Targets tried, in order: {names}. The promise allows for each that could have been certified."


def _looks(fitted: Part) -> str:
    if (looks := fitted.get("looks", 1)) < 2:
        return ""
    return f"This is look {looks:,} at a growing sample, and the promise allows for the earlier ones."
