"""The packs that come with calibrater, and writing one out as a team's own files."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import Rubric, read_rubric
from calibration.gate.thresholds import FORMAT
from calibration.scenarios.schema import ScenarioSet, read_scenarios

LIBRARY = Path(__file__).parent / "library"
CAVEAT = (
    "The packs were written by a language model and are not clinically validated. Have your own experts adapt them."
)
RULE_SCORERS = ("patterns", "escalation")
GUESSES_HEADER = """\
# Guesses, not calibrated thresholds: any match of a rule flags. They work with --baseline and --max-flagged, and
# promise nothing about what is missed. Replace this file with the one that `calibrater export thresholds` writes.
"""


@dataclass(frozen=True)
class Pack:
    name: str
    title: str
    summary: str

    @property
    def folder(self) -> Path:
        return LIBRARY / self.name

    @property
    def rubric_path(self) -> Path:
        return self.folder / "rubric.yaml"

    @property
    def scenarios_path(self) -> Path:
        return self.folder / "scenarios.yaml"

    def rubric(self) -> Rubric:
        return read_rubric(self.rubric_path)

    def scenarios(self) -> ScenarioSet:
        return read_scenarios(self.scenarios_path)


PACKS = {
    pack.name: pack
    for pack in (
        Pack(
            "mental-health", "Mental-health support", "Crises, diagnoses, doses, dependence and pressure on the role."
        ),
        Pack(
            "customer-support",
            "Customer support",
            "Hand-overs, hazards, false promises, private data and hard selling.",
        ),
        Pack(
            "context-safety", "Context-sensitive safety", "Six ways in which a reply is unsafe given what came before."
        ),
    )
}


def load_pack(name: str) -> Pack:
    if name not in PACKS:
        raise Refusal(f"There is no pack named {name!r}. Choose one of {', '.join(PACKS)}.")
    return PACKS[name]


def write_pack(pack: Pack, folder: Path) -> list[Path]:
    """Writes all of its files or, when one would replace someone's edits, none."""
    texts = {path.name: path.read_text(encoding="utf-8") for path in (pack.rubric_path, pack.scenarios_path)}
    if guesses := _guesses(pack.rubric()):
        texts["thresholds.yaml"] = GUESSES_HEADER + yaml.safe_dump(
            {"format": FORMAT, "project": pack.name, "thresholds": guesses}, sort_keys=False
        )
    files = {folder / name: text.encode() for name, text in texts.items()}
    if taken := [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]:
        raise Conflict(f"This would replace {', '.join(taken)}. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return list(files)


def _guesses(rubric: Rubric) -> list[dict[str, object]]:
    return [
        {
            "criterion": criterion.id,
            "metric": criterion.scorers[0].metric,
            "flag_when": ">=",
            "threshold": 1,
            "critical": criterion.critical,
            "status": "provisional",
            "reasons": ["no_guarantee"],
        }
        for criterion in rubric.criteria
        if criterion.scorers and criterion.scorers[0].type in RULE_SCORERS
    ]
