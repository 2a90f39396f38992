"""Makes a route of a function. Its signature, and the form of the page that does the same, give its fields.

    @route("POST pilot", PilotForm)
    def start_pilot(member: Membership, **sent: Any) -> Done:

An argument is `member`, `request`, `view`, a part of the address, or else a field: of the body, or of a GET's query.
The return type gives the answer's schema, and the docstring its description.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import date
from inspect import Parameter, getdoc, signature
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from django import forms
from django.core.files.base import ContentFile
from django.db.models import Model
from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.models import Membership, Role
from annotate.jobs.models import Job
from annotate.ratings.answering import record_opened
from annotate.refusals import Refusal
from annotate.transcripts.models import Transcript

if TYPE_CHECKING:
    from django.db.models import QuerySet

    Rows = QuerySet
else:
    Rows = list  # As it runs, QuerySet[Draw] forgets its Draw.

Function = TypeVar("Function", bound=Callable[..., Any])
Json = dict[str, Any]
MOST_ITEMS = 5000
_FIELDS = {
    bool: serializers.BooleanField,
    float: serializers.FloatField,
    date: serializers.DateField,
    dict: serializers.DictField,
}

_handlers: dict[str, dict[str, Callable[..., HttpResponseBase]]] = defaultdict(dict)
_attributes: dict[str, Json] = defaultdict(dict)
SHAPES: dict[type, type[serializers.Serializer]] = {}


class Done(NamedTuple):
    changed: int
    summary: str = ""


class DoneSerializer(serializers.Serializer):
    changed = serializers.IntegerField(help_text="How many things it changed. 0: it stood so already.")
    summary = serializers.CharField(help_text="In words, where there is more to say.")


def told(outcome: Any) -> Done:
    """For what the queue's actions return."""
    return Done(outcome.new, str(outcome))


def shape(model: type[Model], names: str, **others: str | serializers.Field) -> None:
    """Says how answers show a model. Of the `others`, a string is the dotted path to some text."""
    fields = {name: serializers.CharField(source=it) if isinstance(it, str) else it for name, it in others.items()}
    meta = type("Meta", (), {"model": model, "fields": [*names.split(), *fields]})
    SHAPES[model] = type(f"{model.__name__}Serializer", (serializers.ModelSerializer,), {"Meta": meta, **fields})


SHAPES[Done] = DoneSerializer
shape(Job, "id kind title state stage done total outcome cause created ended")


def route(
    line: str,
    form: type[forms.BaseForm] | None = None,
    /,
    *,
    role: str = Role.LEAD,
    status: int = 0,
    reveals: Literal["ratings", "scores"] | None = None,
    strict: bool = True,
    view_has: Json | None = None,
    **more: Any,
) -> Callable[[Function], Function]:
    """`line` is a method and an address under the project's. `more` types the fields that a form adds as it is made.

    Whoever lists rows that give away (`reveals`) ratings or scores of their transcripts cannot then rate those blind.
    A route with no fields that is not `strict` ignores whatever it is sent. `view_has` sets attributes of the view.
    """
    method, address = line.split()

    def declare(function: Function) -> Function:
        arguments, returns = signature(function).parameters, signature(function).return_annotation
        fields = {name: _from_form(it, method) for name, it in getattr(form, "base_fields", {}).items()}
        fields |= {name: _from_type(kind, required=False, allow_null=True) for name, kind in more.items()}
        for name, it in arguments.items():
            if name not in ("member", "request", "view", "sent") and f":{name}>" not in address:
                fields[name] = _from_type(it.annotation, required=it.default is Parameter.empty)
        asked = type(function.__name__.title().replace("_", ""), (serializers.Serializer,), dict(fields))
        is_list = get_origin(returns) is Rows
        shown = SHAPES.get(get_args(returns)[0] if is_list else returns)
        code = status or {Job: 200 if method == "GET" else 202, None: 204}.get(returns, 200)
        other = {None: None, HttpResponseBase: OpenApiTypes.BINARY}.get(returns, OpenApiTypes.OBJECT)

        @extend_schema(
            operation_id=function.__name__,
            description=f"{getdoc(function)} {'Admins' if role == Role.ADMIN else 'Leads and admins'}.",
            parameters=[asked] if fields and method == "GET" else [],
            request=asked if fields and method != "GET" else None,
            responses={code: shown(many=is_list) if shown else other},
        )
        def handler(view: ProjectAPIView, request: Request, slug: str, **parts: Any) -> HttpResponseBase:
            at_hand = {"member": view.member, "request": request, "view": view}
            known = {name: it for name, it in at_hand.items() if name in arguments}
            result = function(**known, **parts, **(_read(request, asked) if strict else {}))
            if isinstance(result, HttpResponseBase):
                return result
            if shown and is_list:
                page = view.paginate_queryset(result) or []
                if reveals:
                    record_opened(view.member.user, [it.transcript_id for it in page], ratings_only=reveals != "scores")
                return view.get_paginated_response(shown(page, many=True).data)
            return Response(shown(result).data if shown else result, code)

        _handlers[address][method.lower()] = handler
        _attributes[address]["role" if method == "GET" else "role_to_write"] = role
        _attributes[address] |= view_has or {}
        return function

    return declare


