import pytest
from click.testing import CliRunner

from annotate.config.cli import main
from annotate.transcripts.formats import read_conversations
from tests.chat.mock import Answer, MockServer, says


@pytest.fixture
def server():
    with MockServer(says("Hello")) as server:
        yield server


@pytest.fixture
def run(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.yaml").write_text("scenarios: [{id: a, turns: [a1, a2, a3]}, {id: b, turns: [b1, b2]}]")
    arguments = ["run", "s.yaml", "--bot", server.url, "--model", "m", "-o", "out.jsonl", "--concurrency", "1"]
    return lambda *more: CliRunner().invoke(main, [*arguments, *more])


def asked(server):
    return [request.body["messages"][-1]["content"] for request in server.requests]


def broken():
    return [each.scenario for each in read_conversations("out.jsonl") if "broken" in each.metadata]


def test_a_finished_run_is_never_reused(run, server, tmp_path):
    assert [run().exit_code, run().exit_code] == [0, 0]
    assert asked(server) == ["a1", "a2", "a3", "b1", "b2"] * 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.jsonl", "s.yaml"]


def test_a_run_in_which_every_conversation_broke_fails_with_the_cause(run, server):
    server.answer = lambda request: Answer("", 401)
    result = run()
    assert (result.exit_code, broken()) == (1, ["a", "b"])
    assert "401" in result.stderr.splitlines()[-1]


def test_a_run_stopped_by_its_cap_goes_on_without_paying_twice(run, server, tmp_path):
    stopped = run("--max-calls", "2")
    assert (stopped.exit_code, broken()) == (1, ["a", "b"])
    assert "the cap of 2 calls was reached" in stopped.stderr
    with (tmp_path / "out.jsonl.partial").open("a") as journal:
        journal.write('\n{"format": "cut short by a ki')
    run()
    assert (asked(server), broken()) == (["a1", "a2", "a3", "b1", "b2"], [])


@pytest.mark.parametrize("change", [["--fresh"], ["--model", "other"], ["--seed", "1"]])
def test_progress_is_dropped_on_request_or_when_the_set_up_differs(run, server, change):
    run("--max-calls", "2")
    run(*change)
    assert asked(server)[2:] == ["a1", "a2", "a3", "b1", "b2"]


def test_resume_finishes_only_what_broke_off_under_a_new_id(run, server):
    server.answer = lambda request: Answer("", 400) if "b2" in str(request.body) else says("Hello")
    run()
    before = [each.id for each in read_conversations("out.jsonl")]
    server.answer, server.requests = lambda request: says("Hello"), []
    run("--resume")
    after = [each.id for each in read_conversations("out.jsonl")]
    assert (asked(server), broken()) == (["b2"], [])
    assert [was == now for was, now in zip(before, after, strict=True)] == [True, False]


@pytest.mark.parametrize("output", ["s.yaml", "s.yaml/out.jsonl"])
def test_an_output_that_cannot_be_used_is_refused_before_any_call(run, server, output):
    assert (run("-o", output).exit_code, server.requests) == (2, [])
