from django import forms

from calibration.intake.retention import FEWEST_DAYS


class IntakeForm(forms.Form):
    idle_minutes = forms.IntegerField(
        label="Minutes of silence that end a conversation",
        min_value=1,
        max_value=24 * 60,
        help_text="For OpenTelemetry. One that resumes later is stored again, whole, and the first stays as it was.",
    )
    masks = forms.BooleanField(
        label="Mask e-mail addresses, phone and card numbers in all that comes in",
        required=False,
        help_text="From now on. Names, and a log’s ids, stay. A helpline’s number goes too, so no rule can find it.",
    )
    keep_days = forms.IntegerField(
        label="Days after which unrated conversations are deleted",
        required=False,
        min_value=FEWEST_DAYS,
        max_value=36_500,
        help_text="Empty: never. Weeks keep their counts. A random sample keeps all that it was drawn from, so "
        "raters then get only what is drawn for them.",
    )
