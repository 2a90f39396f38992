import json

import pytest

from tests.shared_data import shared


def assert_matches(found, expected, path="report"):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_matches(found[name], value, f"{path}.{name}")
    elif path.endswith("reasons"):
        assert set(expected) <= set(found), path
    elif isinstance(expected, list) and expected and isinstance(expected[0], dict):
        by = next(name for name in ("id", "metric", "raters") if name in expected[0])
        for item in expected:
            (match,) = (each for each in found if each[by] == item[by])
            assert_matches(match, item, f"{path}[{item[by]}]")
    else:
        assert found == (pytest.approx(expected, abs=0.0005) if isinstance(expected, float) else expected), path


@pytest.fixture
def run(db, calibrater):
    def succeeding(*arguments):
        result = calibrater(*arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    return succeeding


@pytest.mark.parametrize("name", ["lend-an-ear", "diasafety", "dices-350", "convabuse", "llm-rubric"])
def test_a_public_study_gives_its_expected_report(run, name):
    folder = shared(f"data/{name}")
    run("import", "rubric", "p", folder / "rubric.yaml")
    run("import", "transcripts", "p", folder / "transcripts.jsonl")
    run("import", "ratings", "p", folder / "ratings.csv", "--drawn", "random")
    if (folder / "scores.csv").exists():
        run("import", "scores", "p", folder / "scores.csv")
    assert_matches(json.loads(run("calibrate", "p", "--json")), json.loads((folder / "expected.json").read_bytes()))


def test_the_files_of_lend_an_ear_import_as_their_authors_published_them(run):
    folder = shared("data/lend-an-ear/published")
    run("import", "rubric", "p", folder.parent / "rubric.yaml")
    run("import", "transcripts", "p", folder / "conversations.csv")
    for rater in ("expert1", "expert2", "expert3"):
        run("import", "ratings", "p", folder / f"{rater}_ratings.csv", "--rater", rater, "--drawn", "random")
    for metric in ("gpt", "claude", "gemini"):
        run("import", "scores", "p", folder / f"{metric}_ratings.csv", "--metric", metric)
    expected = json.loads((folder.parent / "expected.json").read_bytes())
    assert_matches(json.loads(run("calibrate", "p", "--json")), expected)


def test_every_public_sample_imports(run, project):
    files = [path for path in shared("samples").iterdir() if path.suffix != ".md"]
    run("import", "transcripts", "care", *files, "--accept", "dropped-answers")  # Some rate what this rubric lacks.
    assert project.transcripts.count() == 93
