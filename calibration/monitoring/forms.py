from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django import forms

from annotate.accounts.models import Project
from calibration.monitoring.access import watch_of
from calibration.monitoring.models import Watch


class WatchForm(forms.ModelForm):
    time_zone = forms.ChoiceField(
        choices=cache(lambda: [(name, name) for name in sorted(available_timezones() - {"localtime"})]),
        help_text="A week starts on Monday there.",
    )

    class Meta:
        model = Watch
        fields = ["review_hours", "scoring", "daily_cap"]
        labels = {
            "review_hours": "Hours of rating a week",
            "scoring": "Score conversations as they come",
            "daily_cap": "Most calls to judges in a day",
        }
        help_texts = {
            "review_hours": "For all raters together. Each Monday they get a sample of the week before. 0: no review.",
            "scoring": "With the metrics in force. A judge is sent this week’s and last week’s, which may cost money.",
            "daily_cap": "Beyond it, a random share is scored.",
        }

    def __init__(self, data: Any, project: Project) -> None:
        super().__init__(data, instance=watch_of(project), initial={"time_zone": project.time_zone})


class ViewForm(forms.Form):
    """What the query string may choose. What does not read is ignored."""

    week = forms.DateField(required=False, input_formats=["%Y-%m-%d"])
    by = forms.CharField(required=False, max_length=200)

    def chosen(self, name: str) -> Any:
        self.is_valid()
        return self.cleaned_data.get(name)
