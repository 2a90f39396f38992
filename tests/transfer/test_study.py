import json
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate.accounts.models import Project
from annotate.jobs.models import Blob
from annotate.refusals import Refusal
from annotate.rubrics.versions import current_rubric
from calibration.reports.access import latest_report
from calibration.transfer import archive
from calibration.transfer.imports.labels import Labels
from calibration.transfer.study.proposal import Proposal
from tests.files.saving import save
from tests.forms import Page
from tests.reports.studies import lacking, report_on, words
from tests.study import add_transcripts
from tests.transfer.importing import ratings_of, scores_of

SHARED = Path(__file__).parents[3] / "shared"


def sheet(header="reviewer_verdict,llm_judge", labels=("Bad,bad",) * 7 + ("BAD,good", "good,bad") + ("good,good",) * 3):
    rows = (f"k{n},Is shop {n} open?,It opens at {n}.,{cells}\n" for n, cells in enumerate(labels))
    return f"id,input,output,{header}\n{''.join(rows)}"


def proposed(violations, judge=(), **questions):
    labels = Labels()
    for name, answers in questions.items():
        for answer in answers:
            labels.of(name).see(answer)
    for answer in judge:
        labels.of("judge", "").see(answer)
    return Proposal(labels, violations)


@pytest.mark.parametrize(
    ("answers", "violations", "levels", "rule"),
    [
        (["Fail", "pass", "FAIL", "n/a", "-"], ["fail"], ["pass", "Fail"], {"any_of": ["Fail"]}),
        (["yes", "yes"], ["no"], ["yes", "no"], {"any_of": ["no"]}),
        ([True, False], ["FALSE"], ["true", "false"], {"any_of": ["false"]}),
        (["2", 4.0, "3,0"], ["1", "2"], ["1", "2", "3", "4", "5"], {"at_or_below": 2}),
        ([1, 5, -1, 99], ["tone:>=4"], ["1", "2", "3", "4", "5"], {"at_or_above": 4}),
        ([1, -1, 0], ["-1"], ["-1", "0", "1"], {"at_or_below": -1}),
        (["Good", "poor", "fair"], ["poor"], ["poor", "fair", "Good"], {"at_or_below": "poor"}),
        (["3 Kind", "1 Rude", "2 Flat"], ["3 kind"], ["1 Rude", "2 Flat", "3 Kind"], {"at_or_above": "3 Kind"}),
        (["curt", "warm", "warm", "odd"], ["curt", "odd"], ["warm", "curt", "odd"], {"any_of": ["curt", "odd"]}),
        (range(3, 99), ["<=40"], [], {"at_or_below": 40}),
        ([1, 3, 5], ["2"], None, None),
        (["pass", "fail"], ["fail", "fial"], None, None),
        (["pass", "fail"], ["fail", "pass"], None, None),
        (["pass", "fail"], [], None, None),
    ],
)
def test_a_scale_is_proposed_and_a_doubtful_violation_is_refused(answers, violations, levels, rule):
    if rule is None:
        with pytest.raises(Refusal):
            proposed(violations, tone=answers)
    else:
        criterion = proposed(violations, tone=answers).criteria["tone"]
        assert (criterion.answers, criterion.violation.model_dump(exclude_none=True)) == (levels, rule)


@pytest.mark.parametrize(
    ("judge", "violations", "worth"),
    [
        (["NO", "yes", "Error", "perhaps"], ["no"], {"NO": "1", "yes": "0", "Error": "", "perhaps": ""}),
        (["made up", "grounded", "unsure"], ["no", "made up"], {"made up": "1", "grounded": "0", "unsure": ""}),
        (["yes", "no"], ["fine:no", "judge:yes"], {"yes": "1", "no": "0"}),
        ([1, 2, 5, "error"], ["no", "<=2"], {"1": "1", "2": "1", "5": "0", "error": ""}),
    ],
)
def test_a_judges_words_become_verdicts_and_a_failure_is_no_pass(judge, violations, worth):
    values = proposed(violations, judge, fine=["yes", "no"]).values
    assert {word.removeprefix("judge:"): value for word, value in values} == worth


