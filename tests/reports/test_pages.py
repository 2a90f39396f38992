import json
import re
from html import unescape

import pytest

from annotate.jobs.models import Job
from annotate.ratings.models import Opened
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.reports.access import latest_report
from calibration.reports.models import Report
from tests.reports.studies import add_study, advice, judge_rows, rating_rows, report_on, words
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, conversation

REPORTS = "/p/care/reports/"
ADVICE = f"{REPORTS}1/criteria/1/"
HOSTILE = '<script>"x"</script>'


@pytest.fixture
def browser(admin, browser_of):
    return browser_of(admin)


def every_page(browser):
    """Follows the links between the report's own pages."""
    pages, ahead = {}, [REPORTS, "/p/care/thresholds/"]
    while ahead:
        if (path := ahead.pop()) not in pages:
            response = browser.get(path)
            assert response.status_code == 200, path
            pages[path] = response.content.decode()
            ahead += map(unescape, re.findall(r'href="(/p/care/(?:reports|thresholds)/[^"?]*)"', pages[path]))
    return {path: page for path, page in pages.items() if not path.endswith(".json")}


def test_the_button_starts_one_job_and_the_page_shows_its_progress(project, browser, run_jobs):
    add_study(project)
    assert "No report yet" in words(browser.get(REPORTS))
    browser.post(f"{REPORTS}calibrate/")
    assert "Waiting" in words(browser.post(f"{REPORTS}calibrate/", follow=True))
    assert len(run_jobs()) == 1
    page = words(browser.get(REPORTS))
    assert "You can rely on a certified threshold for advice." in page
    assert (
        "flag about 625 of every 1,000 conversations for you to read. About 125 would be false alarms, so 80%" in page
    )


def test_a_failed_calibration_shows_its_cause(project, browser):
    browser.post(f"{REPORTS}calibrate/")
    Job.objects.update(state=Job.State.FAILED, cause="The disk is full.")
    assert "The disk is full. Retry" in words(browser.get(REPORTS))


def test_a_stale_report_and_a_superseded_one_say_so(project, browser):
    add_study(project, 5, 5)
    report_on(project)
    add_transcripts(project, 11)
    assert "out of date: since it was made, transcripts were added" in words(browser.get(ADVICE))
    report_on(project)
    assert "There is a newer one" in words(browser.get(ADVICE))


@pytest.mark.parametrize(("violations", "clean"), [(0, 0), (0, 6), (6, 0), (1, 1), (40, 40)])
def test_every_page_opens_however_little_there_is_to_show(project, browser, violations, clean):
    add_study(project, violations, clean)
    add_scores(project, [(f"c{n}", 0, "flat", "advice", 1.0) for n in range(violations + clean)])
    add_scores(project, [(f"c{n}", 0, "broken", "advice", None) for n in range(violations + clean)])
    report_on(project)
    pages = every_page(browser)
    assert ADVICE in pages
    for path, page in pages.items():
        assert not re.search(r"\b(nan|inf)\b|>\s*None\s*</(td|dd|small)", page), path


def test_names_from_files_stay_text_on_every_page(project, browser):
    criterion = RUBRIC["criteria"][0] | {"id": HOSTILE, "question": HOSTILE}
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"criteria": [criterion]}), None)
    store_transcripts(project, [conversation(f"{HOSTILE}{n}", **{HOSTILE: f"{HOSTILE}{n % 2}"}) for n in range(30)])
    raters = {"<script>a": 15, "<script>b": 16}
    add_ratings(
        project,
        [(f"{HOSTILE}{n}", 0, name, HOSTILE, 3 if n >= cut else 1) for n in range(30) for name, cut in raters.items()],
    )
    for version in ["<script>1", "<script>2"]:
        add_scores(project, [(f"{HOSTILE}{n}", 0, HOSTILE, "", float(n), version) for n in range(30)])
    report_on(project)
    pages = every_page(browser)
    assert "&lt;script&gt;a" in pages[f"{ADVICE}agreement/"]
    assert [path for path, page in pages.items() if "<script>" in page] == []


def test_a_disputed_conversation_is_a_link_and_its_reader_is_no_longer_blind(project, browser):
    add_study(project)
    add_ratings(project, [("c7", 0, "bo", "advice", 1)])
    report_on(project)
    pk = project.transcripts.get(key="c7").pk
    assert f'/transcripts/{pk}/">c7</a>' in browser.get(f"{ADVICE}agreement/").content.decode()
    assert Opened.objects.get().transcript_id == pk


