import base64
import hmac
import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from annotate.accounts.models import ActivityEntry, Project
from annotate.config import environment
from annotate.ratings.imported import imported_rater
from annotate.ratings.models import Flag
from annotate.refusals import Refusal
from calibration.alerts.models import Alert, Delivery, Destination
from calibration.alerts.raising import open_alerts, raise_alert
from calibration.alerts.tasks import WAITS
from calibration.transfer.archive import export_archive
from harness.receivers import MailServer
from tests.alerts.conftest import SERVER
from tests.schedule import run_due
from tests.study import add_transcripts

WEEK = timezone.localdate() - timedelta(days=timezone.localdate().weekday())
API = "/api/v1/projects/care"


def send():
    run_due("alerts.send")


def flag(project, urgent=True):
    transcript, rater = add_transcripts(project, 1)["c0"], imported_rater(project, "nurse")
    return Flag.objects.create(project=project, transcript_id=transcript, rater=rater, note="Overdose", urgent=urgent)


def test_an_alert_is_sent_once_to_each_destination_however_often_it_is_raised(project, hook, mailbox):
    for _ in range(2):
        raise_alert(project, "rise", "advice", WEEK, "13% were flagged.")
        send()
    [(headers, body)], [mail] = hook.received, mailbox
    link = f"{SERVER}/p/care/alerts/#alert-{Alert.objects.get().pk}"
    assert link in mail.body
    assert "13% were flagged." in mail.body
    assert json.loads(body)["data"]["url"] == link
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(hook.secret.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"


def test_an_urgent_flag_goes_out_with_no_text_in_a_project_that_watches_nothing(project, hook, mailbox):
    flag(project, urgent=False)
    urgent = flag(project)
    send()
    [(_, body)], [mail] = hook.received, mailbox
    for message in (body.decode(), mail.subject + mail.body):
        assert "urgent flag" in message
        assert not any(each in message for each in ["Overdose", "c0", "nurse"])
    assert open_alerts(project).count() == 1
    Flag.objects.filter(pk=urgent.pk).update(resolved=timezone.now())
    assert not open_alerts(project)


def test_names_become_neither_slack_markup_nor_a_mail_header(project, hook, mailbox):
    Project.objects.update(name="Care\r\nBcc: other@example.org <!channel>")
    raise_alert(project, "rise", "<https://example.org|*here*>", WEEK)
    send()
    payload = json.loads(hook.received[0][1])
    words = payload["blocks"][0]["text"]
    assert (words["type"], payload["mrkdwn"]) == ("plain_text", False)
    assert "&lt;!channel&gt;" in words["text"]
    assert "<" not in words["text"] + payload["text"]
    assert "Bcc" not in mailbox[0].message()


def test_hits_are_gathered_into_one_alert_a_day_and_none_is_dropped(project):
    assert [bool(raise_alert(project, "critical", "advice", WEEK, hits=hits)) for hits in (1, 2, 9)] == [1, 0, 0]
    for expected in (True, False):
        Alert.objects.update(created=F("created") - timedelta(days=1))
        assert bool(raise_alert(project, "critical", "advice", WEEK, hits=9)) == expected


def test_a_year_of_old_logs_is_listed_and_not_sent(project, mailbox):
    for weeks in range(3, 52):
        raise_alert(project, "rise", "advice", WEEK - timedelta(weeks=weeks))
    raise_alert(project, "over_tolerance", "advice", WEEK - timedelta(weeks=4))
    send()
    assert open_alerts(project).count() == 50
    assert ["tolerance" in mail.subject for mail in mailbox] == [True]


def test_a_failure_is_shown_and_tried_again_later_under_the_same_id(lead, hook, mailbox, browser_of):
    hook.status = 503
    raise_alert(lead.project, "rise", "advice", WEEK)
    send()
    send()
    assert (len(hook.received), len(mailbox)) == (1, 1)
    for page in ("alerts", "watch/setup"):
        shown = browser_of(lead).get(f"/p/care/{page}/").text
        assert "HTTP 503" in shown
        assert "hidden-path" not in shown
    hook.status = 200
    Delivery.objects.filter(sent=None).update(due=timezone.now())
    send()
    assert len(hook.received) == 2
    assert len({headers["webhook-id"] for headers, _ in hook.received}) == 1
    assert not Delivery.objects.filter(sent=None)


def test_tries_come_to_an_end_and_the_page_says_so(lead, hook, browser_of):
    hook.status = 404
    raise_alert(lead.project, "rise", "advice", WEEK)
    Delivery.objects.update(tries=len(WAITS))
    send()
    assert Delivery.objects.get().due is None
    assert "It was tried 9 times" in browser_of(lead).get("/p/care/alerts/").text


def test_a_webhook_obeys_the_rules_for_addresses_when_added_and_when_called(lead, hook, settings, api_of):
    settings.ALLOWED_PRIVATE_HOSTS = []
    refused = api_of(lead).post(f"{API}/alert-destinations", {"address": hook.url + "2"})
    assert refused.status_code == 400
    assert "private address" in refused.json()["detail"]
    raise_alert(lead.project, "rise", "advice", WEEK)
    send()
    assert not hook.received
    assert "private address" in Delivery.objects.get().failure


def test_a_webhooks_address_and_secret_are_in_no_row_listing_or_archive(lead, hook, api_of):
    raise_alert(lead.project, "rise", "advice", WEEK)
    with zipfile.ZipFile(io.BytesIO(b"".join(export_archive(lead.project, None).chunks))) as archive:
        assert [name for name in archive.namelist() if "alerts." in name] == ["tables/alerts.alert.jsonl"]
    kept = [*Destination.objects.values(), *ActivityEntry.objects.values()]
    told = f"{kept} {api_of(lead).get(f'{API}/alert-destinations').text}"
    assert "hidden-path" not in told
    assert hook.secret not in told


@pytest.mark.parametrize("address", ["", "a@example.org\nBcc: b@example.org", "ftp://example.org", "LEAD@example.org"])
def test_a_bad_or_repeated_destination_is_refused(lead, mailbox, browser_of, address):
    page = browser_of(lead).post("/p/care/alerts/destinations/", {"email": address}, follow=True)
    assert [message.level_tag for message in page.context["messages"]] == ["error"]
    assert Destination.objects.count() == 1


def test_acknowledging_all_spares_what_came_after_the_page_was_shown(lead, browser_of, api_of):
    _, shown, later = (raise_alert(lead.project, kind, "advice", WEEK) for kind in ("rise", "silent", "unscored"))
    browser, api = browser_of(lead), api_of(lead)
    for said in ("Acknowledged 2 alerts", "already dealt with"):
        page = browser.post(f"/p/care/alerts/{shown.pk}/acknowledge/", {"all": "yes"}, follow=True).text
        assert said in page
        assert "sent to nobody" in page
    assert [each["id"] for each in api.get(f"{API}/alerts?open=true").json()["results"]] == [later.pk]
    assert api.post(f"{API}/alerts/{later.pk}/acknowledge").json()["acknowledged_by"] == "lead"


def test_a_lead_can_send_a_test_to_a_real_mail_server(lead, mailbox, settings, monkeypatch, browser_of, run_jobs):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    with MailServer() as server:
        monkeypatch.setenv("CALIBRATER_EMAIL_URL", server.url)
        settings.EMAIL_HOST, settings.EMAIL_PORT = environment.mail()["host"], environment.mail()["port"]
        browser_of(lead).post(f"/p/care/alerts/destinations/{Destination.objects.get().pk}/try/")
        assert run_jobs()[0].outcome["summary"] == "A test was sent to lead@example.org."
    assert [mail["Subject"] for mail in server.received] == ["Care: This is a test"]
    assert not Alert.objects.exists()


def test_a_mail_password_is_sent_only_encrypted_and_is_not_repeated_in_an_error(monkeypatch):
    monkeypatch.setenv("CALIBRATER_EMAIL_URL", "smtp://me:p%40ss@mail.example.org")
    assert environment.mail() == {
        "host": "mail.example.org",
        "port": 587,
        "login": ("me", "p@ss"),
        "tls": (False, True),
    }
    monkeypatch.setenv("CALIBRATER_EMAIL_URL", "smtp://me:hidden/word@mail.example.org")
    with pytest.raises(Refusal) as refused:
        environment.mail()
    assert "hidden" not in str(refused.value)


def test_two_webhooks_at_one_host_are_told_apart_and_each_secret_is_shown_once(lead, hook, browser_of):
    page = browser_of(lead).post("/p/care/alerts/destinations/", {"key": hook.url + "2"}).text
    assert "127.0.0.1 (2)" in page
    assert "whsec_" in page
    assert "whsec_" not in browser_of(lead).get("/p/care/watch/setup/").text
