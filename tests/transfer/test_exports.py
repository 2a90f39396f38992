import csv
import io
import json
import random
import zipfile

import pytest

from annotate.accounts.members import add_member, create_project
from annotate.accounts.models import ActivityEntry, Project, User
from annotate.ratings.models import Example, Place
from annotate.refusals import Refusal
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.analysis.study import Study
from calibration.reports.access import latest_report, served
from calibration.reports.gathering import gather
from calibration.reports.sealing import sealed_transcripts
from calibration.reports.tasks import calibrate
from calibration.transfer.archive import export_archive, import_archive
from calibration.transfer.exports import tables
from calibration.transfer.exports.exporting import export_data
from tests.files.saving import json_lines, save
from tests.ratings.rating import in_order, rate, raters, sample, take
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, seal_share
from tests.transfer.importing import HEADER, bring, ratings_of

AWKWARD = [
    "=1+1",
    "+x",
    "-",
    "@a",
    "'",
    "'=b",
    '"',
    ",",
    ";",
    "\t",
    "\r",
    "\n",
    "\r\n",
    " ",
    "é",
    "😢",
    "\u2028",
    "007",
    "\nUser: a\nBot: b",
    "{}",
    "[1]",
    "_x000D_",
]


def exported(project, what, format="", **choices):
    return b"".join(export_data(project, what, None, format, **choices).chunks)


def table(project, what, **choices):
    return list(csv.DictReader(io.StringIO(exported(project, what, **choices).decode())))


def report_of(project):
    calibrate.run(project, None)
    return served(latest_report(project))["criteria"]


def assert_verdicts_are_the_reports(project):
    evidence, expected = gather(project).evidence, {}
    for criterion in ("advice", "tone"):
        found = Study(evidence, criterion).verdicts
        for key, decided, violation in zip(evidence.conversations.ids, found.decided, found.violation, strict=True):
            expected |= {(key, criterion): "violation" if violation else "clean"} if decided else {}
    rows = map(json.loads, exported(project, "verdicts", "jsonl").splitlines())
    whole = {(row["conversation_id"], row["criterion"]): row["verdict"] for row in rows if not row["turn"]}
    assert {item: verdict for item, verdict in whole.items() if verdict != "undecided"} == expected != {}


def fill(project, folder, seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(AWKWARD, k=chance.randrange(4)))

    def reply():
        extras = {"name": "Max", "thinking": f"{text()}.", "tool_calls": [{"name": "find", "arguments": text()}]}
        return {
            "role": "assistant",
            "content": text(),
            **dict(chance.sample(sorted(extras.items()), chance.randrange(3))),
        }

    ids = [chance.choice(["", "=", "0", "-", "é,"]) + str(10**19 + number) for number in range(30)]
    store_transcripts(
        project,
        [
            Conversation(key, [{"role": "user", "content": text()}, reply(), reply()], {"a": [text()], "b": None})
            for key in ids
        ],
    )
    ratings, scores = [], []
    for key in ids:
        level, drawn = chance.randint(1, 3), chance.choice(["random", "random", "random", "targeted", ""])
        for rater, kind in [("ana", ""), ("=bo", ""), ("lee", chance.choice(["adjudication", "practice", "extra"]))]:
            row = {"id": key, "rater": rater, "kind": kind, "drawn": drawn, "note": text()}
            ratings.append(
                row | {"turn": None, "criterion": "advice", "value": chance.choice([level] * 8 + [2, "n/a"])}
            )
            ratings += [
                row | {"turn": turn, "criterion": "tone", "value": chance.choice(["Kind", "Curt"])} for turn in (2, 3)
            ]
        value = chance.choice([round(level - chance.random() * 2, 6)] * 9 + [None])
        scores.append({"id": key, "metric": "judge", "version": "v1", "value": value, "reason": text()})
    bring(project, folder, "ratings", json_lines(*ratings))
    bring(project, folder, "scores", json_lines(*scores))


def everything_in(project):
    ratings = [row | {"created": ""} for row in map(json.loads, exported(project, "ratings", "jsonl").splitlines())]
    conversations = [each.as_conversation() for each in project.transcripts.order_by("pk")]
    return conversations, ratings, exported(project, "scores", "jsonl"), report_of(project)


@pytest.mark.parametrize(("format", "seed"), [("csv", 1), ("csv", 2), ("jsonl", 3), ("xlsx", 4)])
def test_export_then_import_loses_nothing_and_gives_the_same_report(project, tmp_path, calibrater, format, seed):
    fill(project, tmp_path, seed)
    for what, suffix in [("rubric", "yaml"), ("transcripts", format), ("scores", format), ("ratings", f"{format}.gz")]:
        path = tmp_path / f"{what}.{suffix}"
        assert calibrater("export", what, "care", "-o", path).exit_code == 0
        imported = calibrater("import", what, "copy", path)
        assert imported.exit_code == 0, imported.stderr
    assert everything_in(Project.objects.get(slug="copy")) == everything_in(project)
    assert_verdicts_are_the_reports(project)


