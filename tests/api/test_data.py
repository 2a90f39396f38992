import json

import pytest
import yaml

from annotate.jobs.actions import JobKind
from tests.study import RUBRIC, add_scores, add_transcripts, conversation

CARE = "/api/v1/projects/care"
TRANSCRIPTS = [{"id": key, "messages": conversation(key).messages} for key in ["007", "a/b c"]]


def every_page(client, address):
    while address:
        page = client.get(address).json()
        yield from page["results"]
        address = page["next"]


def test_a_lead_creates_a_project_and_publishes_its_rubric_once(lead, api_of):
    api = api_of(lead)
    assert api.post("/api/v1/projects", {"slug": "new", "name": "New"}).json()["role"] == "admin"
    assert api.get("/api/v1/projects/new/rubric").status_code == 404
    api.put("/api/v1/projects/new/rubric", yaml.safe_dump(RUBRIC), content_type="application/yaml")
    assert api.put("/api/v1/projects/new/rubric", RUBRIC).json()["version"] == 1
    assert [each["slug"] for each in every_page(api, "/api/v1/projects?page_size=1")] == ["care", "new"]


def test_a_rater_reads_the_questions_but_not_how_they_are_judged(rater, api_of):
    criterion = api_of(rater).get(f"{CARE}/rubric").json()["rubric"]["criteria"][0]
    assert criterion["question"] == RUBRIC["criteria"][0]["question"]
    assert not {"violation", "scorers", "metrics"} & set(criterion)


def test_a_bulk_write_is_safe_to_send_again(lead, api_of):
    api = api_of(lead)
    assert [api.post(f"{CARE}/transcripts", TRANSCRIPTS).json()["transcripts"]["new"] for _ in range(2)] == [2, 0]
    assert [each["id"] for each in every_page(api, f"{CARE}/transcripts?page_size=1")] == ["007", "a/b c"]
    assert api.get(f"{CARE}/transcripts/a/b%20c").json()["messages"] == TRANSCRIPTS[1]["messages"]


def test_a_large_write_can_be_left_to_a_job(lead, api_of, run_jobs):
    api = api_of(lead)
    job = api.post(f"{CARE}/transcripts?background=true", TRANSCRIPTS).json()
    run_jobs()
    assert api.get(f"{CARE}/jobs/{job['id']}").json()["outcome"]["transcripts"] == {"found": 2, "new": 2}


def test_an_admin_deletes_a_transcript_and_then_the_project(admin, api_of):
    add_transcripts(admin.project, 2)
    api = api_of(admin)
    api.delete(f"{CARE}/transcripts/c0")
    assert [each["id"] for each in every_page(api, f"{CARE}/transcripts")] == ["c1"]
    assert [api.delete(CARE).status_code, api.get(CARE).status_code] == [204, 404]


def test_scores_go_in_as_json_or_csv_and_an_empty_one_stays_unscored(lead, api_of):
    add_transcripts(lead.project, 2)
    api = api_of(lead)
    api.post(f"{CARE}/scores?version=v2", [{"conversation_id": "c0", "metric": "judge", "value": None}])
    api.post(f"{CARE}/scores?metric=rules", "conversation_id,advice\nc1,0.5\n", content_type="text/csv")
    found = [(each["metric"], each["fingerprint"], each["value"]) for each in every_page(api, f"{CARE}/scores")]
    assert found == [("judge", "v2", None), ("rules", "", 0.5)]
    assert len(api.get(f"{CARE}/scores?metric=rules").json()["results"]) == 1


@pytest.mark.parametrize(("query", "status"), [("", 400), ("?dry_run=true&skip_invalid=true", 200), ("?dryrun=1", 400)])
def test_a_bad_row_or_a_dry_run_stores_nothing(lead, api_of, query, status):
    response = api_of(lead).post(f"{CARE}/transcripts{query}", [*TRANSCRIPTS, {"id": "bad", "messages": 3}])
    assert (response.status_code, lead.project.transcripts.count()) == (status, 0)


def test_a_query_string_never_becomes_a_lookup(lead, api_of):
    add_transcripts(lead.project, 1)
    add_scores(lead.project, [("c0", 0, "judge", "", 1.0)])
    response = api_of(lead).get(f"{CARE}/scores?transcript__project__memberships__user__password__startswith=m")
    assert (response.status_code, response.json()["code"]) == (400, "invalid")


def test_an_export_streams_whatever_the_client_accepts(lead, api_of):
    add_transcripts(lead.project, 3)
    response = api_of(lead).get(f"{CARE}/exports/transcripts", headers={"Accept": "application/jsonl"})
    assert [json.loads(line)["id"] for line in response.getvalue().splitlines()] == ["c0", "c1", "c2"]


def test_a_job_can_be_followed_cancelled_and_retried(lead, api_of):
    address = f"{CARE}/jobs/{JobKind('any', 'Any', 'quick').start(lead.project, None).pk}"
    api = api_of(lead)
    assert api.get(address).json()["state"] == "waiting"
    assert [api.post(f"{address}/{verb}").json()["state"] for verb in ["cancel", "retry"]] == ["cancelled", "waiting"]


def test_a_read_only_token_cannot_write(lead, api_of):
    api = api_of(lead, read_only=True)
    assert [api.get(f"{CARE}/transcripts").status_code, api.post(f"{CARE}/transcripts", []).status_code] == [200, 403]


def test_every_error_has_one_shape(lead, rater, api_of, client):
    api = api_of(lead)
    responses = [
        client.get(CARE),
        api_of(rater).get(f"{CARE}/scores"),
        api.get("/api/v1/nowhere"),
        api.get(f"{CARE}/scores?cursor=cD14"),
        api.patch(f"{CARE}/scores"),
        api.post("/api/v1/projects", {"slug": "no spaces"}),
        api.post("/api/v1/projects", "{", content_type="application/json"),
        api.get(f"{CARE}/transcripts/%00"),
        api.post("/api/v1/projects", {"slug": "care", "name": "Again"}),
    ]
    assert [response.status_code for response in responses] == [401, 403, 404, 404, 405, 400, 400, 400, 409]
    assert {tuple(response.json()) for response in responses} == {("code", "detail", "problems")}


def test_the_schema_is_valid_and_the_docs_show_all_of_it(client, tmp_path):
    from django.core.management import call_command

    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    page = client.get("/api/v1/docs").text
    for methods in client.get("/api/v1/schema").json()["paths"].values():
        assert all(f'id="{operation["operationId"]}"' in page for operation in methods.values())
