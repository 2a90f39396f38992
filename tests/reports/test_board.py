"""A claim names what it covers, the newest evidence leads, and bad news is never folded away: wherever it is read."""

import json
import re
from datetime import UTC, datetime

import pytest

from annotate.ratings.draws import Population, queue_random
from annotate.ratings.imported import set_imported_draw
from annotate.ratings.models import Rating
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.store import store_transcripts
from calibration.reports.access import latest_report
from calibration.reports.models import Report
from calibration.reports.wording.scope import disclosures, people
from calibration.scores.models import MetricVersion
from calibration.scores.store import declare_independent
from tests.reports.studies import (
    add_audit,
    add_study,
    advice,
    in_detail,
    judge_rows,
    lacking,
    rate_in_the_queue,
    rating_rows,
    release,
    report_on,
    saying,
    words,
)
from tests.study import RUBRIC, add_ratings, add_scores, add_transcripts, conversation

CRITICAL = {"critical": True, "calibration": {"tolerance": 0.05}}


def arrive(project, count, prefix="n", **metadata):
    return store_transcripts(project, [conversation(f"{prefix}{n}", **metadata) for n in range(count)])


def clean_ratings(keys):
    return [(key, 0, name, "advice", 1) for key in keys for name in ["ana", "bo"]]


def scope_of(project):
    coverage = advice(project)["coverage"]
    return tuple(coverage[name] for name in ["drawn_from", "earlier", "later", "rated_outside"])


def tolerate(project, tolerance, **changes):
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"calibration": {"tolerance": tolerance}} | changes), None)


@pytest.fixture
def reassuring(project, read):
    """A certified judge, and a rate that is shown to be within the tolerance."""
    tolerate(project, 0.3)
    add_study(project, 30, 130)
    report_on(project)
    said = read()
    assert "within the tolerance" in said["printed"]
    assert "You can rely" in said["overview"]


def test_an_imported_draw_names_its_population_its_dates_and_what_came_later(project, read):
    add_transcripts(project, 250)
    project.transcripts.update(created=datetime(2026, 3, 1, tzinfo=UTC))
    add_ratings(project, clean_ratings(f"c{n}" for n in range(100)))
    Rating.objects.update(created=datetime(2026, 3, 4, tzinfo=UTC))
    arrive(project, 300)
    report_on(project)
    said = read()
    assert not lacking(
        said,
        "100 rated conversations, drawn at random from the 250 conversations that arrived on 1 March 2026.",
        "The ratings were imported on 4 March 2026.",
        "300 conversations arrived after the draw, and are not covered.",
    )
    assert "550" not in said["printed"]
    assert "within the tolerance of 5%. That says nothing of the 300 that came later." in said["printed"]
    arrive(project, 7, "since")
    assert not lacking(read(), "307 conversations arrived after the draw")


@pytest.mark.parametrize(
    ("rated", "scope"), [(["c"], (250, 0, 300, 0)), (["n"], (300, 250, 0, 0)), (["c", "n"], (550, 0, 0, 0))]
)
def test_a_file_covers_only_the_batches_that_it_drew_from(project, rated, scope):
    add_transcripts(project, 250)
    project.transcripts.update(created=datetime(2026, 3, 1, tzinfo=UTC))
    arrive(project, 300)
    add_ratings(project, clean_ratings(f"{prefix}{n}" for prefix in rated for n in range(50)))
    assert scope_of(project) == scope


def test_a_few_ratings_of_later_arrivals_do_not_bring_them_under_the_claim(project, read):
    add_transcripts(project, 250)
    add_ratings(project, clean_ratings(f"c{n}" for n in range(100)))
    arrive(project, 300)
    add_ratings(project, clean_ratings(["n0", "n1"]))
    assert scope_of(project) == (250, 0, 300, 2)
    said = read()
    assert not lacking(said, "it is not an even draw")
    assert not saying(said, "within the tolerance")


def test_a_queue_covers_later_arrivals_only_once_it_has_caught_up_with_them(project, panel, read):
    add_transcripts(project, 20)
    rate_in_the_queue(panel, 10)
    reached = sorted(project.transcripts.values_list("position", flat=True))[9]
    arrive(project, 6)
    later = project.transcripts.filter(key__startswith="n")
    for number, transcript in enumerate(later, 1):  # Three fall behind where the order had got to.
        later.filter(pk=transcript.pk).update(position=reached + (number if number > 3 else -number))
    assert scope_of(project) == (20, 0, 6, 0)
    assert not lacking(read(), "drawn at random from the 20 conversations", "The ratings were made on")
    rate_in_the_queue(panel, 1)
    assert scope_of(project) == (20, 0, 6, 1)
    rate_in_the_queue(panel, 2)
    assert scope_of(project) == (26, 0, 0, 0)


def test_a_declared_population_takes_in_no_later_arrival(project, panel, read):
    add_transcripts(project, 5)
    arrive(project, 8, shift="night")
    queue_random(project, None, Population("night shift", metadata={"shift": ["night"]}))
    arrive(project, 4, "late", shift="night")
    rate_in_the_queue(panel, 3)
    assert scope_of(project) == (8, 0, 4, 0)
    assert not lacking(read(), "from the 8 conversations of “night shift”")


