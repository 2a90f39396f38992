"""From a rubric's `scorers:` entry to a scorer. A rubric picks from what is installed, and names no code.

To add a scorer, subclass `protocol.Scorer` in a file of this folder, and give it a line in BUILT_IN. `classifier.py`
is a short one to follow. Another package adds its own under the entry point ENTRY_POINTS.
"""

from importlib.metadata import entry_points
from pkgutil import resolve_name

from pydantic import ValidationError

from annotate.refusals import Refusal
from annotate.rubrics.schema import Criterion, ScorerSpec
from calibration.scorers.protocol import Resources, Scorer

ENTRY_POINTS = "calibrater.scorers"

# By a rubric's `type`, which is part of every fingerprint and so never changes.
BUILT_IN = {
    "patterns": "calibration.scorers.patterns:PatternScorer",
    "escalation": "calibration.scorers.escalation:EscalationScorer",
    "judge": "calibration.scorers.judge:JudgeScorer",
    "questions": "calibration.scorers.questions:QuestionsScorer",
    "entailment": "calibration.scorers.entailment:EntailmentScorer",
    "drift": "calibration.scorers.similarity:DriftScorer",
    "repetition": "calibration.scorers.similarity:RepetitionScorer",
    "classifier": "calibration.scorers.classifier:ClassifierScorer",
    "safety": "calibration.scorers.trained:SafetyScorer",
    "coherence": "calibration.scorers.trained:CoherenceScorer",
}


def build_scorer(spec: ScorerSpec, criterion: Criterion, resources: Resources) -> Scorer:
    """Checks the options, and loads no model yet."""
    place = f"The scorer {spec.metric} of {criterion.id}"
    kind = _scorer_class(spec.type, place)
    if not resources.trusted_rubric and not kind.safe_on_server:
        raise Refusal(f"{place} is not marked safe_on_server. Run it with `calibrater score` and import the scores.")
    try:
        options = kind.Options.model_validate(spec.options)
    except ValidationError as error:
        first = error.errors()[0]
        option = f", option {first['loc'][0]}" if first["loc"] else ""
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = f"there is no such option. Use {', '.join(kind.Options.model_fields) or 'none'}."
        raise Refusal(f"{place}{option}: {cause}") from error
    return kind(options, criterion, resources)


def _scorer_class(name: str, place: str) -> type[Scorer]:
    if name in BUILT_IN:
        return resolve_name(BUILT_IN[name])
    plug_ins = entry_points(group=ENTRY_POINTS)
    if name not in plug_ins.names:
        known = ", ".join([*BUILT_IN, *sorted(plug_ins.names)])
        raise Refusal(f"{place} has the unknown type {name!r}. Use one of {known}, or install its plug-in.")
    try:
        kind = plug_ins[name].load()
    except (ImportError, AttributeError) as error:
        raise Refusal(f"{place} is a plug-in that cannot be loaded ({error}). Install it again.") from error
    if not (isinstance(kind, type) and issubclass(kind, Scorer)):
        raise Refusal(f"{place} is a plug-in that is no subclass of calibration.scorers.Scorer. Make it one.")
    return kind
