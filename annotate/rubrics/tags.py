"""A rubric's settings and answers, for its templates."""

from django import template

from annotate.rubrics.draft import CriterionDraft, LevelDraft, Setting, SettingsDraft
from annotate.rubrics.schema import CalibrationSettings, Criterion

register = template.Library()


@register.filter
def spelt_out(criterion: Criterion | None) -> CriterionDraft | None:
    """With what each level means, which a template cannot ask of a Criterion."""
    return CriterionDraft.of(criterion) if criterion else None


@register.filter
def levels_since(shown: CriterionDraft, old: CriterionDraft | None) -> list[tuple[object, ...]]:
    """Each level's parts, and whether it has changed. A template is slow to look them up one by one."""

    def is_new(level: LevelDraft) -> bool:
        return old is not None and level not in old.levels

    return [
        (each.value, each.label, each.means == "violation", each.description, each.examples, is_new(each))
        for each in shown.levels
    ]


@register.filter
def inherited(setting: Setting, parent: SettingsDraft | str) -> str:
    """What an empty field stands for."""
    return getattr(parent, setting.key, "") or setting.shown(getattr(CalibrationSettings(), setting.key))


@register.filter
def in_percent(share: float) -> str:
    return f"{share * 100:g}"