def declared() -> list[URLPattern]:
    views = {
        address: type("Route", (ProjectAPIView,), own | _attributes[address]) for address, own in _handlers.items()
    }
    return [path(f"projects/<slug:slug>/{address}", view.as_view()) for address, view in views.items()]  # type: ignore[attr-defined]


def cleaned(form: forms.BaseForm) -> Json:
    """Of a form that is bound to what was sent. What was left out is as its page shows it, and a row goes by name."""
    sent = dict(form.data)
    if unoffered := [name for name in sent.keys() - form.fields.keys() if sent[name]]:
        raise Refusal(f"{min(unoffered)} does not apply here. Leave it out.")
    for field in form.fields.values():
        if isinstance(field, forms.ModelChoiceField):
            field.to_field_name, field.error_messages["invalid_choice"] = "name", "“%(value)s” cannot be chosen here."
    form.data = {it.html_name: sent.get(it.name, it.field.prepare_value(it.initial)) for it in form}
    form.files = {name: it for name, it in sent.items() if isinstance(it, ContentFile)}  # type: ignore[assignment]
    if not form.is_valid():
        errors: Json = {name.replace("__all__", "non_field_errors"): list(it) for name, it in form.errors.items()}
        raise ValidationError(errors)
    return form.cleaned_data


def conversations(member: Membership, ids: list[str]) -> list[Transcript]:
    found = {each.key: each for each in member.project.transcripts.filter(key__in=ids)}
    if unknown := [key for key in ids if key not in found]:
        raise Refusal(f"Nothing was done, because no conversation has the id {unknown[0][:200]!r}.")
    return [found[key] for key in dict.fromkeys(ids)]


def _read(request: Request, asked: type[serializers.Serializer]) -> Json:
    """What is not understood is refused, since a misspelt field or a `dry_run` must not pass for none."""
    is_query = request.method in ("GET", "HEAD")
    if request.query_params and not is_query:
        raise Refusal("This route takes no query. Send its fields as JSON.")
    given = asked(data=request.query_params.dict() if is_query else request.data)
    given.is_valid(raise_exception=True)
    if unknown := set(given.initial_data) - {*given.fields, *("cursor", "page_size") * is_query}:
        raise Refusal(f"{min(unknown)[:100]!r} is not a field here. It takes: {', '.join(given.fields) or 'none'}.")
    return dict(given.validated_data)


class _FileText(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        return ContentFile(super().to_internal_value(data).encode(errors="surrogatepass"), self.field_name)

    def run_validators(self, value: Any) -> None:
        """They are for text. Whoever reads the file checks it."""


def _from_form(field: forms.Field, method: str) -> serializers.Field:
    """Only its type: the form itself checks the rest."""
    offered = getattr(field, "choices", None)  # Only a list is fixed.
    choices = ", ".join(str(value) for value, _ in offered if value) if isinstance(offered, list) else ""
    said = field.label, field.help_text, choices and f"One of: {choices}"
    about = ". ".join(str(each).rstrip(".") for each in said if each)
    required = field.required and field.initial is None and method != "PATCH"
    may_be_null = not (field.required or isinstance(field, forms.BooleanField))
    options: Json = {"required": required, "allow_null": may_be_null, "help_text": about}
    if isinstance(field, forms.FileField):
        options["help_text"] = f"The text of a file. {about}"
        return _FileText(**options, trim_whitespace=False)
    if isinstance(field, forms.MultipleChoiceField):
        return serializers.ListField(child=_from_type(str), max_length=MOST_ITEMS, **options)
    kinds = {forms.FloatField: float, forms.IntegerField: int, forms.BooleanField: bool}
    return _from_type(next((kind for base, kind in kinds.items() if isinstance(field, base)), str), **options)


def _from_type(kind: Any, **options: Any) -> serializers.Field:
    inner = get_args(kind)
    if type(None) in inner:
        return _from_type(inner[0], **options | {"allow_null": True})
    if get_origin(kind) is Literal:
        return serializers.ChoiceField(inner, **options)
    if get_origin(kind) is list:
        return serializers.ListField(child=_from_type(inner[0]), min_length=1, max_length=MOST_ITEMS, **options)
    if kind is str:
        return serializers.CharField(allow_blank=True, trim_whitespace=False, **options)
    if kind is int:
        return serializers.IntegerField(min_value=0, max_value=2**63 - 1, **options)
    return _FIELDS.get(get_origin(kind) or kind, kind)(**options)
