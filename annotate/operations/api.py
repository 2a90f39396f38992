"""The OpenAPI schema's shared parts, and a page that shows it with no script and no network."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator

from annotate.accounts.api import error_body
from annotate.accounts.idempotency import HEADER

Json = dict[str, Any]

_ERROR = {
    "type": "object",
    "required": ["code", "detail", "problems"],
    "properties": {
        "code": {"type": "string"},
        "detail": {"type": "string", "description": "What went wrong, and what to do."},
        "problems": {"type": "array", "items": {"type": "string"}, "description": "Each bad row or field."},
    },
}
_KEY = {"in": "header", "name": HEADER, "schema": {"type": "string"}, "description": "Makes a retry safe, for a day."}


def add_errors(result: Json, **context: Any) -> Json:
    result["components"]["schemas"]["Error"] = _ERROR
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    for _, method, operation in _operations(result):
        if method != "get":
            operation.setdefault("parameters", []).append(_KEY)
        operation["responses"]["4XX"] = {"description": "A refusal.", "content": content}
    return result


@login_not_required
@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(_schema(), json_dumps_params={"indent": 1})


@login_not_required
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    routes = [
        {
            "id": operation["operationId"],
            "method": method.upper(),
            "path": path.removeprefix("/api/v1/"),
            "description": operation.get("description", ""),
            "parameters": [
                each | _row(each["name"], each["schema"] | each) for each in operation.get("parameters", [])
            ],
            "body": _content(operation.get("requestBody", {}), asked=True),
            "answers": {code: _content(each) for code, each in operation["responses"].items() if code != "4XX"},
        }
        for path, method, operation in _operations(_schema())
    ]
    return render(request, "api/docs.html", {"routes": routes, "error": list(_fields(_ERROR))})


@login_not_required
@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    detail = "There is no such route. Routes end without a slash; /api/v1/docs lists them."
    return JsonResponse(error_body("not_found", detail), status=404)


@cache
def _schema() -> Json:
    return SchemaGenerator().get_schema(public=True)


def _operations(document: Json) -> Iterator[tuple[str, str, Json]]:
    return ((path, method, each) for path, methods in document["paths"].items() for method, each in methods.items())


def _content(holder: Json, asked: bool = False) -> list[Json]:
    whole = _resolved(holder.get("content", {}).get("application/json", {}).get("schema", {}))
    return [row | {"required": asked and row["name"] in whole.get("required", ())} for row in _fields(whole)]


def _resolved(part: Json) -> Json:
    if reference := part.get("$ref") or part.get("allOf", [{}])[0].get("$ref"):
        return _schema()["components"]["schemas"][reference.rpartition("/")[2]] | part
    return part


def _fields(part: Json, prefix: str = "") -> Iterator[Json]:
    part = _resolved(part)
    if "items" in part:
        yield from _fields(part["items"], f"{prefix.rstrip('.')}[].")
    for name, inner in part.get("properties", {}).items():
        yield _row(prefix + name, _resolved(inner))
        yield from _fields(inner, f"{prefix}{name}.")


def _row(name: str, part: Json) -> Json:
    kind = " | ".join(map(str, part["enum"])) if "enum" in part else part.get("type", "any")
    return {"name": name, "type": kind + " or null" * part.get("nullable", False), "about": part.get("description", "")}


app_name = "operations-api"
urlpatterns = [
    path("schema", schema, name="schema"),
    path("docs", docs, name="docs"),
]
