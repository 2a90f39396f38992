"""A rubric's settings and answers, for its templates."""

from django import template

from annotate.rubrics.draft import CriterionDraft, Setting, SettingsDraft
from annotate.rubrics.schema import CalibrationSettings, Criterion

register = template.Library()


@register.filter
def spelt_out(criterion: Criterion | None) -> CriterionDraft | None:
    """With what each level means, which a template cannot ask of a Criterion."""
    return CriterionDraft.of(criterion) if criterion else None


@register.filter
def inherited(setting: Setting, parent: SettingsDraft | str) -> str:
    """What an empty field stands for."""
    return getattr(parent, setting.key, "") or setting.shown(getattr(CalibrationSettings(), setting.key))


@register.filter
def in_percent(share: float) -> str:
    return f"{share * 100:g}"
