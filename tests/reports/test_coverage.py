"""What a draw or an audit covered stays what it covers, in a project that imports the exported files."""

import pytest

from annotate.ratings.draws import Population, queue_random
from annotate.ratings.imported import set_imported_draw
from calibration.reports.access import served
from calibration.reports.audits import start_audit
from calibration.reports.standing import audits_of
from tests.reports.studies import add_study, advice, rate_in_the_queue, report_on
from tests.reports.test_board import arrive, clean_ratings, scope_of
from tests.reports.test_looks import moved
from tests.study import add_ratings, add_scores, add_transcripts
from tests.transfer.importing import bring
from tests.transfer.test_exports import exported


def criteria(project):
    return served(report_on(project))["criteria"]


@pytest.fixture
def outgrown(project):
    add_transcripts(project, 150)
    add_ratings(project, clean_ratings(f"c{n}" for n in range(150)))
    arrive(project, 600)
    return project


@pytest.mark.parametrize("format", ["csv", "jsonl", "xlsx"])
def test_later_arrivals_are_not_covered_elsewhere_either(outgrown, tmp_path, format):
    copy = moved(outgrown, tmp_path, ["ratings"], format)
    assert criteria(copy) == criteria(outgrown)
    assert advice(copy)["coverage"]["arrived"] == advice(outgrown)["coverage"]["arrived"]
    assert scope_of(copy) == (150, 0, 600, 0)
    arrive(copy, 7, "since")
    assert scope_of(copy) == (150, 0, 607, 0)


def test_a_moved_draw_covers_the_rest_only_once_it_has_caught_up(outgrown, tmp_path):
    copy = moved(outgrown, tmp_path, ["ratings"])
    for count, scope in [(20, (150, 0, 600, 20)), (600, (750, 0, 0, 0))]:
        for each in (outgrown, copy):
            add_ratings(each, clean_ratings(f"n{n}" for n in range(count)))
            assert scope_of(each) == scope


def test_ratings_that_are_declared_random_only_after_the_move_cover_no_more(project, tmp_path):
    add_study(project, drawn="unknown")
    arrive(project, 300)
    set_imported_draw(copy := moved(project, tmp_path), "random", None)
    assert scope_of(copy) == (80, 0, 300, 0)


def test_a_declared_population_keeps_its_size(project, rater, second_rater, tmp_path):
    arrive(project, 8, shift="night")
    queue_random(project, None, Population("night shift", metadata={"shift": ["night"]}))
    arrive(project, 4, "late", shift="night")
    rate_in_the_queue([rater, second_rater], 3)
    assert scope_of(moved(project, tmp_path, ["ratings"])) == scope_of(project) == (8, 0, 4, 0)


@pytest.mark.parametrize(("unflagged_only", "size"), [(False, 250), (True, 200)])
def test_an_audit_keeps_its_population_and_its_rule(project, rater, second_rater, tmp_path, unflagged_only, size):
    add_study(project)
    report_on(project)
    arrive(project, 250, "new", bot="new")
    add_scores(project, [(f"new{n}", 0, "judge", "advice", 0.9 if n < 50 else 0.1) for n in range(250)])
    start_audit(project, None, "new", 6, "bot", "new", unflagged_only)
    rate_in_the_queue([rater, second_rater], 3)
    copy = moved(project, tmp_path)
    rate_in_the_queue([rater, second_rater], 3)
    bring(copy, tmp_path, "ratings", exported(project, "ratings"))
    assert audits_of(copy).get().details == audits_of(project).get().details
    there, here = criteria(copy), criteria(project)
    assert [there[0]["audits"][0][key] for key in ("population", "unflagged_only")] == [size, unflagged_only]
    assert (there[0]["audits"], there[0]["coverage"]) == (here[0]["audits"], here[0]["coverage"])
