from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client

from annotate.accounts.access import live_token
from annotate.accounts.logins import issue_token
from annotate.accounts.members import add_member, change_role
from annotate.accounts.models import Project, User
from annotate.refusals import Conflict
from tests.accounts.links import logged_in_as, manage
from tests.study import PASSWORD, add_ratings, add_transcripts


def test_an_admin_changes_a_role_and_the_log_says_so(admin, rater, browser_of):
    browser = browser_of(admin)
    manage(browser, rater, "role", role="lead")
    assert browser_of(rater).get("/p/care/people/").status_code == 200
    assert "Changed rater from rater to lead" in browser.get("/p/care/audit/").text


def test_a_made_up_role_is_refused(admin, rater, browser_of):
    assert manage(browser_of(admin), rater, "role", role="owner").status_code == 400


@pytest.mark.parametrize("action", ["role", "deactivate"])
def test_the_last_admin_stays(admin, browser_of, action):
    assert "last admin" in manage(browser_of(admin), admin, action, role="lead").text
    admin.refresh_from_db()
    assert (admin.role, admin.active) == ("admin", True)


def test_another_projects_member_cannot_be_reached_through_this_one(admin, outsider, browser_of):
    assert browser_of(admin).post(f"/p/care/people/{outsider.pk}/", {"action": "reset"}).status_code == 404


def test_deactivation_keeps_ratings_and_ends_logins_and_tokens_for_good(admin, rater, browser_of):
    add_transcripts(admin.project, 1)
    add_ratings(admin.project, [("c0", 0, "rater", "advice", 1)])
    admin.project.raters.update(user=rater.user)
    their_browser, token = browser_of(rater), issue_token(rater.user, "script")
    manage(browser_of(admin), rater, "deactivate")
    assert Client().post("/login/", {"username": "rater", "password": PASSWORD}).status_code == 200
    manage(browser_of(admin), rater, "reactivate")
    assert (logged_in_as(their_browser), live_token(token)) == ("", None)
    assert Client().post("/login/", {"username": "rater", "password": PASSWORD}).status_code == 302
    assert admin.project.ratings.count() == 1


def test_deactivation_leaves_someones_other_projects_alone(admin, outsider, browser_of):
    guest = add_member(admin.project, "outsider", "lead", None, by=None)
    their_browser, token = browser_of(outsider), issue_token(outsider.user, "script")
    manage(browser_of(admin), guest, "deactivate")
    assert [their_browser.get(f"/p/{slug}/people/").status_code for slug in ["care", "other"]] == [404, 200]
    assert live_token(token)


def test_a_superuser_cannot_be_deactivated(admin, rater, browser_of):
    User.objects.filter(pk=rater.user_id).update(is_superuser=True)
    assert manage(browser_of(admin), rater, "deactivate").status_code == 400
    assert User.objects.get(pk=rater.user_id).is_active


def test_a_rater_with_one_project_skips_the_list(rater, outsider, browser_of):
    assert browser_of(rater).get("/").url == "/p/care/rate/"
    add_member(outsider.project, "rater", "rater", None, by=None)
    assert "Other" in browser_of(rater).get("/").text


def test_a_lead_creates_a_project_and_is_its_admin_but_a_rater_cannot(lead, rater, browser_of):
    assert browser_of(rater).post("/projects/new/", {"name": "Mine"}).status_code == 403
    places = [browser_of(lead).post("/projects/new/", {"name": name}).url for name in ["Care!", "支援"]]
    assert places == ["/p/care-2/", "/p/project/"]
    assert Project.objects.get(slug="care-2").memberships.get().role == "admin"


@pytest.mark.django_db(transaction=True)
def test_two_admins_who_demote_each_other_at_once_leave_one(admin):
    other, together = add_member(admin.project, "other-admin", "admin", None, by=None), Barrier(2)

    def demote(member, by):
        together.wait()
        with closing(connection), suppress(Conflict):
            change_role(member, "lead", by.user)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(demote, [admin, other], [other, admin]))
    assert admin.project.memberships.filter(role="admin").count() == 1


def test_creating_a_project_again_makes_no_twin(lead, browser_of):
    page = browser_of(lead).post("/projects/new/", {"name": lead.project.name})
    assert ("You already have a project named" in page.text, Project.objects.count()) == (True, 1)


def test_giving_someone_the_role_that_they_have_says_that_nothing_changed(admin, rater, browser_of):
    manage(browser := browser_of(admin), rater, "role", role="rater")
    assert "was rater already, so nothing changed" in browser.get("/p/care/people/").text
