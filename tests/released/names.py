"""The names that programs and stored data rely on. Each is listed as lines, and a later version may only add lines."""

import json
import re

import click
from django.apps import apps
from django.utils.module_loading import autodiscover_modules
from drf_spectacular.generators import SchemaGenerator

from annotate.config.cli import main
from annotate.jobs.broker import app
from annotate.jobs.models import Lane
from annotate.jobs.work import HANDLERS
from calibration.scorers.registry import BUILT_IN
from calibration.transfer.archive import archived_tables


def commands(command=main, line="calibrater"):
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield f"{line} needs {sum(each.required for each in command.params)}"
    for each in command.params:
        spellings = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        for spelling in spellings:
            yield f"{line} {spelling}" + " VALUE" * (each not in arguments and not each.is_flag)
        yield from (f"{line} {spellings[-1]} {choice}" for choice in getattr(each.type, "choices", []))
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{line} {name}")


def api_routes():
    for path, methods in SchemaGenerator().get_schema(public=True)["paths"].items():
        for method, described in methods.items():
            yield (route := f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}")
            yield from (f"{route}?{each['name']}" for each in described.get("parameters", []) if each["in"] == "query")


def columns():
    for model in apps.get_models(include_auto_created=True):
        yield from (f"{model._meta.db_table}.{field.column}" for field in model._meta.concrete_fields)


def job_kinds():
    autodiscover_modules("tasks")
    return HANDLERS


LISTS = {
    "commands": commands,
    "API routes": api_routes,
    "app labels": lambda: [each.label for each in apps.get_app_configs() if each.models],
    "columns": columns,
    "archived tables": lambda: [table.name for table in archived_tables()],
    "job kinds": job_kinds,
    "queues and tasks": lambda: [*Lane.values, *(name for name in app.tasks if not name.startswith("celery."))],
    "scorer types": lambda: BUILT_IN,
}


def show():
    print(json.dumps({name: sorted(lines()) for name, lines in LISTS.items()}))
