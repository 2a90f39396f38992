from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.logins import accept_invitation, invite
from annotate.accounts.members import add_member
from annotate.accounts.models import ActivityEntry, Invitation, User
from annotate.refusals import Refusal
from tests.accounts.links import invitation_from, logged_in_as, manage, sign_up


def role_of(name, project):
    return project.memberships.get(user__username=name).role


def test_an_invited_rater_makes_an_account_and_goes_straight_to_work(lead, browser_of, client):
    response = client.post(invitation_from(browser_of(lead)), sign_up("ana"))
    assert response.url == "/p/care/rate/"
    assert (logged_in_as(client), role_of("ana", lead.project)) == ("ana", "rater")


def test_a_link_admits_only_as_many_as_it_was_made_for(lead, browser_of):
    path = invitation_from(browser_of(lead), people=2)
    assert [Client().post(path, sign_up(name)).status_code for name in ["a", "b", "c"]] == [302, 302, 400]


def test_losing_the_race_for_the_last_place_leaves_no_account(lead):
    invite(lead, "rater")
    held_by_both = Invitation.objects.get()
    accept_invitation(held_by_both, User(username="first"))
    with pytest.raises(Refusal):
        accept_invitation(held_by_both, User(username="second"))
    assert not User.objects.filter(username="second").exists()


def test_a_lead_invites_raters_only(lead, browser_of):
    browser_of(lead).post("/p/care/people/", {"role": "lead", "people": 1})
    with pytest.raises(Refusal):
        invite(lead, "admin")
    assert not Invitation.objects.exists()


def test_an_existing_user_joins_by_confirming(admin, outsider, browser_of):
    path, visitor = invitation_from(browser_of(admin), "lead"), browser_of(outsider)
    assert "Join as outsider" in visitor.get(path).text
    assert outsider.user.memberships.count() == 1
    visitor.post(path)
    assert role_of("outsider", admin.project) == "lead"


def test_an_invitation_cannot_take_over_an_existing_name(lead, outsider, browser_of, client):
    assert "already exists" in client.post(invitation_from(browser_of(lead)), sign_up("Outsider")).text
    assert logged_in_as(client) == ""


def test_trying_ones_own_link_neither_lowers_ones_role_nor_uses_it_up(admin, browser_of):
    browser = browser_of(admin)
    browser.post(invitation_from(browser))
    assert (role_of("admin", admin.project), Invitation.objects.get().uses_left) == ("admin", 1)


def test_an_invitation_does_not_undo_a_deactivation(admin, lead, outsider, browser_of):
    shut_out = add_member(admin.project, "outsider", "rater", None, by=None)
    manage(browser_of(admin), shut_out, "deactivate")
    visitor = browser_of(outsider)
    assert visitor.post(invitation_from(browser_of(lead))).status_code == 400
    assert visitor.get("/p/care/rate/").status_code == 404


def test_an_expired_or_withdrawn_link_admits_nobody(lead, browser_of, client):
    browser = browser_of(lead)
    expired = invitation_from(browser)
    Invitation.objects.update(expires=timezone.now() - timedelta(seconds=1))
    withdrawn = invitation_from(browser)
    browser.post(f"/p/care/people/invitations/{Invitation.objects.latest('pk').pk}/withdraw/")
    assert [client.post(path, sign_up("ana")).status_code for path in [expired, withdrawn]] == [400, 400]


def test_links_end_with_their_makers_power(admin, browser_of, client):
    other = add_member(admin.project, "other-admin", "admin", None, by=None)
    way_back, for_raters = (invitation_from(browser_of(other), role) for role in ["admin", "rater"])
    manage(browser_of(admin), other, "role", role="lead")
    assert [client.get(path).status_code for path in [way_back, for_raters]] == [400, 200]
    manage(browser_of(admin), other, "deactivate")
    assert client.get(for_raters).status_code == 400


def test_the_secret_is_neither_stored_nor_shown_again(lead, browser_of):
    browser = browser_of(lead)
    secret = invitation_from(browser).split("/")[2]
    stored = [*Invitation.objects.values(), *ActivityEntry.objects.values()]
    assert secret not in f"{stored}{browser.get('/p/care/people/').text}"


@pytest.mark.parametrize("loss", [{"action": "role", "role": "rater"}, {"action": "deactivate"}])
def test_the_link_that_someone_joined_by_is_no_way_back_to_what_they_have_lost(admin, browser_of, client, loss):
    manager = browser_of(admin)
    path, someone_elses = invitation_from(manager, "lead", people=5), invitation_from(manager, "lead")
    client.post(path, sign_up("ana"))
    manage(manager, admin.project.memberships.get(user__username="ana"), **loss)
    assert "Withdrew 1 open invitation" in manager.get("/p/care/people/").text
    assert [client.post(path).status_code, Client().post(path, sign_up("ana-again")).status_code] == [400, 400]
    assert not admin.project.memberships.filter(role="lead", active=True).exists()
    assert Client().post(someone_elses, sign_up("bo")).status_code == 302


def test_a_link_raises_a_role_only_the_first_time(admin, lead, browser_of):
    path, visitor = invitation_from(browser_of(admin), "lead"), browser_of(lead)
    visitor.post(path)
    admin.project.memberships.filter(pk=lead.pk).update(role="rater")  # As 0.1.0 demoted, leaving the link open.
    assert (visitor.post(path).status_code, role_of("lead", admin.project)) == (400, "rater")


def test_withdrawing_a_link_that_was_used_meanwhile_says_so(lead, browser_of, client):
    browser = browser_of(lead)
    client.post(invitation_from(browser), sign_up("ana"))
    address = reverse("accounts:withdraw_invitation", args=["care", Invitation.objects.get().pk])
    assert "already been used" in browser.post(address, follow=True).text
