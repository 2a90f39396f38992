"""How a criterion's threshold is fitted and enforced. Changing these strands no rating."""

from typing import Literal, Self

from pydantic import Field, model_validator

from annotate.files.documents import Schema

Objective = Literal["recall", "balance", "f1", "cost", "precision"]


class CalibrationSettings(Schema):
    recall: float = Field(0.9, gt=0, lt=1)
    confidence: float = Field(0.95, ge=0.5, lt=1)
    max_false_alarms: float = Field(0.5, ge=0, le=1)
    min_alpha: float | None = Field(0.4, ge=-1, le=1)
    verdict: Literal["majority", "any"] = "majority"
    tolerance: float = Field(0.05, ge=0, lt=1)
    ceiling: float | None = Field(None, gt=0, le=1, description="Unset: a pass must show a rate under tolerance.")
    objective: Objective = Field("recall", description="Only recall carries a guarantee.")
    cost_ratio: float = Field(10, gt=0, description="For the cost objective: how many false alarms one miss is worth.")
    precision: float = Field(0.8, gt=0, le=1, description="The target of the precision objective.")

    @model_validator(mode="after")
    def _ceiling_is_above_tolerance(self) -> Self:
        if self.ceiling is not None and "tolerance" in self.model_fields_set and self.ceiling < self.tolerance:
            raise ValueError("the ceiling is under the tolerance. Raise it, or leave it out.")
        return self

    def overridden_by(self, own: "CalibrationSettings | None") -> "CalibrationSettings":
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self