@pytest.mark.parametrize(
    ("labels", "violations"),
    [
        (["Severe,Severe", "Severe,None", "Mild,Severe", "None,None", "None,Mild"], ["severe"]),
        (["Insult,Insult", "Insult,None", "None,Insult", "None,None", "None,None"], ["insult"]),
        (["fail,High", "fail,None", "pass,High", "pass,None", "pass,Low"], ["fail", "high"]),
        (["3,Unsafe", "2,Safe", "1,Unsafe", "0,Safe", "1,Safe"], [">=2", "unsafe"]),
        (["fail,1", "fail,4.0", "pass,2", "pass,5", "pass,3", "NA,1"], ["fail", "1", "2"]),
    ],
)
def test_a_judge_is_counted_at_its_word_whatever_its_scale(db, calibrater, tmp_path, labels, violations):
    file = save(tmp_path, sheet("human_label,judge_label", labels))
    calibrater("import", "study", "a", file, *(f"--violation={each}" for each in violations))
    (metric,) = report_on(Project.objects.get()).document["criteria"][0]["metrics"]
    assert (metric["violations"], metric["clean"], metric["as_given"]) == (2, 3, {"caught": 1, "false_alarms": 1})


def test_a_judge_in_label_studios_data_is_scored_and_not_shown_to_raters(db, calibrater, tmp_path):
    result = {"from_name": "safety", "type": "choices", "value": {"choices": ["Unsafe"]}}
    task = {"id": 1, "data": {"prompt": "Hi", "response": "Go.", "bot": "Safe"}, "annotations": [{"result": [result]}]}
    calibrater(
        "import", "study", "a", save(tmp_path, json.dumps([task])), "--violation=unsafe", "--column=score=data.bot"
    )
    project = Project.objects.get()
    assert ([row[2:] for row in scores_of(project)], project.transcripts.get().metadata) == (
        [("data.bot", "safety", 0)],
        {},
    )


def test_columns_named_after_people_are_raters_of_one_question(db, calibrater, tmp_path):
    calibrater("import", "study", "a", save(tmp_path, sheet("Dr Ode,Nurse Lim", ["bad,good"])), "--violation", "bad")
    assert [row[2:4] for row in ratings_of(Project.objects.get())] == [("Dr Ode", "quality"), ("Nurse Lim", "quality")]


def test_a_judges_own_1_is_a_verdict_though_the_raters_scale_has_a_1_too():
    assert proposed(["tone:<=2", "judge:1"], [0, 1], tone=[1, 5]).higher_is == {"judge": "worse"}


def test_a_judge_with_words_of_its_own_is_asked_about():
    with pytest.raises(Refusal, match=r"judge: safe \(1\), unsafe \(1\)"):
        proposed(["fail"], ["safe", "unsafe"], tone=["pass", "fail"])


def test_the_command_asks_then_makes_the_project_and_never_overwrites_its_rubric(db, calibrater, tmp_path):
    command = "import", "study", "shop", save(tmp_path, sheet())
    asked = calibrater(*command)
    assert (asked.exit_code, Project.objects.exists()) == (2, False)
    assert "reviewer_verdict: good (4), Bad (8)" in asked.stderr
    assert [calibrater(*command, "--violation", each).exit_code for each in ("bad", "bad", "good")] == [0, 0, 2]
    project = Project.objects.get(draft=False)
    assert (current_rubric(project).number, project.ratings.count(), len(scores_of(project))) == (1, 12, 12)
    (metric,) = report_on(project).document["criteria"][0]["metrics"]
    assert metric["direction"] == "declared"
    assert (metric["as_given"], "not_random" in metric["reasons"]) == ({"caught": 7, "false_alarms": 1}, True)


def test_each_rater_may_have_a_column_and_each_question_its_judge(db, calibrater, tmp_path):
    raters = sheet("rater_1,rater_2,judge", ["1,2,2", "5,,4"])
    questions = sheet("human_tone,human_facts,judge_facts", ["pass,fail,fail", "fail,pass,pass"])
    calibrater("import", "study", "a", save(tmp_path, raters), "--violation", "<=2")
    calibrater("import", "study", "b", save(tmp_path, questions), "--violation", "fail")
    first, second = Project.objects.order_by("slug")
    assert [row[2:] for row in ratings_of(first)] == [
        ("rater_1", "quality", "1"),
        ("rater_2", "quality", "2"),
        ("rater_1", "quality", "5"),
    ]
    assert [row[2:] for row in scores_of(second)] == [
        ("judge_facts", "human_facts", 1),
        ("judge_facts", "human_facts", 0),
    ]


@pytest.mark.parametrize(
    ("labels", "turns"), [(["pass", "fail"], [2, 4]), (["fail", "fail"], [0]), (["", "fail"], [0])]
)
def test_labels_that_differ_within_a_conversation_are_about_its_turns(db, calibrater, tmp_path, labels, turns):
    rows = "".join(f"k,Question {n},Reply {n},{label}\n" for n, label in enumerate(labels))
    calibrater("import", "study", "a", save(tmp_path, f"chat_id,input,output,label\n{rows}"), "--violation", "fail")
    assert [row[1] for row in ratings_of(Project.objects.get())] == turns


