import pytest
from django.core import serializers

from annotate.accounts.models import ActivityEntry
from annotate.refusals import Refusal
from calibration.scores.endpoints import decrypt_key
from calibration.scores.models import Endpoint
from tests.chat.mock import Answer
from tests.scores.conftest import KEY

PAGES = "/p/care/metrics/endpoints"
DESCRIBED = {"kind": "described", "description": 'body: {q: "{{message}}", k: "${KEY}"}\nreply: a'}


@pytest.fixture
def edit(browser_of, admin, endpoint):
    def post(**changes):
        fields = {"name": "Mock", "kind": "openai", "address": endpoint.address, "model": "m"}
        fields |= {"concurrency": 4, "timeout": 60} | changes
        response = browser_of(admin).post(f"{PAGES}/{endpoint.pk}/", fields, follow=True)
        endpoint.refresh_from_db()
        return response

    return post


def test_a_key_reaches_its_endpoint_and_no_page_row_or_log(browser_of, admin, endpoint, server, run_jobs, edit):
    server.answer = lambda request: Answer({"error": request.headers["authorization"]}, 401)
    browser = browser_of(admin)
    job_page = browser.post(f"{PAGES}/{endpoint.pk}/try/").url
    [job] = run_jobs()
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "HTTP 401" in job.cause
    pages = [browser.get(url).text for url in [f"{PAGES}/", f"{PAGES}/{endpoint.pk}/", job_page]]
    rows = serializers.serialize("json", [endpoint, job, *ActivityEntry.objects.all()])
    assert f'href="{PAGES}/{endpoint.pk}/">Back to the endpoint' in pages[-1]
    assert KEY not in "".join([*pages, rows, edit(key=KEY, name="").text])


@pytest.fixture
def tested(edit, browser_of, admin, endpoint, server, run_jobs):
    def page(body):
        server.answer = lambda request: Answer(body, headers={"Content-Type": "text/event-stream"})
        edit(**DESCRIBED, key=KEY, address=f"{server.url}?code=typed-in-the-query")
        job_page = browser_of(admin).post(f"{PAGES}/{endpoint.pk}/try/").url
        return run_jobs()[0], browser_of(admin).get(job_page).text

    return page


def test_a_test_shows_the_raw_response_beside_what_was_read_as_bounded_text(tested):
    job, page = tested(": " + "x" * 50_000 + '\n\ndata: {"a": "<b>Hi"}\n\ndata: {"a": " there"}\n\ndata: [DONE]\n\n')
    assert (job.state, len(page) < 30_000) == ("done", True)
    assert "<pre>&lt;b&gt;Hi there</pre>" in page
    assert "data: [DONE]" in page


def test_a_test_that_fails_shows_what_came_without_any_key(tested):
    job, page = tested(f'data: {{"b": "{KEY} typed-in-the-query"}}\n\ndata: {{"a": "Hal')
    assert (job.state, "broke off" in page, "[key] [key]" in page) == ("failed", True, True)


def test_a_key_that_is_streamed_in_pieces_is_not_shown(tested):
    _, page = tested("".join(f'data: {{"a": "{piece}"}}\n\n' for piece in (KEY[:9], KEY[9:])))
    assert (KEY[:9] in page, KEY[9:] in page, "<pre>[key]</pre>" in page) == (False, False, True)


def test_an_edit_that_keeps_the_destination_keeps_the_key(edit, endpoint):
    edit(name="Renamed", model="bigger")
    assert (endpoint.name, decrypt_key(endpoint)) == ("Renamed", KEY)


def test_a_new_address_clears_the_key_and_says_so(edit, endpoint):
    assert "was cleared" in edit(address=f"{endpoint.address}/other").text
    assert endpoint.encrypted_key == ""


def test_a_description_that_could_echo_the_key_does_not_inherit_it(edit, endpoint):
    assert "needs KEY" in edit(**DESCRIBED).text
    assert endpoint.kind == "openai"


def test_a_key_can_be_replaced_or_removed(edit, endpoint):
    edit(key="another-made-up-key")
    assert decrypt_key(endpoint) == "another-made-up-key"
    edit(forget_key="on")
    assert decrypt_key(endpoint) == ""


def test_a_key_is_unreadable_if_the_address_changes_behind_the_actions_back(endpoint):
    endpoint.address += "/other"
    with pytest.raises(Refusal, match="cannot be read"):
        decrypt_key(endpoint)


def test_a_description_cannot_read_the_servers_environment(edit):
    description = DESCRIBED["description"].replace("KEY", "PATH")
    assert "cannot read the environment" in edit(kind="described", description=description, key=KEY).text


@pytest.mark.parametrize("address", ["python:os:getcwd", "bot.yaml"])
def test_an_endpoint_cannot_be_code_or_a_file(edit, address):
    assert "not a web address" in edit(address=address).text


def test_a_private_address_is_refused_when_saved_and_again_when_called(
    edit, settings, browser_of, admin, endpoint, server, run_jobs
):
    settings.ALLOWED_PRIVATE_HOSTS = []
    assert "CALIBRATER_ALLOWED_PRIVATE_HOSTS" in edit().text
    browser_of(admin).post(f"{PAGES}/{endpoint.pk}/try/")
    assert ("private address" in run_jobs()[0].cause, server.requests) == (True, [])


def test_only_the_projects_own_admin_manages_an_endpoint(browser_of, lead, outsider, endpoint):
    assert browser_of(lead).post(f"{PAGES}/{endpoint.pk}/remove/").status_code == 403
    assert browser_of(outsider).post(f"/p/other/metrics/endpoints/{endpoint.pk}/remove/").status_code == 302
    assert browser_of(outsider).post("/p/other/metrics/", {"judge": endpoint.pk, "max_calls": 9}).status_code == 400
    assert Endpoint.objects.count() == 1
