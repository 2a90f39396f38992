"""A criterion's judge as the rubric holds it: finding its entry, replacing it, and putting it in words."""

from typing import Any

from annotate.rubrics.schema import Criterion, Rubric, ScorerSpec, as_yaml
from calibration.scorers.scoring import JUDGE, JUDGES, recipes_of, scorers_of

EXAMPLES = "examples"


def judge_of(rubric: Rubric, criterion: Criterion) -> ScorerSpec | None:
    """The scorer that has the judge's name, or else the first that calls one."""
    specs = scorers_of(rubric, criterion)
    named = (spec for spec in specs if spec.metric == JUDGE.metric)
    return next(named, None) or next((spec for spec in specs if spec.type in JUDGES), None)


def as_judge(spec: ScorerSpec, rubric: Rubric, criterion: Criterion) -> ScorerSpec:
    """Under the name of the criterion's judge, so that all its versions are one metric."""
    metric = (judge_of(rubric, criterion) or JUDGE).metric
    return ScorerSpec(type=spec.type, **({} if metric == spec.type else {"name": metric}), **spec.options)


def with_judge(rubric: Rubric, spec: ScorerSpec, *criteria: Criterion) -> Rubric:
    document = rubric.as_document()
    for criterion in criteria:
        written, judge = document["criteria"][rubric.criteria.index(criterion)], as_judge(spec, rubric, criterion)
        entries = {each.metric: each for each in [*criterion.scorers, judge]}
        written["scorers"] = [each.model_dump(mode="json", exclude_unset=True) for each in entries.values()]
        if criterion.metrics is not None and judge.metric not in criterion.metrics:
            written["metrics"].append(judge.metric)
    return Rubric.model_validate(document)


def rubric_of(criterion: Criterion, spec: ScorerSpec) -> Rubric:
    """One that holds nothing but this judge. Its other parts are gone, so it is not validated."""
    return Rubric.model_construct(name=criterion.id, criteria=[criterion.model_copy(update={"scorers": [spec]})])


def recipe_of(criterion: Criterion, spec: ScorerSpec) -> str:
    return recipes_of(rubric_of(criterion, spec))[spec.metric, criterion.id].digest


def question_in_words(criterion: Criterion) -> str:
    lines = [criterion.question, *(["Asked of each reply."] if criterion.scope == "turn" else [])]
    for level in criterion.levels:
        mark = " (a violation)" if criterion.is_violation(level.answer) else ""
        lines.append(": ".join(filter(None, [f"{level.title}{mark}", level.description, *level.examples])))
    if not criterion.levels:
        rule = as_yaml(criterion.violation.model_dump(exclude_none=True)).replace("_", " ").strip()
        lines.append(f"From {criterion.min:g} to {criterion.max:g}. A violation is {rule}")
    return "\n".join(lines)


def entry_in_words(spec: ScorerSpec) -> str:
    """Examples are named and not quoted."""
    options = spec.options
    lines = [str(options.pop("instructions", ""))]
    lines += [f"Example: {each.get('conversation')}, rated {each.get('level')}" for each in examples_in(spec)]
    settings = ({} if spec.type == JUDGE.type else {"type": spec.type}) | options
    settings.pop(EXAMPLES, None)
    return "\n".join(filter(None, [*lines, as_yaml(settings).strip() if settings else ""]))


def examples_in(spec: ScorerSpec) -> list[dict]:
    """A rubric is stored before its scorers' options are checked, so anything may stand there."""
    given = spec.options.get(EXAMPLES)
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []


def drop_example(entry: dict[str, Any], key: str) -> bool:
    """In place. Returns whether the entry had that conversation as an example."""
    had = [each for each in examples_in(ScorerSpec.model_validate(entry)) if str(each.get("conversation")) == key]
    if had and (kept := [each for each in entry.pop(EXAMPLES) if each not in had]):
        entry[EXAMPLES] = kept
    return bool(had)
