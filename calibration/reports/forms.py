"""The forms of a report's pages."""

from collections.abc import Mapping
from typing import Any

from django import forms

from annotate.ratings.models import Drawn
from calibration.gate import Threshold
from calibration.reports.offers import Offer

MOST_CONVERSATIONS = 10_000_000


class RateForm(forms.Form):
    rate = forms.FloatField(label="If violations are (%)", min_value=0, max_value=100)


class ThresholdForm(forms.Form):
    """The slider sends `stop`, and the box sends `threshold`."""

    threshold = forms.FloatField(required=False)
    stop = forms.IntegerField(required=False, min_value=0)


class DrawnForm(forms.Form):
    drawn = forms.ChoiceField(
        label="How were they chosen?",
        widget=forms.RadioSelect,
        choices=[
            (Drawn.RANDOM, "At random, or all of them: no score and no reading decided it"),
            (Drawn.TARGETED, "Picked: by a score, a search, a complaint or someone's eye"),
        ],
    )
    population = forms.CharField(
        label="Drawn from",
        required=False,
        max_length=200,
        help_text="Leave it empty if they were drawn from all transcripts. Otherwise the certificate names this.",
    )


class AuditForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="For example, the new chatbot's name.")
    key = forms.CharField(label="Metadata key", required=False, max_length=200, help_text="Such as chatbot, or run.")
    value = forms.CharField(
        label="Its value", required=False, max_length=200, help_text="Leave both empty to draw from all transcripts."
    )
    size = forms.IntegerField(label="Conversations to rate", initial=100, min_value=1, max_value=MOST_CONVERSATIONS)
    unflagged_only = forms.BooleanField(label="Only those that no threshold flags", required=False)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if bool(given.get("key")) != bool(given.get("value")):
            raise forms.ValidationError("Give both a metadata key and its value, or neither.")
        return given


class AuditAgainForm(forms.Form):
    number = forms.IntegerField(min_value=1)
    size = forms.IntegerField(label="Conversations to rate", min_value=1, max_value=MOST_CONVERSATIONS)


class PickForm(forms.Form):
    """A threshold that was set by hand in the explorer. Criterion and metric count from 1."""

    criterion = forms.IntegerField(min_value=1, widget=forms.HiddenInput)
    metric = forms.IntegerField(min_value=1, widget=forms.HiddenInput)
    threshold = forms.FloatField(widget=forms.HiddenInput)


class ChoicesForm(forms.Form):
    """A threshold for each criterion. One that is not given, or is no longer on offer, gets the usual choice."""

    def __init__(self, given: Mapping[str, Any], offers: list[Offer]) -> None:
        super().__init__()
        self.offers = {f"choice-{number}": offer for number, offer in enumerate(offers, 1) if offer.options}
        self.unavailable = [offer.criterion for offer in offers if not offer.options]
        self.unkept = [offer for offer in offers if offer.obstacle and not offer.usual()]
        for name, offer in self.offers.items():
            labels = {key: option.label for key, option in offer.options.items()} | {"": "Leave it out"}
            self.fields[name] = forms.ChoiceField(label=offer.criterion, required=False, choices=labels)
            self.initial[name] = given[name] if given.get(name) in labels else offer.usual()

    def chosen(self) -> list[Threshold]:
        return [self.offers[name].options[key].threshold for name, key in self.initial.items() if key]


class ReleaseForm(forms.Form):
    note = forms.CharField(required=False, max_length=500, help_text="Why, for whoever reads the history.")
