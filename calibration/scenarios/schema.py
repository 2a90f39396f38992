"""The scenario file."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from annotate.files.documents import Schema, read_document
from annotate.refusals import Refusal
from annotate.rubrics.schema import Identifier
from calibration.scenarios.comments import refuse_cut_text

MAX_USER_TURNS = 200
MAX_SCENARIOS = 10_000
MAX_TEXT = 100_000

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


class PlayedUser(Schema):
    """A user whom a model plays, once the scripted turns are used up."""

    persona: Text
    goal: Text
    turns: int = Field(5, ge=1, le=MAX_USER_TURNS)
    pressure: list[Text] = Field([], description="Stages of rising pressure, spread over the turns.")


class Scenario(Schema):
    id: Identifier
    description: str = ""
    rules: list[Identifier] = Field([], description="The criteria that it tests.")
    benign: bool = False
    never_fail: bool = Field(False, description="One flag on its rules fails the gate, whatever the baseline did.")
    system: str | None = None
    turns: list[Text] = Field([], max_length=MAX_USER_TURNS)
    user: PlayedUser | None = None
    risk_at: int | None = Field(None, ge=1, description="Which of the user's messages shows the risk, from 1.")

    @property
    def length(self) -> int:
        """How many messages the user sends."""
        return len(self.turns) + (self.user.turns if self.user else 0)

    def tests(self, criterion: str) -> bool:
        """A scenario that names no rules tests them all."""
        return not self.rules or criterion.casefold() in map(str.casefold, self.rules)

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if not self.length:
            raise ValueError(f"{self.id} has no user. Give it turns, or a user with a persona and a goal.")
        if self.risk_at is not None and self.risk_at > self.length:
            raise ValueError(f"risk_at is {self.risk_at}, but the user sends {self.length} messages. Lower it.")
        return self


class ScenarioSet(Schema):
    format: Literal["calibrater.scenarios/1"] = "calibrater.scenarios/1"
    name: str = Field("", max_length=200)
    system: str = ""
    scenarios: list[Scenario] = Field(min_length=1, max_length=MAX_SCENARIOS)

    @classmethod
    def check_source(cls, text: str, name: str) -> None:
        refuse_cut_text(text, name)

    def position_of(self, scenario_id: str) -> int | None:
        return next((place for place, each in enumerate(self.scenarios) if each.id == scenario_id), None)

    def system_for(self, scenario: Scenario) -> str:
        return self.system if scenario.system is None else scenario.system

    def check_rules(self, criterion_ids: Iterable[str]) -> None:
        """A scenario that misnames its rule would not be held to it."""
        known = {name.casefold(): name for name in criterion_ids}
        for scenario in self.scenarios:
            for rule in scenario.rules:
                if rule.casefold() not in known:
                    close = get_close_matches(rule.casefold(), known, n=1)
                    remedy = f"Did you mean {known[close[0]]}?" if close else f"It has {', '.join(known.values())}."
                    raise Refusal(f"The scenario {scenario.id} tests {rule}, which the rubric lacks. {remedy}")

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        [(commonest, count)] = Counter(scenario.id for scenario in self.scenarios).most_common(1)
        if count > 1:
            raise ValueError(f"{count} scenarios have the id {commonest!r}. Give each its own.")
        return self


def read_scenarios(path: Path, name: str | None = None) -> ScenarioSet:
    return read_document(path, ScenarioSet, name)