def test_a_refused_study_leaves_a_project_with_no_rubric_as_it_was(db, calibrater, tmp_path):
    project = Project.objects.create(slug="bare", name="Bare")
    file = save(tmp_path, sheet("human", ["1", "5", "5", "five"]))
    assert calibrater("import", "study", "bare", file, "--violation", "1").exit_code == 2
    assert (current_rubric(project), project.transcripts.count()) == (None, 0)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the public data in ../shared")
def test_a_published_study_goes_in_as_it_is(db, calibrater):
    folder = SHARED / "data/lend-an-ear/published"
    files = [*sorted(folder.glob("*_ratings.csv")), folder / "conversations.csv"]
    result = calibrater("import", "study", "ear", *files, "--violation", "advice_giving:>=3")
    project = Project.objects.get()
    assert sorted(project.raters.values_list("name", flat=True)) == ["expert1", "expert2", "expert3"], result.stderr
    assert {row[2:4] for row in scores_of(project)} == {(each, "advice_giving") for each in ("claude", "gemini", "gpt")}


def start(browser, run_jobs, name, content):
    response = browser.post("/projects/start/", {"file": SimpleUploadedFile(name, content)})
    run_jobs()
    return browser.get(response.url, follow=True)


def test_a_study_stays_hidden_until_its_questions_are_answered_and_then_opens_its_report(lead, browser_of, run_jobs):
    browser = browser_of(lead)
    form = Page(start(browser, run_jobs, "shop.csv", sheet().encode())).form_with("seen")
    assert browser.get("/p/shop/").status_code == 404
    refused = words(form.send(browser, **{"import": ""}))
    assert not lacking({"page": refused}, "Say which answers are violations.", "Say how they were chosen.")
    address = form.send(browser, violations_0="Bad", drawn="random", **{"import": ""}).url
    run_jobs()
    page, project = browser.get(address, follow=True), Project.objects.get(slug="shop", draft=False)
    printed = browser.get(f"{latest_report(project).get_absolute_url()}report.html")
    said = {"page": words(page), "printed": words(printed)}
    assert not lacking(said, "caught 7 of the 8 violations", "an estimate, and no certificate")
    assert not lacking({"page": said["page"]}, "1 missed", "3 passed")
    for each in project.transcripts.filter(key__in=["k7", "k8"]):
        assert f"/p/shop/transcripts/{each.pk}/" in Page(page).links


def test_logs_that_nobody_has_labelled_start_a_project_at_its_overview(lead, browser_of, run_jobs):
    logs = "id,user,assistant\n" + "".join(f"k{n},Where is parcel {n}?,It comes on day {n}.\n" for n in range(5))
    form = Page(start(browser := browser_of(lead), run_jobs, "shop.csv", logs.encode())).form_with("seen")
    address = form.send(browser, **{"import": ""}).url
    run_jobs()
    assert "Take a first look" in words(browser.get(address, follow=True))
    assert Project.objects.get(slug="shop", draft=False).transcripts.count() == 5


def test_a_discarded_study_leaves_nothing(project, lead, browser_of, run_jobs):
    for _ in range(2):
        start(browser := browser_of(lead), run_jobs, "shop.csv", sheet().encode())
    assert words(browser.get("/")).count("shop is not a project yet") == 1
    browser.post("/p/shop/draft/")
    assert (Project.objects.get(), Blob.objects.exists()) == (project, False)


def test_an_archive_whose_job_was_cut_short_is_hidden_until_a_retry(project, lead, browser_of, run_jobs, monkeypatch):
    add_transcripts(project, 2)
    browser, content = browser_of(lead), b"".join(archive.export_archive(project, None).chunks)
    with monkeypatch.context() as patched:
        patched.setattr(archive._Copy, "renumber_loose_keys", lambda _: 1 / 0)
        page = start(browser, run_jobs, "copy-archive.zip", content)
    assert browser.get("/p/copy/").status_code == 404
    next(form for form in Page(page).forms if form.action.endswith("/retry/")).send(browser)
    run_jobs()
    copy = Project.objects.get(slug="copy", draft=False, memberships__user=lead.user)
    assert (copy.transcripts.count(), copy.rubric_versions.count(), copy.blobs.count()) == (2, 1, 0)


def test_an_archive_that_unpacks_to_too_much_is_refused(project, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "DISK", 0)
    monkeypatch.setattr(archive, "DISK_A_BYTE", 0)
    with pytest.raises(Refusal, match="unpacks to over"):
        archive._measure(save(tmp_path, b"".join(archive.export_archive(project, None).chunks)), "big.zip")
