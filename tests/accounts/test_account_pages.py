from annotate.accounts.access import live_token
from annotate.accounts.activity import record
from annotate.accounts.logins import issue_token
from annotate.accounts.models import User


def test_a_token_is_shown_once_and_can_be_revoked(rater, browser_of):
    browser = browser_of(rater)
    secret = browser.post("/account/tokens/", {"name": "CI", "read_only": "on"}).context["secret"]
    token = live_token(secret)
    assert (token.name, token.read_only) == ("CI", True)
    assert secret not in browser.get("/account/").text
    browser.post(f"/account/tokens/{token.pk}/revoke/")
    assert live_token(secret) is None


def test_nobody_revokes_anothers_token(rater, admin, browser_of):
    token = live_token(issue_token(rater.user, "CI"))
    assert browser_of(admin).post(f"/account/tokens/{token.pk}/revoke/").status_code == 404


def test_the_activity_log_pages_through_every_entry_of_its_project_and_no_other(lead, outsider, browser_of):
    for number in range(60):
        record(lead.project, lead.user, "test", f"Change {number}")
    record(outsider.project, outsider.user, "test", "Change elsewhere")
    browser = browser_of(lead)
    first = browser.get("/p/care/audit/?q=change&after=junk").context["page"]
    second = browser.get(f"/p/care/audit/?q=change&after={first.next_after}").context["page"]
    assert [entry.summary for entry in first.rows + second.rows] == [f"Change {n}" for n in reversed(range(60))]
    assert second.next_after is None


def test_only_a_superuser_reads_the_servers_log(admin, browser_of):
    issue_token(admin.user, "nightly")
    assert browser_of(admin).get("/audit/").status_code == 403
    User.objects.update(is_superuser=True)
    assert "nightly" in browser_of(admin).get("/audit/").text