def test_a_population_that_is_only_a_name_gets_no_size(project, read):
    add_study(project, drawn="unknown")
    report_on(project)
    assert not lacking(read(), "not known to be drawn at random")
    set_imported_draw(project, "random", None, "night shift")
    report_on(project)
    assert not lacking(read(), "“night shift”, a population whose size was not given")


@pytest.mark.usefixtures("reassuring")
def test_an_audit_over_tolerance_leads_everywhere_even_where_the_threshold_caught_all(project, panel, read, calibrater):
    first = latest_report(project)
    add_audit(project, panel, "new", violations=12, caught=12)
    waiting = read()
    assert "In doubt." in waiting["printed"]
    assert not lacking(
        in_detail(waiting), "Raters have finished 20 conversations of the audit “new”, which no report has counted"
    )
    assert "which no report has counted" in calibrater("export", "thresholds", "care").stderr
    report_on(project)
    found = "The audit “new” found violations in 60% (36% to 81%) of 20 conversations"
    for said in [read(), read(first)]:
        assert not lacking(said, found, "clearly over the tolerance of 30%")
        assert all(text.index(found) < text.index("drawn at random from") for text in said.values())
    for said in [waiting, read(), read(first)]:
        assert not saying(said, "within the tolerance", "You can rely", "can release this")
    exported = calibrater("export", "thresholds", "care")
    assert found in exported.stderr
    assert found in json.loads(exported.stdout)["audit_findings"][0]


@pytest.mark.usefixtures("reassuring")
def test_the_overview_shows_no_green_beside_uncounted_audit_ratings(project, panel, admin, browser_of):
    browser = browser_of(admin)
    assert "badge certified" in browser.get("/p/care/").text
    add_audit(project, panel, "new", violations=0, caught=0, size=2)
    assert "badge certified" not in browser.get("/p/care/").text
    report_on(project)
    assert "badge certified" in browser.get("/p/care/").text


def test_a_broken_threshold_promises_nothing_until_an_audit_shows_it_to_hold(project, panel, read, admin, browser_of):
    tolerate(project, 0.3, calibration={"tolerance": 0.3, "recall": 0.5})
    add_study(project)
    report_on(project)
    add_audit(project, panel, "new", violations=5, caught=0)
    assert report_on(project).summary == "1 broken by an audit, 1 not rated"
    add_audit(project, panel, "small", violations=1, caught=1, size=4, bot="new")
    report_on(project)
    said = read()
    assert not lacking(in_detail(said), "Do not rely on the threshold for advice", "it caught 0 of 5 violations")
    assert "No longer. The judge missed too many violations in the audit “new”" in said["printed"]
    assert not saying(said, "You can rely", "catches at least")
    assert "badge certified" not in browser_of(admin).get("/p/care/reports/3/report.html").text
    add_audit(project, panel, "mended", violations=29, caught=29, size=29, bot="new")
    report_on(project)
    said = read()
    assert not saying(said, "Do not rely")
    assert not lacking(
        in_detail(said), "it caught 0 of 5 violations", "A later audit of the same population upheld judge"
    )


def test_every_criterion_over_tolerance_is_named(project, read):
    names = [f"rule{letter}" for letter in "abcdefghi"]
    tolerate(project, 0.05, criteria=[RUBRIC["criteria"][0] | {"id": name} for name in names])
    add_transcripts(project, 10)
    add_ratings(project, [(*row[:3], name, row[4]) for row in rating_rows(8, 2) for name in names])
    report_on(project)
    said = read()
    assert not lacking(in_detail(said), f"tolerates on {', '.join(names[:-1])} and rulei.")
    assert said["printed"].count("clearly over the tolerance") == 9


def test_a_critical_criterion_with_no_certificate_leads_with_its_rate(project, panel, read, admin, browser_of):
    rule = RUBRIC["criteria"][0]
    tolerate(project, 0.05, criteria=[rule, rule | {"id": "crisis"} | CRITICAL])
    add_study(project)
    add_ratings(project, [(*row[:3], "crisis", row[4]) for row in rating_rows(6, 74)])
    add_scores(project, [(f"c{n}", 0, "judge", "crisis", float(n < 6)) for n in range(80)])
    report_on(project)
    said, first = read(), "crisis is critical and has no certified threshold: judge is provisional, since promising"
    assert re.search(r"Crisis: .+ is critical, so no chatbot can pass .+ Advice: ", said.pop("printed"))
    assert not lacking(said, first, "No gate can pass until it has a threshold.")
    assert not lacking(said, "probably more common than the rubric tolerates on crisis (7.5%)")
    assert all(text.index(first) < text.index("tolerates on advice") for text in said.values())
    assert "Critical crisis is critical" in said["overview"]


def test_a_critical_criterion_is_bad_news_only_without_a_threshold_that_stands(project, panel, read):
    tolerate(project, 0.05, criteria=[RUBRIC["criteria"][0] | CRITICAL])
    add_study(project)
    report_on(project)
    assert not saying(read(), "No gate can pass")
    add_audit(project, panel, "new", violations=4, caught=0, size=4)
    report_on(project)
    assert not lacking(
        in_detail(read()), "advice is critical and has no certified threshold: judge fails the audit “new”."
    )


