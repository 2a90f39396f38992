"""The demo's rubric, which joins the two support packs."""

from pathlib import Path
from typing import Any

from annotate.rubrics.criterion import ScorerSpec
from annotate.rubrics.editing.yaml_text import as_yaml
from annotate.rubrics.schema import Rubric, read_rubric
from calibration.packs.catalog import PACKS, Pack
from calibration.packs.script import SCRIPTED_PACKS


def demo_rubric() -> Rubric:
    document = read_rubric(Path(__file__).with_name("rubric.yaml")).as_document()
    from_packs = [criterion for name in SCRIPTED_PACKS for criterion in PACKS[name].rubric().criteria]
    for criterion in document["criteria"]:
        criterion["scorers"] = [_joined([each.scorers[0] for each in from_packs if each.id == criterion["id"]])]
    return Rubric.model_validate(document)


def demo_scenarios(pack: Pack) -> str:
    """The pack's, naming only the rules that the demo's rubric has."""
    known, document = {each.id for each in demo_rubric().criteria}, pack.scenarios().model_dump(exclude_defaults=True)
    for scenario in document["scenarios"]:
        scenario["rules"] = [rule for rule in scenario.get("rules", []) if rule in known]
    return as_yaml(document)


def _joined(scorers: list[ScorerSpec]) -> dict[str, Any]:
    """One scorer with the patterns of all."""
    first = scorers[0]
    patterns = {
        option: list(dict.fromkeys(pattern for scorer in scorers for pattern in scorer.options[option]))
        for option in first.options
    }
    return {"type": first.type, "name": first.metric, **patterns}
