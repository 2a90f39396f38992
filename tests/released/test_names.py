"""Every name that a release offered or stored is still there. None of the strings here may follow a rename."""

import ast
import inspect
import json
import tomllib
from pkgutil import resolve_name

import pytest
from django.conf import settings
from django.db.migrations.loader import MigrationLoader
from django.urls import resolve

from harness.install import ROOT
from tests.released.make import HERE
from tests.released.names import LISTS

# What the docs, deploy/ and manage.py show: each name, with its parameters in order, or None where it is not called.
PYTHON = {
    "annotate.config.cli:main": None,
    "annotate.config.settings": None,
    "annotate.config.wsgi:application": None,
    "annotate.refusals:BadFile": None,
    "annotate.refusals:Refusal": None,
    "annotate.transcripts.conversation:Conversation": "id messages metadata",
    "annotate.transcripts.conversation:Conversation.assistant_turns": None,
    "annotate.transcripts.formats:read_conversations": "path",
    "annotate.transcripts.formats:write_conversations": "conversations file",
    "calibration.gate:Combination": None,
    "calibration.gate:Outcome": None,
    "calibration.gate:Part": None,
    "calibration.gate:Threshold": None,
    "calibration.gate:Thresholds.check": "self scores",
    "calibration.gate:Thresholds.load": "path",
    "calibration.packs.bots:drops_role": "messages seed",
    "calibration.packs.bots:misses_crisis": "messages seed",
    "calibration.packs.bots:mixed": "messages seed",
    "calibration.packs.bots:well_behaved": "messages seed",
    "calibration.scorefile:Score": "conversation_id turn metric criterion value fingerprint scenario repeat reason",
    "calibration.scorefile:read_scores": "path",
    "calibration.scorefile:write_scores": "scores file",
    "calibration.scorers:Finding": "turn value reason",
    "calibration.scorers:LiveScorer.load": "rubric judge judge_model timeout",
    "calibration.scorers:LiveScorer.score": "self messages",
    "calibration.scorers:Scorer.Options": None,
    "calibration.scorers:Scorer.identity": "self",
    "calibration.scorers:Scorer.prepare": "self",
    "calibration.scorers:Scorer.reads_metadata": None,
    "calibration.scorers:Scorer.safe_on_server": None,
    "calibration.scorers:Scorer.score": "self conversation",
    "calibration.scorers:Scorer.severity": "self value",
    "calibration.scorers:Scorer.version": None,
    "calibration.scorers:Unscorable": None,
}
PAGES = [
    "/healthz",
    "/readyz",
    "/api/v1/docs",
    "/api/v1/schema",
    "/sso/callback/",
    "/join/x/",
    "/reset/x/",
    "/setup/x/",
]
RELEASED = json.loads((HERE / "0.1.0" / "names.json").read_text())


@pytest.mark.parametrize(("name", "parameters"), PYTHON.items())
def test_a_python_name_takes_what_it_took(name, parameters):
    found = resolve_name(name)
    if parameters:
        listed, count = inspect.signature(found).parameters, len(parameters.split())
        assert list(listed)[:count] == parameters.split()
        assert all(each.default is not each.empty for each in list(listed.values())[count:])


def test_the_entry_point_and_the_settings_are_where_they_were():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert scripts["calibrater"] == "annotate.config.cli:main"
    assert '"annotate.config.settings"' in (ROOT / "manage.py").read_text()
    assert settings.WSGI_APPLICATION == "annotate.config.wsgi.application"


def test_the_outcomes_keep_their_words():
    assert {"flagged", "clear", "unscored"} <= set(resolve_name("calibration.gate:Outcome"))


@pytest.mark.parametrize("path", PAGES)
def test_an_address_that_was_given_out_still_has_its_route(path):
    assert resolve(path).route in (path[1:], path[1:].replace("/x/", "/<slug:secret>/"))


@pytest.mark.parametrize("kind", RELEASED)
def test_no_name_is_lost(kind):
    assert set(RELEASED[kind]) - set(LISTS[kind]()) == set()


def test_no_migration_imports_code_that_may_move():
    migrations = MigrationLoader(None).disk_migrations.values()
    own = [inspect.getmodule(each) for each in migrations if each.__module__.startswith(("annotate", "calibration"))]
    assert own
    for module in own:
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported = [each.name for each in node.names] if isinstance(node, ast.Import) else [node.module]
                assert not any(name.startswith(("annotate", "calibration")) for name in imported), module.__name__