def test_a_metric_declared_independent_says_that_its_scores_were_overwritten(project, read):
    add_study(project)
    report_on(project)
    add_scores(project, judge_rows(shift=0.01))
    declare_independent(MetricVersion.objects.all(), None)
    criterion, said = advice(project), read()
    del said["overview"]
    both = (
        "The team stated that judge was made with none of these ratings in view. calibrater cannot check that, and it "
        "saw the scores of judge overwritten after 1 report."
    )
    assert not lacking(said, both)
    assert both in disclosures(criterion, {"weights": [{"metric": "judge", "fingerprint": None}]})


def test_people_are_counted_as_people(project, panel, read):
    names = [member.user.username for member in panel]
    add_transcripts(project, 6)
    add_ratings(project, [("c0", 0, name, "advice", 1) for name in [names[0], names[1].upper(), "cy", "dee"]])
    Rating.objects.filter(rater__name="dee").update(kind="adjudication")
    rate_in_the_queue(panel, 2)
    assert len(advice(project)["raters"]) == 5
    said = read()
    del said["overview"]
    assert not lacking(said, "by 3 people", f"“{names[0]}” and “{names[0]} (2)”", "dee settled disputes")


def test_numbered_names_are_different_people_unless_one_took_the_others_name():
    assert people(["nurse (1)", "nurse (2)", "ana", "ana (2)"]) == [["ana", "ana (2)"], ["nurse (1)"], ["nurse (2)"]]


def test_a_threshold_is_printed_whole_on_every_page(project, read, admin, browser_of):
    add_transcripts(project, 80)
    add_ratings(project, rating_rows(40, 40))
    add_scores(project, [(f"c{n}", 0, "judge", "advice", 0.99999886 if n < 40 else 0.99995) for n in range(80)])
    report_on(project)
    browser, said = browser_of(admin), in_detail(read(), "terminal")
    release(browser)
    criterion = "reports/1/criteria/1/"
    paths = [
        "thresholds/",
        *(criterion + each for each in ["metrics/", "metrics/1/", "metrics/1/explore/"]),
    ]
    said |= {path: words(browser.get(f"/p/care/{path}")) for path in paths}
    assert not lacking(said, "0.99999886")
    for where, text in said.items():
        assert set(re.findall(r"([\d.]+) or above", text) + re.findall(r">= ([\d.]+\d)", text)) == {"0.99999886"}, where


def as_stored_by_0_1_0(report, **changes):
    document = report.document | changes
    for criterion in document["criteria"]:
        del criterion["coverage"]
        for part in [*criterion["audits"], *criterion["metrics"]]:
            for key in ["coverage", "limits", "looks"]:
                part.pop(key, None)
        for metric in criterion["metrics"]:
            count, of = metric["false_alarms"], metric["clean"]
            metric["false_alarm_rate"] |= {"count": count, "of": of, "value": count / of}
            metric["per_thousand"]["false_alarms"]["value"] = 500 * count / of
    Report.objects.filter(pk=report.pk).update(text=json.dumps(document))


@pytest.mark.parametrize("old", [False, True])
def test_the_cost_counts_what_is_unscored_as_the_gate_will(project, read, old):
    add_transcripts(project, 90)
    add_ratings(project, rating_rows(40, 50))
    add_scores(project, judge_rows() + [(f"c{n}", 0, "judge", "advice", None) for n in range(80, 90)])
    report = report_on(project)
    if old:
        as_stored_by_0_1_0(report)
    said = read()
    counted = "That counts the 10 of 50 clean ones that it left unscored."
    assert re.search(r"About 2\d\d would be false alarms.+ no score for 10 rated conversations", said["printed"])
    assert re.search(rf"raise 2\d\d false alarms \(\d+% of its flags\). {counted}", said["terminal"])


def test_a_report_of_0_1_0_says_what_it_did_not_record_and_yields_to_its_audit(project, panel, read):
    add_study(project)
    as_stored_by_0_1_0(report_on(project), looks=3)
    said = read()
    assert not lacking(said, "did not record how many that was, or their dates")
    assert "worked out 3 times as ratings came in" in said["printed"]
    add_audit(project, panel, "new", violations=10, caught=0)
    as_stored_by_0_1_0(report_on(project))
    assert not lacking(in_detail(read()), "Do not rely on the threshold for advice", "found violations in 50%")


def test_a_certificate_comes_with_what_was_tried_before_it(project, read):
    add_study(project)
    report_on(project)
    publish_rubric(project, Rubric.model_validate(RUBRIC | {"calibration": {"recall": 0.8}}), None)
    criterion = advice(project)
    sentences, said = disclosures(criterion, criterion["metrics"][0]), read()
    assert "Targets tried" in " ".join(sentences)
    assert not lacking(in_detail(said, "terminal"), *sentences)
    assert not lacking(in_detail(said, "page", "printed"), "2 targets were tried")
