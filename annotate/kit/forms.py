"""Reading a form whose mistakes are shown as a message."""

from typing import Any

from django import forms

from annotate.refusals import Refusal


def valid(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Refusal(" ".join(f"{form[name].label}: {errors[0]}" for name, errors in form.errors.items()))
    return form.cleaned_data
