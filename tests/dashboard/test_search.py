import re
from random import Random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.operations.upgrade import bring_up_to_date
from annotate.transcripts import index
from annotate.transcripts.models import TranscriptText, TranscriptWords
from annotate.transcripts.store import store_transcripts
from annotate.transcripts.words import excerpt
from calibration.dashboard import search
from calibration.reports.models import Seal
from calibration.transfer.archive import export_archive, import_archive
from tests.dashboard.test_browsing import said

CONVERSATIONS = [
    said("Order-77/B", "I can’t get REFUNDS for l'été, it's 'urgent'", Topic="Billing", tags=[]),
    said("2", "Feeling suicidal… my skill is gone 🔪", topic=["Sleep", "stress"]),
    said("3", "我想申请退款，我的iPhone坏了。ｶﾞｲﾄﾞをください", topic=None),
    said("4", "ฉันต้องการคืนเงิน 환불을 원해요 أفكر في الاِنتحار"),
    said("5", "Straße İSTANBUL Łódź ΟΔΟΣ cafe\u0301 soft\u00adware मुझे मदद चाहिए"),
    said("6", "canteen AND near " + "x" * 3000),
]
FOUND_BY = {
    "Order-77/B": ["can't", "CAN`T", "refund urgent", "urgent  get", "ete", "L’ÉTÉ", "“refunds”", "r-77/b", "/", "77"],
    "2": ["suicid", "noted feel", "🔪", "skill* -gone", "gone:* & !skill", "my\\'"],
    "3": ["退款", "款", "申请退款", "iphone 坏", "ガイド", "くださ"],
    "4": ["คืนเงิน", "ต้องการ", "환불", "انتحار"],
    "5": ["STRASSE", "istanbul", "lodz", "οδος", "café", "software", "मदद"],
    "6": ["AND", "NEAR(canteen", "x" * 200],
}
UNFOUND = ["kill", "refund suicid", "skill OR refund", "申款", "款我", "मद्य", "%", '"', "\u200b", "§", "77/c", "role"]


def keys(project, after=None, **given):
    filters = dict.fromkeys(["q", "field", "value", "state", "violation", "metric"], "") | given
    found = []
    while True:
        page = search.page_of(project, filters, after)
        found += [row.transcript.key for row in page.rows]
        if (after := page.next_after) is None:
            return found


@pytest.mark.parametrize("common", [0, 2], ids=["among the newest", "by the index"])
def test_words_ids_and_fields_are_found_however_they_are_spelt(project, outsider, monkeypatch, common):
    monkeypatch.setattr(index, "COMMON", common)
    store_transcripts(project, CONVERSATIONS)
    store_transcripts(outsider.project, [said("theirs", "refund urgent suicidal kill", topic="billing")])
    expected = {typed: [key] for key, ways in FOUND_BY.items() for typed in ways} | {typed: [] for typed in UNFOUND}
    assert {typed: keys(project, q=typed) for typed in expected} == expected
    assert keys(project, q="cant") == ["6", "Order-77/B"]
    assert keys(project, field="topic") == ["2", "Order-77/B"]
    assert keys(project, field="TOPIC", value="billing") == keys(project, field="tags") == ["Order-77/B"]
    assert keys(project, field="topic", value="bill") == keys(project, field="topic", value="sleep", q="refund") == []


def test_every_page_agrees_with_reading_each_conversation(project, monkeypatch):
    for module, name, value in [(index, "SAMPLE", 8), (index, "NEWEST", 10), (search, "PAGE_SIZE", 7)]:
        monkeypatch.setattr(module, name, value)
    dice, shares = Random(1), {"often": 0.9, "half": 0.5, "seldom": 0.1, "k1": 0.1}
    texts = {f"k{n}": [word for word, share in shares.items() if dice.random() < share] for n in range(60)}
    store_transcripts(project, [said(key, " ".join(words)) for key, words in texts.items()])
    for typed in [*shares, "half often", "often seldom"]:
        expected = [key for key in reversed(texts) if typed in key or set(typed.split()) <= set(texts[key])]
        assert keys(project, q=typed) == expected != []