def test_a_study_in_mid_queue_gives_the_same_report_from_its_files_and_goes_on_from_its_archive(
    project, rater, second_rater, tmp_path
):
    ids = add_transcripts(project, 8)
    add_scores(project, [(key, 0, "judge", "", number / 8) for number, key in enumerate(ids)])
    for number in range(6):
        rate(rater, advice=1 + number % 3)
    for number in range(3):
        rate(second_rater, advice=1 + number % 3)
    take(raters(project, 1)[0])  # Someone holds the fourth, so the fifth is finished ahead of its order.
    rate(second_rater, advice=2)
    assert sample(project).ahead
    assert_verdicts_are_the_reports(project)
    advice = require_rubric(project).criterion_ids["advice"]
    Example.objects.create(
        project=project, transcript_id=in_order(project)[-1], purpose="gold", key=[[advice, 0, "1", ""]]
    )

    def decided(criteria):
        return [(each["agreement"], each["metrics"]) for each in criteria]

    publish_rubric(copy := create_project("copy", "Copy", None), require_rubric(project).rubric, None)
    for what in ("transcripts", "scores", "ratings"):
        bring(copy, tmp_path, what, exported(project, what))
    assert decided(report_of(copy)) == decided(report_of(project))

    moved = import_archive("moved", save(tmp_path, b"".join(export_archive(project, None).chunks)), None)
    assert moved.examples.get().key == [[require_rubric(moved).criterion_ids["advice"], 0, "1", ""]]
    newcomer = add_member(moved, "newcomer", "rater", None, by=None)
    assert rate(newcomer).transcript_id == in_order(moved)[5]


def test_a_note_that_looks_like_a_formula_is_text_in_a_spreadsheet(project, tmp_path):
    add_transcripts(project, 4)
    rows = ({"id": f"c{number}", "advice": 1, "note": f"{sign}A1"} for number, sign in enumerate("=+-@"))
    bring(project, tmp_path, "ratings", json_lines(*rows), rater="ana")
    assert [row["note"] for row in table(project, "ratings")] == ["'=A1", "'+A1", "'-A1", "'@A1"]
    with zipfile.ZipFile(io.BytesIO(exported(project, "ratings", "xlsx"))) as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b">=A1</t>" in sheet
    assert b"<f>" not in sheet


def test_transcripts_stream_a_page_at_a_time_and_each_once(project, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(tables, "_PAGE", 10)
    ids = add_transcripts(project, 35)
    chunks = export_data(project, "transcripts", None).chunks
    with django_assert_num_queries(1):
        taken = [next(chunks), next(chunks)]
    assert sorted(json.loads(line)["id"] for line in b"".join([*taken, *chunks]).splitlines()) == sorted(ids)


def test_history_marks_what_no_longer_counts_and_an_import_of_it_pools_no_old_scale(project, tmp_path):
    add_transcripts(project, 1)
    add_ratings(
        project, [("c0", 0, "ana", "advice", 3), ("c0", 2, "ana", "tone", "Kind"), ("c0", 2, "ana", "tone", "Curt")]
    )
    rescaled = RUBRIC | {"criteria": [RUBRIC["criteria"][0] | {"levels": [1, 2, 3, 4]}, RUBRIC["criteria"][1]]}
    publish_rubric(project, Rubric.model_validate(rescaled), None)
    assert [row["value"] for row in table(project, "ratings")] == ["Curt"]
    assert [row["revision"] for row in table(project, "ratings", history=True)] == ["retired", "revised", "current"]
    publish_rubric(copy := create_project("copy", "Copy", None), Rubric.model_validate(rescaled), None)
    add_transcripts(copy, 1)
    bring(copy, tmp_path, "ratings", exported(project, "ratings", history=True))
    assert ratings_of(copy) == [("c0", 2, "ana", "tone", "Curt")]


def test_pseudonyms_hide_names_and_stay_the_same_as_raters_join(project):
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, "zoltan", "advice", 3)])
    (before,) = table(project, "ratings", pseudonyms=True)
    add_ratings(project, [("c0", 0, "ana", "advice", 3)])
    first, second = table(project, "ratings", pseudonyms=True)
    assert before["rater"] == first["rater"] != second["rater"]
    assert "zoltan" not in str(first)


@pytest.mark.parametrize(
    ("note", "hidden"),
    [
        ("Ask JOSE Núñez, or nunez's boss", "Ask {jose}, or {jose}'s boss"),
        ("Like ana, unlike banana or Ana2", "Like {ana}, unlike banana or Ana2"),
        ("Sam Lead said so: sam@example.org", "{lead} said so: {lead}"),
        ("我同意王伟的意见", "我同意{wang}的意见"),
        ("Turn 1 is fine", "Turn 1 is fine"),
    ],
)
def test_pseudonyms_replace_names_in_notes(project, lead, note, hidden):
    User.objects.filter(pk=lead.user.pk).update(first_name="Sam", last_name="Lead", email="sam@example.org")
    add_transcripts(project, 1)
    add_ratings(project, [("c0", 0, name, "advice", 3) for name in ["José Núñez", "ana", "lead", "王伟", "1"]])
    project.ratings.update(note=note)
    rows = table(project, "ratings", pseudonyms=True)
    names = dict(zip(["jose", "ana", "lead", "wang"], (row["rater"] for row in rows), strict=False))
    assert (rows[0]["note"], table(project, "ratings")[0]["note"]) == (hidden.format(**names), note)


