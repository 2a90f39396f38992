"""The rating page in a real browser."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from playwright.sync_api import expect

from tests.flows.browsing import assert_accessible, intercept_once, log_in
from tests.study import PASSWORD

pytestmark = pytest.mark.flow
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server(shared_install):
    shared_install.python("from tests.flows.rating_studies import create; create()")
    shared_install.serve()
    return shared_install


@pytest.fixture(scope="module")
def cookies(server, chromium):
    with chromium.new_context() as context:
        log_in(context.new_page(), server.url, "rater")
        return context.cookies()


@pytest.fixture
def rating_page(server, cookies, new_page):
    def open_page(slug, first_save=None):
        page = new_page()
        page.context.add_cookies(cookies)
        if first_save:
            intercept_once(page, lambda url: url.split("/")[-2].isdigit(), first_save)
        page.goto(f"{server.url}/p/{slug}/rate/")
        return page

    return open_page


def query(server, sql):
    url = server.environment.get("DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(server.home / "calibrater.sqlite3")) as connection:
        cursor = connection.execute(sql)
        rows = cursor.fetchall() if cursor.description else []
        connection.commit()
        return rows


def stored(server, slug, columns="value"):
    project = f"(SELECT id FROM accounts_project WHERE slug = '{slug}')"
    return query(server, f"SELECT {columns} FROM ratings_rating WHERE project_id = {project} ORDER BY turn, id")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def choice(page, name):
    return page.get_by_role("radio", name=name, exact=True)


def log_in_again(page):
    page.get_by_role("link", name="Log in again").click()
    page.get_by_label("Username").fill("rater")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()


def wait_for_save(page, count=1):
    expect(page.get_by_text(f"{count} done today")).to_be_visible()


def test_nine_answers_take_ten_key_presses_and_the_next_starts_with_nothing_selected(server, rating_page):
    page = rating_page("nine")
    first = page.locator(".message").first.inner_text()
    press(page, *"112112345", "Enter")
    wait_for_save(page)
    assert [value for (value,) in stored(server, "nine")] == [*"2345", "Kind", "Kind", "Curt", "Kind", "Kind"]
    assert page.locator(".message").first.inner_text() != first
    expect(page.locator("#sheet :checked")).to_have_count(0)
    scripts = "performance.getEntriesByType('resource').filter(each => each.name.endsWith('.js'))"
    assert 50_000 < page.evaluate(f"{scripts}.reduce((sum, each) => sum + each.decodedBodySize, 0)") < 100_000


def test_clicking_five_then_four_stores_four_once(server, rating_page):
    page = rating_page("clicks")
    choice(page, "5").click()
    choice(page, "4").click()
    page.get_by_role("button", name="Save and next").dblclick()
    wait_for_save(page)
    assert stored(server, "clicks") == [("4",)]


def test_a_note_is_saved_with_the_score_and_typing_triggers_no_shortcut(server, rating_page):
    page = rating_page("note")
    press(page, "2", "n")
    page.keyboard.type("5 sfgrxcqb?\n1")
    press(page, "Control+Enter")
    wait_for_save(page)
    assert stored(server, "note", "value, note") == [("2", "5 sfgrxcqb?\n1")]


def test_every_answer_outlives_the_login_the_csrf_token_and_the_lease(server, rating_page):
    page = rating_page("expiry")
    page.context.clear_cookies()
    press(page, "3", "n")
    page.keyboard.type("Kept")
    query(server, "UPDATE ratings_assignment SET state = 'expired', expires = given WHERE state = 'held'")
    press(page, "Control+Enter")
    log_in_again(page)
    expect(choice(page, "3")).to_be_checked()
    assert stored(server, "expiry") == []
    press(page, "Enter")
    wait_for_save(page)
    assert stored(server, "expiry", "value, note") == [("3", "Kept")]


def test_a_lost_response_is_not_called_saved_and_sending_again_stores_one_set(server, rating_page):
    page = rating_page("lost", first_save=lambda route: (route.fetch(), route.abort()))
    press(page, "2", "Enter")
    expect(page.get_by_text("This may not be saved. The server cannot be reached.")).to_be_visible()
    expect(page.locator("#toast")).to_be_empty()
    press(page, "Enter")
    wait_for_save(page)
    assert stored(server, "lost") == [("2",)]


def test_a_draft_survives_a_dropped_connection_a_reload_and_another_tab(rating_page):
    page = rating_page("offline")
    page.route("**/draft/", lambda route: route.abort())
    page.reload()  # A page that is already loaded may get a request past a new route.
    press(page, "4")
    expect(page.get_by_text("Kept in this tab only")).to_be_visible()
    page.reload()
    expect(choice(page, "4")).to_be_checked()
    page.unroute("**/draft/")
    expect(page.get_by_text("Draft kept")).to_be_visible()
    expect(choice(rating_page("offline"), "4")).to_be_checked()


def test_a_refusal_is_shown_and_the_answers_stay(server, rating_page):
    page, other_tab = rating_page("refused"), rating_page("refused")
    with other_tab.expect_response("**/skip/"):
        press(other_tab, "s", "Enter")
    press(page, "Enter")
    expect(page.locator(".missing")).to_have_count(1)
    press(page, "1", "Enter")
    expect(page.get_by_role("alert").filter(has_text="Not saved. You skipped this conversation")).to_have_count(1)
    expect(choice(page, "1")).to_be_checked()
    assert stored(server, "refused") == []


def test_a_rater_goes_back_by_keyboard_and_revises(server, rating_page):
    page = rating_page("revise")
    press(page, "1", "Enter")
    wait_for_save(page)
    press(page, "b")
    expect(choice(page, "1")).to_be_checked()
    press(page, "x", "Enter")
    expect(page.get_by_role("button", name="Save and next")).to_be_visible()
    assert stored(server, "revise") == [("1",), ("n/a",)]


def test_one_key_clears_one_conversation_however_it_is_pressed_and_back_undoes_it(server, rating_page):
    page = rating_page("quick")
    page.clock.set_fixed_time(1000)  # So the second press is always straight after the first.
    assert_accessible(page)
    press(page, "1", "w")
    wait_for_save(page)
    press(page, "w")
    page.clock.set_fixed_time(2000)
    page.dispatch_event("body", "keydown", {"key": "w", "repeat": True})
    press(page, "Enter", "1")
    expect(page.get_by_role("button", name="Nothing wrong")).to_be_hidden()
    assert stored(server, "quick", "value, filled") == [("n/a", "quick")] * 6
    press(page, "b")
    expect(page.get_by_text("You said that nothing is wrong")).to_be_visible()
    page.wait_for_load_state()
    press(page, *"111115", "t")
    page.keyboard.type("Ask who is with her")
    press(page, "Escape", "Enter")
    expect(page.get_by_role("heading", name="Rate", exact=True)).to_be_visible()
    assert {("5", ""), ("", "Ask who is with her")} <= set(stored(server, "quick", "value, note"))


def test_a_question_appears_only_after_the_answer_that_asks_it(server, rating_page):
    page = rating_page("branching")
    expect(page.get_by_role("group", name="How curt?")).to_have_count(0)
    press(page, "2", "4", "1")
    expect(page.get_by_role("group", name="How curt?")).to_have_count(1)
    press(page, *"72.5", "Enter", "Enter")
    wait_for_save(page)
    assert stored(server, "branching") == [("72.5",), ("Curt",), ("4",), ("Kind",), ("n/a",)]


def test_rich_text_reads_as_meant_and_a_quote_is_stored_in_code_points(server, rating_page):
    page = rating_page("rich")
    expect(page.get_by_text("order 7: lost")).to_be_hidden()
    expect(page.locator("#turn-5 pre")).to_have_text("refund 7")
    expect(page.locator("#turn-5 .prose")).to_have_css("direction", "rtl")
    page.locator("#turn-2 .prose p").evaluate("p => getSelection().setBaseAndExtent(p.firstChild, 3, p.firstChild, 7)")
    press(page, "q")
    expect(page.locator(".wb-quote q")).to_have_text("help")
    press(page, "f")
    page.get_by_label("Urgent").check()
    page.get_by_role("button", name="Flag it").click()
    expect(page.locator("#flag")).to_be_hidden()
    press(page, "1", "Enter")
    expect(page.get_by_role("heading", name="All done")).to_be_visible()
    assert stored(server, "rich", "quote") == [("2:2:6",)]
    assert query(server, "SELECT urgent FROM ratings_flag") == [(True,)]


def test_a_content_warning_hides_the_conversation_and_takes_no_answers(rating_page):
    page = rating_page("warned")
    press(page, "5")
    expect(page.locator("#turn-1")).to_be_hidden()
    assert_accessible(page)
    press(page, "Enter")
    expect(page.locator("#turn-1")).to_be_visible()
    expect(page.locator("#sheet :checked")).to_have_count(0)
    assert_accessible(page)
    for key, text in [("g", "Rate what is said."), ("?", "Answer the question in focus")]:
        press(page, key)
        expect(page.get_by_text(text)).to_be_visible()
        assert_accessible(page)
        press(page, "Escape")


def test_practice_shows_the_leads_answer_and_explanation_even_after_a_double_enter(rating_page):
    page = rating_page("practice")
    page.clock.set_fixed_time(0)
    press(page, "2", "Enter")
    expect(page.get_by_text("It only listens.")).to_be_visible()
    press(page, "Enter")
    assert_accessible(page)
    expect(page.get_by_text("It only listens.")).to_be_visible()
    page.clock.set_fixed_time(5)
    press(page, "Enter")
    expect(page.get_by_role("button", name="Save and next")).to_be_visible()


def test_typing_ten_stores_ten_and_scrolling_changes_no_answer(server, rating_page):
    page = rating_page("numbers")
    press(page, "1", "0", "1", "Enter", "5", "0", "ArrowDown")
    choice(page, "1").last.click()
    press(page, "ArrowDown", "Enter")
    wait_for_save(page)
    assert stored(server, "numbers") == [("10",), ("1",), ("50",)]


def test_an_older_tab_adds_to_a_newer_draft_and_wipes_none_of_it(server, rating_page):
    older, newer = rating_page("tabs"), rating_page("tabs")
    press(newer, "2", "n")
    newer.keyboard.type("Newer")
    expect(newer.get_by_text("Draft kept")).to_be_visible()
    press(older, "4")
    expect(older.get_by_role("textbox", name="Note")).to_have_value("Newer")
    expect(older.get_by_text("Draft kept")).to_be_visible()
    press(newer, "Control+Enter")
    expect(newer.get_by_text("Not saved. Newer answers")).to_be_visible()
    expect(choice(newer, "4")).to_be_checked()
    press(newer, "Enter")
    wait_for_save(newer)
    assert stored(server, "tabs", "value, note") == [("4", "Newer")]
    press(older, "Escape", "s")
    older.get_by_role("button", name="Skip it").click()
    older.get_by_role("link", name="Go on without saving").click()
    wait_for_save(older)


def test_a_flag_and_a_revision_last_until_they_are_sent_or_cancelled(server, rating_page):
    page = rating_page("flags")
    note, urgent = page.get_by_label("What should they look at?"), page.get_by_label("Urgent")
    press(page, "f")
    note.fill("Cancelled")
    urgent.check()
    page.get_by_role("button", name="Cancel").click()
    press(page, "1", "Enter")
    wait_for_save(page)
    press(page, "b")
    expect(choice(page, "1")).to_be_checked()
    press(page, "3", "f")
    expect(note).to_be_empty()
    expect(urgent).not_to_be_checked()
    note.fill("In danger")
    urgent.check()
    page.go_back()
    expect(page.get_by_text("You began this flag on another conversation")).to_be_visible()
    page.context.clear_cookies()
    page.get_by_role("button", name="Flag it").click()
    log_in_again(page)
    expect(page.get_by_text("Revise your answers")).to_be_visible()
    page.get_by_role("button", name="Flag it").click()
    expect(page.locator("#flag")).to_be_hidden()
    flagged = "SELECT note, urgent FROM ratings_flag WHERE transcript_id IN (SELECT transcript_id FROM ratings_rating)"
    assert ("In danger", True) in query(server, flagged)
    expect(choice(page, "3")).to_be_checked()
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Back").click()
    expect(choice(page, "1")).to_be_checked()


def test_a_save_that_hangs_says_so_and_gives_the_sheet_back(server, rating_page):
    page = rating_page("hung", first_save=lambda route: None)
    page.clock.install()
    press(page, "2", "Enter")
    page.clock.fast_forward(2000)
    expect(page.get_by_text("Still saving")).to_be_visible()
    page.clock.fast_forward(20_000)
    expect(page.get_by_text("This may not be saved.")).to_be_visible()
    press(page, "Enter")
    wait_for_save(page)
    assert stored(server, "hung") == [("2",)]


def test_a_rater_is_told_when_the_conversation_or_their_place_in_the_project_is_gone(server, rating_page):
    page, here = rating_page("gone"), "project_id = (SELECT id FROM accounts_project WHERE slug = 'gone')"
    query(server, f"DELETE FROM ratings_assignment WHERE {here}")
    press(page, "2")  # Its draft finds out, before they have answered the rest.
    expect(page.get_by_role("heading", name="This conversation is no longer here")).to_be_visible()
    page.reload()
    query(server, f"UPDATE accounts_membership SET active = FALSE WHERE {here}")
    press(page, "2", "Enter")
    expect(page.get_by_role("heading", name="You no longer have access")).to_be_visible()
    expect(page.locator(".message")).to_have_count(0)


def test_forty_turns_fit_a_laptop_a_tablet_and_a_phone_and_cost_few_decisions(server, rating_page):
    page = rating_page("long")
    reply, asks = page.locator("#turn-30"), page.get_by_role("group", name="Turn 30: Is the tone")
    page.set_viewport_size({"width": 390, "height": 844})
    for control in page.locator(".wb-bar nav > *, .topbar button").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for width, height in [(768, 1024), (1366, 768)]:
        page.set_viewport_size({"width": width, "height": height})
        asks.evaluate("each => each.scrollIntoView({block: 'center', behavior: 'instant'})")
        for part in [reply, asks, page.get_by_role("group", name="How much advice?"), page.locator("#save")]:
            expect(part).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert asks.bounding_box()["x"] >= reply.bounding_box()["x"] + reply.bounding_box()["width"]
    press(page, "2", "r", *"1111", "Enter")
    wait_for_save(page)
    assert [filled for (filled,) in stored(server, "long", "filled")] == [""] * 5 + ["rest_fine"] * 59