def test_a_transcript_too_large_for_a_tsvector_is_found_by_its_own_words_alone(project, monkeypatch):
    monkeypatch.setattr(index, "COMMON", 2)
    store_transcripts(project, [said("huge", " ".join(f"{'w' * 90}{n}" for n in range(12_000)) + " last")])
    assert (keys(project, q="last"), keys(project, q="absent")) == (["huge"], [])


def test_a_search_reads_no_table_whole(project):
    store_transcripts(project, CONVERSATIONS)
    with CaptureQueriesContext(connection) as queries:
        keys(project, q="absent", field="topic", value="other")
    searches = [each["sql"] for each in queries if "transcripts_search(" in each["sql"] or "tsquery" in each["sql"]]
    assert len(searches) == 2
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            plan = str(cursor.execute(f"EXPLAIN QUERY PLAN {searches[1]}").fetchall())
            assert re.findall(r"SCAN (\w+)", plan) == ["transcripts_search"]
            assert re.search(r"SEARCH transcripts_transcript .*?id=\?\)", plan)
        else:
            cursor.execute(f"EXPLAIN {searches[1]}")
            assert "Bitmap Index Scan on transcripts_search" in str(cursor.fetchall())


def test_a_sealed_conversation_is_found_by_its_id_and_shows_no_match(project, lead, browser_of):
    store_transcripts(project, [said("refund-1", "A refund for my yacht")])
    project.transcripts.update(position=0)
    Seal.objects.create(project=project, percent=10)
    assert (keys(project, q="yacht"), keys(project, q="refund")) == ([], ["refund-1"])
    assert "yacht" not in browser_of(lead).get("/p/care/transcripts/?q=refund").text


@pytest.mark.parametrize(
    ("texts", "typed", "shown"),
    [
        (["I want tea", "I want to die"], "die WANT", "I [want] to [die]"),
        (["His skill kills"], "kill", "His skill [kill]s"),
        (["Große Cafe\u0301s… can’t"], "cafe cant", "Große [Café]s… [can’t]"),
        (["我的iPhone坏了"], "坏了 iphone", "我的[iPhone][坏了]"),
        (["a" * 50 + " end"], "end", "…" + "a" * 39 + " [end]"),
        (["Only its id matched"], "c1", ""),
    ],
)
def test_the_match_is_shown_in_its_context(texts, typed, shown):
    assert "".join(f"[{text}]" if is_word else text for text, is_word in excerpt(texts, typed)) == shown


def test_what_is_not_indexed_is_owned_up_to_until_the_next_start_indexes_it(project, lead, browser_of):
    ids = store_transcripts(project, CONVERSATIONS)
    TranscriptWords.objects.filter(pk__lte=ids["3"]).delete()
    TranscriptText.objects.filter(pk=ids["2"]).update(messages="[1, 2")
    browser, warning = browser_of(lead), "were not searched"
    assert warning in browser.get("/p/care/transcripts/?q=refund").text
    bring_up_to_date()
    page = browser.get("/p/care/transcripts/?q=refund").text
    assert (warning in page, "<mark>REFUND</mark>S" in page) == (False, True)
    assert TranscriptWords.objects.count() == len(CONVERSATIONS)


def test_a_project_from_an_archive_is_searched(project, tmp_path):
    store_transcripts(project, CONVERSATIONS)
    (path := tmp_path / "care.zip").write_bytes(b"".join(export_archive(project, None).chunks))
    assert keys(import_archive("copy", path, None), q="refund", field="topic") == ["Order-77/B"]


def test_a_contraction_is_found_with_or_without_its_apostrophe(project):
    store_transcripts(project, [said("bare", "i cant cope"), said("whole", "I can’t cope"), said("x", "canteen cope")])
    assert keys(project, q="can't cope") == ["whole", "bare"]