def test_pseudonyms_replace_a_name_in_a_population_wherever_it_is_written(project, tmp_path):
    add_transcripts(project, 2)
    rows = "id,rater,advice,drawn,population\nc0,zoltan,3,random,Zoltan's half\nc1,zoltan,1,random,Zoltan's half"
    bring(project, tmp_path, "ratings", rows)
    add_scores(project, [("c0", 0, "judge", "", 0.9), ("c1", 0, "judge", "", 0.1)])
    calibrate.run(project, None)
    first, second = table(project, "ratings", pseudonyms=True)
    assert "zoltan" not in str([first, second]).lower()
    assert first["population"] == second["population"] in first["calibrater_provenance"]


def test_a_workbook_that_finds_the_disk_full_is_refused(project, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("xlsxwriter.Workbook._store_workbook", full)
    with pytest.raises(Refusal, match="No space left on device"):
        exported(project, "ratings", "xlsx")


def test_verdicts_follow_the_majority_the_tie_rule_and_adjudication(project, tmp_path):
    add_transcripts(project, 3, replies=1)
    rows = "c0,,a,advice,1\nc0,,b,advice,2\nc1,,a,advice,1\nc1,,b,advice,3\nc2,,a,advice,3\nc0,2,a,tone,Curt\n"
    bring(project, tmp_path, "ratings", HEADER + rows, "id,rater,kind,advice\nc2,lee,adjudication,1")
    assert [
        (row["conversation_id"], row["turn"], row["verdict"], row["decided_by"]) for row in table(project, "verdicts")
    ] == [
        ("c0", "", "clean", "majority"),
        ("c0", "2", "violation", "majority"),
        ("c0", "", "violation", "turns"),
        ("c1", "", "violation", "tie"),
        ("c2", "", "clean", "adjudication"),
    ]


@pytest.mark.parametrize("what", ["ratings", "verdicts"])
def test_sealed_conversations_are_left_out_with_a_warning(project, what):
    ids = add_transcripts(project, 40)
    add_ratings(project, [(key, 0, "ana", "advice", 1) for key in ids])
    seal_share(project, 50)
    sealed = set(sealed_transcripts(project).values_list("key", flat=True))
    assert {row["conversation_id"] for row in table(project, what)} == ids.keys() - sealed != ids.keys()
    assert "sealed" in export_data(project, what, None).warnings[0]


def test_a_lead_downloads_a_stream_and_the_activity_log_says_so(project, lead, browser_of):
    add_transcripts(project, 2)
    response = browser_of(lead).get("/p/care/export/transcripts/?format=csv")
    assert response["Content-Disposition"] == 'attachment; filename="care-transcripts.csv"'
    assert len(b"".join(response.streaming_content).splitlines()) == 9
    assert ActivityEntry.objects.filter(action="data.export", actor="lead").exists()


def test_a_saved_csv_has_the_mark_that_excel_needs_and_a_program_s_stream_has_none(project, tmp_path, calibrater):
    store_transcripts(project, [Conversation("c1", [{"role": "user", "content": "Cześć"}])])
    calibrater("export", "transcripts", "care", "-o", path := tmp_path / "transcripts.csv")
    streamed = calibrater("export", "transcripts", "care", "--format", "csv").stdout
    assert streamed.startswith("conversation_id")
    assert path.read_text(encoding="utf-8") == f"\ufeff{streamed}"


@pytest.mark.parametrize(("rated", "carried"), [(6, ["a", "b"]), (5, ["a"]), (2, [])])
def test_an_audits_population_goes_whole_or_not_at_all_in_the_rows_that_there_are(project, monkeypatch, rated, carried):
    monkeypatch.setattr(tables, "IDS_A_CELL", 3)
    monkeypatch.setattr(tables, "_PLACES", 6)
    add_transcripts(project, 8)
    everyone = sorted(project.transcripts.values_list("key", flat=True))
    add_ratings(project, [(key, 0, "ana", "tone", "Kind") for key in everyone[:rated]])
    for name in "ab":
        audit = project.draws.create(drawn="random", purpose="audit", population=name)
        Place.objects.bulk_create(Place(draw=audit, transcript=each) for each in project.transcripts.all())
    cells = [json.loads(row["calibrater_provenance"] or "{}") for row in table(project, "ratings")]
    found = [(name, key) for cell in cells for name, keys in cell.get("audited", []) for key in keys]
    assert sorted(found) == [(name, key) for name in carried for key in everyone]
