"""One `check` as many tests: one for each scenario, and one for the run's own verdict.

Luck, rises and rates are judged across scenarios. So the first of the tests to run plays all that are selected, and the
others read its results, in whichever of xdist's workers they run.
"""

import hashlib
import json
import re
import warnings
from collections.abc import Callable, Generator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import click
import pytest
from filelock import FileLock

from annotate.refusals import Refusal
from calibration.gate.blame import rule_on_scenario
from calibration.gate.check import check, run_check
from calibration.gate.output import as_text, one_line
from calibration.gate.verdict import Verdict
from calibration.scenarios.schema import read_scenarios

FIXTURE = "play_scenario"
OVERALL = ""  # No scenario has this id.
ENDPOINTS = ("bot", "user", "judge")
OPTIONS = {each.name: each for each in check.params if isinstance(each, click.Option) and each.name}
FOR_THE_COMMAND = {"json", "junit", "markdown", "quote"}  # pytest has its own reports.

Results = dict[str, tuple[str, str, list[str]]]  # By scenario: its verdict, why, and warnings.
_RESULTS = pytest.StashKey[dict[object, Results]]()
_PLAYED = pytest.StashKey[bool]()


def parametrize(metafunc: pytest.Metafunc) -> None:
    if FIXTURE not in metafunc.fixturenames:
        pytest.fail(f"{metafunc.definition.name} is marked calibrater, so it must take {FIXTURE}.", pytrace=False)
    try:
        ids = [scenario.id for scenario in read_scenarios(_files(metafunc.definition)[1]).scenarios]
    except Refusal as refusal:
        raise pytest.Collector.CollectError(str(refusal)) from None
    metafunc.parametrize(FIXTURE, [*ids, OVERALL], ids=[*ids, "overall"], indirect=True)
    if not metafunc.config.pluginmanager.has_plugin("calibrater-guard"):
        metafunc.config.pluginmanager.register(_Guard(), "calibrater-guard")


class _Guard:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        yield
        if item.get_closest_marker("calibrater") and _PLAYED not in item.stash:
            pytest.fail(f"Nothing was played. Call {FIXTURE} with the chatbot.", pytrace=False)


class PlayScenario:
    """What the fixture `play_scenario` gives."""

    def __init__(self, request: pytest.FixtureRequest, temporary: Path) -> None:
        if not hasattr(request, "param"):
            pytest.fail(f"{FIXTURE} needs @pytest.mark.calibrater(rubric, scenarios, thresholds).", pytrace=False)
        self._item, self._scenario, self._temporary = request.node, request.param, temporary

    def __call__(self, bot: str | PathLike[str] | Mapping[str, Any] | Callable[..., Any], **options: Any) -> None:
        """Fails the test unless its verdict is a pass. The options are those of `check`, such as `max_flagged=0`."""
        if _PLAYED in self._item.stash:
            pytest.fail(f"Call {FIXTURE} once in a test. Parametrize the test for several chatbots.", pytrace=False)
        self._item.stash[_PLAYED] = True
        known, run = self._item.config.stash.setdefault(_RESULTS, {}), _run_of(self._item)
        if run not in known:
            known[run] = self._shared_results(options | {"bot": bot})
        verdict, text, caveats = known[run][self._scenario]
        for caveat in caveats:
            warnings.warn(one_line(caveat), stacklevel=2)
        if verdict != Verdict.PASS:
            pytest.fail(text, pytrace=False)
        print(text)

    def _shared_results(self, options: dict[str, Any]) -> Results:
        run = _run_of(self._item)
        tests = [item for item in self._item.session.items if _run_of(item) == run]
        worker = getattr(self._item.config, "workerinput", {})
        name = hashlib.sha256(f"{worker.get('testrunuid')} {tests[0].nodeid}".encode()).hexdigest()[:16]
        path = (self._temporary.parent if worker else self._temporary) / f"calibrater-{name}.json"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                path.write_text(json.dumps(_play(self._item, {_params(item)[FIXTURE] for item in tests}, options)))
            return json.loads(path.read_text())


def _params(item: pytest.Item) -> dict[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _run_of(item: pytest.Item) -> object:
    """Equal for the tests of one function that differ only in their scenario."""
    others = [id(value) for name, value in _params(item).items() if name != FIXTURE]
    return item.parent, getattr(item, "originalname", ""), *others


def _files(node: pytest.Item) -> list[Path]:
    def files(rubric: str, scenarios: str, thresholds: str) -> list[Path]:
        return [node.path.parent / name for name in (rubric, scenarios, thresholds)]

    marker = next(node.iter_markers("calibrater"))
    try:
        return files(*marker.args, **marker.kwargs)
    except TypeError:
        raise Refusal(
            f"The mark takes three paths: rubric, scenarios and thresholds. Give options to {FIXTURE}."
        ) from None


def _play(item: pytest.Item, selected: set[str], given: dict[str, Any]) -> Results:
    try:
        options = _as_check_reads(item, given)
        rubric, scenarios, thresholds, output = map(options.pop, ("rubric", "scenarios", "thresholds", "output"))
        only = None if OVERALL in selected else selected
        result, played = run_check(rubric, scenarios, thresholds, output, options, only)
    except (Refusal, click.ClickException) as error:
        cause = error.format_message() if isinstance(error, click.ClickException) else error
        return dict.fromkeys(selected, ("refused", _with_keywords(f"Bad input: {cause}"), []))
    results: Results = {each.id: (*rule_on_scenario(each, result, played), []) for each in played.scenarios.scenarios}
    headline = f"{result.verdict.upper()}  the run as a whole"
    overall = result.verdict, _with_keywords(f"{headline}\n{click.unstyle(as_text(result))}"), result.warnings
    if only and result.verdict != Verdict.PASS and all(verdict == Verdict.PASS for verdict, *_ in results.values()):
        return dict.fromkeys(selected, overall)  # With `overall` left out, no other test would say so.
    return results | {OVERALL: overall}


def _with_keywords(text: str) -> str:
    """The command's options, as a test writes them."""
    flags = "|".join(name.replace("_", "-") for name in OPTIONS.keys() - FOR_THE_COMMAND)
    return re.sub(rf"(?<![\w-])--({flags})(?![\w-])", lambda flag: f"{flag[1].replace('-', '_')}=", text)


def _as_check_reads(item: pytest.Item, given: dict[str, Any]) -> dict[str, Any]:
    """The command's own parser gives the defaults and the limits. Paths start from the test's folder."""
    folder, line = item.path.parent, ["--bot="]
    endpoints: dict[str, Any] = {}  # These may be functions or descriptions, which no command line can hold.
    for name, value in given.items():
        if name not in OPTIONS.keys() - FOR_THE_COMMAND:
            raise Refusal(
                f"{FIXTURE} has no option {name}. It has {', '.join(sorted(OPTIONS.keys() - FOR_THE_COMMAND))}."
            )
        option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
        if name in ENDPOINTS:
            is_file = isinstance(value, PathLike) or (isinstance(value, str) and ":" not in value)
            endpoints[name] = str(folder / value) if is_file else value
        elif option.is_flag:
            line += [flag] * bool(value)
        elif value is not None:
            line.append(f"{flag}={folder / value if isinstance(option.type, click.Path) else value}")
    return check.make_context("check", [*line, *map(str, _files(item))]).params | endpoints
