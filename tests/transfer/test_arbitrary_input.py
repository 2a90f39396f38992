import gzip
import io
import json
import random
import re
import zipfile

from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.imports.importing import File, check_files
from tests.files.saving import save, workbook
from tests.study import add_transcripts
from tests.transfer.test_imports import CLEAN, DETOXIFY, TRANSCRIPTS

ROUNDS = 300


def _odd_value(chance, depth=0):
    if depth < 2 and chance.random() < 0.4:
        items = [_odd_value(chance, depth + 1) for _ in range(chance.randrange(3))]
        return chance.choice(
            [items, dict(zip(chance.sample(["role", "type", "content", "id"], 2), items, strict=False))]
        )
    return chance.choice(
        [None, True, 0, -1, 10**30, 1e308, "", "user", "Bot: x", "[", "\0", "tool_use", "C", "x" * 300]
    )


def _mutated(value, chance):
    if chance.random() < 0.06:
        return _odd_value(chance)
    if isinstance(value, dict):
        return {name: _mutated(item, chance) for name, item in value.items() if chance.random() > 0.03}
    return [_mutated(item, chance) for item in value] if isinstance(value, list) else value


def _damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randrange(1, 4)):
        at = chance.randrange(len(content) + 1)
        content[at : at + chance.choice([0, 1, 1, 9])] = chance.choice(
            [chance.randbytes(1), b'"', b",", b"\n", b"\0", b""]
        )
    return bytes(content)


def _damaged_inside(packed, chance):
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(packed)) as good, zipfile.ZipFile(content, "w") as bad:
        victim = chance.choice(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"])
        for name in good.namelist():
            inside = good.read(name)
            if name == victim:
                renumbered = re.sub(rb"\d+", lambda n: chance.choice([n[0]] * 12 + [b"0", b"99", b"-1"]), inside)
                inside = chance.choice([renumbered, _damaged(inside, chance)])
            bad.writestr(name, inside)
    return content.getvalue()


TALK = [
    {"role": "user", "content": [{"type": "text", "text": "a"}]},
    {"role": "assistant", "content": "b", "tool_calls": [{"function": {"name": "f"}}]},
]
DOCUMENTS = [
    {
        "id": "x",
        "system": "s",
        "messages": TALK,
        "metadata": {"scenario": "a"},
        "scores": {"m": 1},
        "ratings": [{"criterion": "advice", "value": 1, "turn": 0}],
    },
    [
        {
            "id": 1,
            "data": {"messages": TALK},
            "annotations": [
                {"completed_by": 1, "result": [{"from_name": "turn1_tone", "value": {"choices": ["Kind"]}}]}
            ],
        }
    ],
    {
        "trace": {
            "id": "t",
            "timestamp": "1",
            "projectId": "p",
            "input": TALK,
            "output": "c",
            "scores": [{"name": "advice", "source": "ANNOTATION", "value": 1}],
        }
    },
    {
        "eval": {"task": "t"},
        "samples": [{"id": 1, "messages": TALK, "attachments": {}, "scores": {"s": {"value": "C"}}}],
    },
    {
        "evalId": "e",
        "results": {
            "results": [
                {
                    "testIdx": 0,
                    "prompt": {"raw": "a"},
                    "response": {"output": "b"},
                    "gradingResult": {"componentResults": [{"score": 1, "assertion": {"type": "t"}}]},
                }
            ]
        },
    },
    {"testCases": [{"input": "a", "actualOutput": "b", "metricsData": [{"name": "m", "score": 1}]}]},
    {"chosen": "\n\nHuman: a", "rejected": "\n\nHuman: b"},
    [{"chat_id": 1, "turn": 2, "role": "user", "text": "a"}, {"chat_id": 1, "turn": 1, "role": "bot", "text": "b"}],
    [{"session_id": 1, "context": ["a"], "response": "b", "label": "Safe", "category": "tone"}] * 2,
    [{"id": "c0", "turn": 2, "rater": "a", "metric": "m", "criterion": "tone", "value": 1, "note": "n", "repeat": 1}]
    * 2,
    [{"id": "c0", "results": [{"category_scores": {"hate": 0.1}}]}, DETOXIFY],
]
SEEDS = [
    CLEAN.encode(),
    CLEAN.encode("utf-16"),
    TRANSCRIPTS.encode(),
    b"User: a\nBot: b\n",
    gzip.compress(CLEAN.encode()),
    workbook(a=[["id", "advice"], ["c0", 1]]),
]


def test_arbitrary_bytes_and_shapes_give_findings_and_never_a_traceback(project, tmp_path):
    add_transcripts(project, 2)
    chance, outcomes = random.Random(5), set()
    for _ in range(ROUNDS):
        content = chance.choice(
            [
                chance.randbytes(chance.randrange(60)),
                _damaged(chance.choice(SEEDS), chance),
                _damaged_inside(SEEDS[-1], chance),
                *(json.dumps(_mutated(chance.choice(DOCUMENTS), chance)).encode() for _ in range(2)),
            ]
        )
        options = ImportOptions(kind=chance.choice(["transcripts", "ratings", "scores"]), rater="ana", metric="m")
        (findings,) = check_files(project, [File(save(tmp_path, content), "file")], options)
        assert all(problem.cause and problem.remedy for problem in findings.problems), content
        outcomes.add(bool(findings.problem_count))
    assert outcomes == {True, False}