def test_a_panel_of_123_gets_a_light_heat_map(project, browser):
    add_transcripts(project, 8)
    rows = [(f"c{n}", 0, f"r{r}", "advice", 1 + (n * n + (r % 7) * n) % 3) for n in range(8) for r in range(123)]
    add_ratings(project, rows)
    report_on(project)
    page = browser.get(f"{ADVICE}agreement/")
    assert page.content.count(b"<rect") < 20
    assert "The 45 pairs who agree least, of 7,503" in words(page)
    others = browser.get(re.search(r'hx-get="([^"]+others)"', page.text)[1])
    assert len(set(re.findall(r"rater=(r\d+)", page.text + others.text))) == 123

    report = latest_report(project)
    whole = browser.get(f"{REPORTS}1/report.json").json()
    assert len(whole["criteria"][0]["agreement"]["pairs"]) == 7503
    assert len(report.text) < len(report.pairs) / 3
    # As earlier releases stored it.
    Report.objects.update(text=json.dumps(report.whole_document()), pairs="")
    assert browser.get(f"{REPORTS}1/report.json").json() == whole
    assert words(browser.get(f"{ADVICE}agreement/")) == words(page)


def test_the_reader_changes_the_violation_rate(project, browser):
    add_study(project)
    report_on(project)
    rare = words(browser.get(f"{ADVICE}metrics/1/?rate=2", headers={"HX-Request": "true"}))
    assert re.search(r"Caught 20 .* False alarms 245 .* Flags that are wrong 92%", rare)
    assert "less than or equal to 100" in words(browser.get(f"{ADVICE}metrics/1/?rate=200"))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_explorer_recounts_and_lists_the_misses_whichever_way_scores_run(project, browser, sign):
    add_transcripts(project, 80)
    add_ratings(project, rating_rows(40, 40))
    add_scores(project, [(*row[:4], sign * row[4]) for row in judge_rows()])
    report_on(project)
    page = browser.get(f"{ADVICE}metrics/1/explore/?threshold={sign * 0.6025}")
    assert "Missed (3) False alarms (10) Caught (37) Clean, passed (30)" in words(page)
    assert [row["conversation"] for row in page.context["rows"]] == ["c0", "c1", "c2"]
    assert browser.get(f"{ADVICE}metrics/1/explore/?stop=9999").context["outcome"]["threshold"] == (
        0.9 if sign > 0 else -0.001
    )


def test_the_explorer_opens_on_the_safest_violations_with_the_reports_own_intervals(project, browser):
    store_transcripts(project, [conversation(f"c{n}", scenario=f"s{n // 4}") for n in range(80)])
    add_ratings(project, rating_rows(40, 40))
    add_scores(project, judge_rows())
    [metric] = advice(project)["metrics"]
    context = browser.get(f"{ADVICE}metrics/1/explore/").context
    assert (context["shown"], context["rows"][0]["conversation"]) == ("caught", "c0")
    assert metric["design_effect"] > 1
    assert context["outcome"]["recall"] == metric["recall"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("2/", 404),
        ("1/criteria/0/", 404),
        ("1/criteria/1/metrics/2/", 404),
        ("1/criteria/1/metrics/1/explore/?threshold=nan", 400),
    ],
)
def test_a_bad_address_is_refused(project, browser, path, status):
    add_study(project, 3, 3)
    report_on(project)
    assert browser.get(REPORTS + path).status_code == status


def test_saying_that_imports_were_random_certifies_them(project, browser, run_jobs):
    add_study(project, drawn="unknown")
    assert advice(project)["metrics"][0]["reasons"] == ["not_random"]
    assert "How were the imported ratings drawn?" in words(browser.get(f"{ADVICE}sample/"))
    browser.post(f"{REPORTS}drawn/", {"drawn": "random", "population": "night shift"})
    run_jobs()
    assert latest_report(project).summary.startswith("1 certified")
    page = words(browser.get(REPORTS))
    assert "a certified threshold for advice among “night shift”." in page
    assert "of the violations among “night shift”" in page


def test_the_planner_cannot_draw_from_a_population_that_is_only_a_name(project, browser):
    assert browser.post(f"{REPORTS}queue/", {"population": "elsewhere", "more": 5}).status_code == 400


def test_the_printed_report_stands_alone_and_has_what_a_board_asks_for(project, browser):
    add_study(project)
    report_on(project)
    response = browser.get(f"{REPORTS}1/report.html")
    page = response.content.decode()
    assert response["Content-Disposition"] == 'attachment; filename="care-report-1.html"'
    assert not re.search(r"(href|src)=|url\(|<script|Reply 1", page)
    assert ".report-paper" in page
    assert re.findall(r"<h2>(.*?)</h2>", page) == ["Finding", "Limits", "Actions", "Sign-off"]
    assert "catches at least 92% of the violations" in page


def test_the_report_page_makes_few_queries(project, browser, django_assert_max_num_queries):
    add_study(project)
    report_on(project)
    with django_assert_max_num_queries(25):
        browser.get(REPORTS)
