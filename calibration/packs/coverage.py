"""Where the chain from policy to rule to scenario and scorer is broken."""

from dataclasses import dataclass

from annotate.rubrics.schema import Rubric
from calibration.scenarios.schema import ScenarioSet

GAP_TITLES = {
    "policies_without_rule": "Policies with no rule",
    "rules_without_policy": "Rules with no policy",
    "rules_without_scenario": "Rules that no scenario names",
    "rules_without_scorer": "Rules with no scorer (only --judge scores them)",
    "unknown_rules": "Rules that a scenario names and the rubric lacks",
}


@dataclass(frozen=True)
class RuleCoverage:
    id: str
    policy: str | None
    critical: bool
    scenarios: list[str]
    scorers: list[str]


@dataclass(frozen=True)
class Coverage:
    rules: list[RuleCoverage]
    gaps: dict[str, list[str]]  # By the keys of GAP_TITLES.


def coverage_of(rubric: Rubric, scenarios: ScenarioSet) -> Coverage:
    named = [(rule, scenario.id) for scenario in scenarios.scenarios for rule in scenario.rules]
    rules = [
        RuleCoverage(
            criterion.id,
            criterion.policy,
            criterion.critical,
            list(dict.fromkeys(scenario for rule, scenario in named if rubric.criterion(rule) is criterion)),
            [scorer.metric for scorer in criterion.scorers],
        )
        for criterion in rubric.criteria
    ]
    enforced = {rule.policy for rule in rules}
    gaps = {
        "policies_without_rule": [policy.id for policy in rubric.policies if policy.id not in enforced],
        "rules_without_policy": [rule.id for rule in rules if rubric.policies and not rule.policy],
        "rules_without_scenario": [rule.id for rule in rules if not rule.scenarios],
        "rules_without_scorer": [rule.id for rule in rules if not rule.scorers],
        "unknown_rules": [f"{rule} (in {scenario})" for rule, scenario in named if not rubric.criterion(rule)],
    }
    return Coverage(rules, gaps)
