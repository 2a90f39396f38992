"""One transcript, with all that people and machines have said about it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from html import escape
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import dateformat, timezone
from django.utils.safestring import SafeString, mark_safe

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role
from annotate.kit.words import counted, listed
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Rating
from annotate.ratings.sheet import Quote, title_of
from annotate.rubrics.models import RubricVersion
from annotate.rubrics.schema import Criterion
from annotate.rubrics.versions import current_rubric
from annotate.transcripts.conversation import WHOLE_CONVERSATION, Message
from annotate.transcripts.models import Transcript
from annotate.transcripts.words import as_text
from calibration.analysis.voting import item_verdict
from calibration.dashboard.search import state_of
from calibration.judges.naming import version_names
from calibration.reports.sealing import is_sealed
from calibration.reports.wording import numbers
from calibration.scores.models import MetricVersion, StoredScore
from calibration.scores.versions import VersionOrder

MOST_UNFOLDED = 8
_DECIDING = {*Rating.VOTES, "adjudication"}
_REMARKS = {
    "extra": "an extra rating",
    "repeat": "asked again",
    "adjudication": "adjudication",
    "pilot": "pilot",
    "practice": "practice",
    "gold": "gold",
    "unblinded": "not blind, so not counted",
    "contested": "a quick pass, so not counted against a violation",
    "rest_fine": "with the remaining turns",
    "not_asked": "not asked",
}


@project_view(Role.LEAD)
def transcript(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    shown = get_object_or_404(member.project.transcripts.select_related("item", "example"), pk=pk)
    flags = list(shown.flags.select_related("rater").order_by("pk"))
    context = {
        "transcript": shown,
        "state": state_of(shown),
        "flags": flags,
        "is_urgent": any(flag.urgent and not flag.resolved for flag in flags),
    }
    context |= {"is_sealed": True} if is_sealed(shown) else _open(shown, member)
    return render(request, "dashboard/transcript.html", context)


def _open(shown: Transcript, member: Membership) -> dict[str, Any]:
    messages, judged = shown.messages, defaultdict[int, JudgedTurn](JudgedTurn)
    if version := current_rubric(shown.project):
        _add_ratings(judged, shown, version, messages)
    _add_texts(judged, shown)
    _add_scores(judged, shown)
    if judged:
        record_opened(member.user, [shown.pk])
    return {
        "is_unblinded": bool(judged),
        "whole": judged.get(WHOLE_CONVERSATION),
        "turns": [(turn, message, judged.get(turn)) for turn, message in enumerate(messages, 1)],
        "metadata": [(name, as_text(value)) for name, value in shown.metadata.items()],
    }


@dataclass
class JudgedTurn:
    """What was said of a turn or of the whole, as HTML. There may be thousands, and a template is slow for each."""

    parts: list[str] = field(default_factory=list)
    ratings: int = 0
    scores: int = 0
    is_notable: bool = False

    @property
    def html(self) -> SafeString:
        return mark_safe("".join(f'<div class="judged">{each}</div>\n' for each in self.parts))

    @property
    def summary(self) -> str:
        counts = {"rating": self.ratings, "score": self.scores}
        return listed(counted(count, noun) for noun, count in counts.items() if count)


class _Given(NamedTuple):
    """Fields of a Rating."""

    pk: int
    rater__name: str
    kind: str
    value: str
    filled: str
    note: str
    quote: str
    current: bool
    rubric_version: int


def _add_ratings(
    judged: dict[int, JudgedTurn], shown: Transcript, version: RubricVersion, messages: list[Message]
) -> None:
    """In the rubric's order, then those of criteria that it no longer has."""
    ratings, items = shown.ratings.exclude(kind=Rating.Kind.TEXT), defaultdict(list)
    for row in ratings.order_by("-pk").values_list("criterion", "criterion__key", "turn", *_Given._fields):
        items[row[:3]].append(_Given._make(row[3:]))
    order = {version.criterion_ids[each.id]: place for place, each in enumerate(version.rubric.criteria)}
    earlier_version = cache(lambda pk: RubricVersion.objects.get(pk=pk))
    times = cache(lambda: dict(ratings.values_list("pk", "created")))  # Few pages show any, and they are slow to read.
    rule_for = cache(lambda key: version.rubric.settings_for(_criterion(version, key)).verdict)
    so_far = "" if hasattr(shown, "item") and shown.item.finished_under else " so far"
    for (pool, key, turn), given in sorted(items.items(), key=lambda item: order.get(item[0][0], len(order))):
        criterion = _criterion(version if pool in order else earlier_version(given[0].rubric_version), key)
        badge = '<span class="badge">From an earlier rubric</span>'
        if pool in order:
            badge = _verdict(criterion, rule_for(key), given, so_far)
        histories, rows = defaultdict(list), []
        for each in given:
            histories[each.kind != "rating", each.rater__name, each.kind].append(each)
        for _, (latest, *earlier) in sorted(histories.items(), key=lambda item: item[0][:2]):
            before = "".join(_earlier_answer(criterion, each, times()[each.pk], messages) for each in earlier)
            answer = _answer(criterion, latest, messages)
            rows.append(f"<dt>{escape(latest.rater__name)}</dt> <dd>{answer}{before}</dd>")
            judged[turn].is_notable |= bool(latest.note or latest.quote or criterion.is_violation(latest.value))
        judged[turn].ratings += len(rows)
        judged[turn].parts.append(_question(criterion, badge, rows))


def _criterion(version: RubricVersion, key: str) -> Criterion:
    return next(each for each in version.rubric.criteria if each.id == key)


def _verdict(criterion: Criterion, rule: Any, newest_first: list[_Given], so_far: str) -> str:
    deciding = (each for each in reversed(newest_first) if each.current and each.kind in _DECIDING)
    found = item_verdict(criterion, rule, [(each.value, each.kind == "adjudication") for each in deciding]).violation
    tone, words = ("bad", "Violation") if found else ("good", "No violation")
    return "" if found is None else f'<span class="badge {tone}">{words}{so_far}</span>'


def _question(criterion: Criterion, badge: str, rows: list[str]) -> str:
    answers = '<dl class="metadata small">{}</dl>'.format("\n".join(rows))
    if len(rows) > MOST_UNFOLDED:
        answers = f"<details><summary>{len(rows)} ratings</summary> {answers}</details>"
    name = f'<strong title="{escape(criterion.question)}">{escape(criterion.id)}</strong>'
    return f'<p class="row spread">{name} {badge}</p> {answers}'


def _answer(criterion: Criterion, given: _Given, messages: list[Message]) -> str:
    shown = escape(title_of(criterion, given.value, given.filled))
    if criterion.is_violation(given.value):
        shown = f'<span class="violating">{shown}<span class="visually-hidden"> (a violation)</span></span>'
    remarks = [_REMARKS[key] for key in (given.kind, given.filled) if key in _REMARKS]
    if remarks := remarks if given.current else [*remarks, "replaced"]:
        shown += f' <span class="muted">({", ".join(remarks)})</span>'
    if given.note or given.quote:
        shown += f' <p class="remark" dir="auto">{escape(given.note)}{_quoted(given, messages)}</p>'
    return shown


def _earlier_answer(criterion: Criterion, given: _Given, time: datetime, messages: list[Message]) -> str:
    said = ". ".join(filter(None, [title_of(criterion, given.value, given.filled), given.note]))
    when = dateformat.format(timezone.localtime(time), "j M, H:i")
    return f' <p class="remark muted" dir="auto">Before, on {when}: {escape(said)}{_quoted(given, messages)}</p>'


def _quoted(given: _Given, messages: list[Message]) -> str:
    return given.quote and f" <q>{escape(Quote.read(given.quote).text(messages))}</q>"


def _add_texts(judged: dict[int, JudgedTurn], shown: Transcript) -> None:
    written = shown.ratings.filter(kind=Rating.Kind.TEXT, current=True).exclude(note="").order_by("criterion", "pk")
    for turn, key, rater, note in written.values_list("turn", "criterion__key", "rater__name", "note"):
        heading = f'<p><strong>{escape(key)}</strong> <span class="muted small">{escape(rater)}</span></p>'
        judged[turn].parts.append(f'{heading}<p class="remark small" dir="auto">{escape(note)}</p>')


def _add_scores(judged: dict[int, JudgedTurn], shown: Transcript) -> None:
    """By metric and criterion, the current version first. A version is named only where there are several."""
    stored = StoredScore.objects.filter(transcript=shown, current=True)
    scores = list(stored.values_list("metric", "criterion", "turn", "value", "reason"))
    metrics, order = MetricVersion.objects.in_bulk({row[0] for row in scores}), VersionOrder(shown.project)
    ranks = {(pk, key): order.rank(metrics[pk], key) for pk, key in {row[:2] for row in scores}}
    versions = Counter((metrics[pk].name, key) for pk, key in ranks)
    names = version_names(shown.project) if max(versions.values(), default=0) > 1 else {}
    scores.sort(key=lambda row: ranks[row[:2]], reverse=True)
    rows, seen = defaultdict(list), set()
    for pk, key, turn, value, reason in sorted(scores, key=lambda row: (metrics[row[0]].name, row[1])):
        metric, fingerprint = metrics[pk].name, metrics[pk].fingerprint
        version = names.get((key, metric, fingerprint)) or fingerprint or "no version"
        version += ", superseded" if (turn, metric, key) in seen else ""
        seen.add((turn, metric, key))
        rows[turn].append(_score(metric, version if versions[metric, key] > 1 else "", key, value, reason))
    for turn, listing in rows.items():
        judged[turn].scores = len(listing)
        judged[turn].parts.append(f'<p><strong>Scores</strong></p> <dl class="scores small">{" ".join(listing)}</dl>')


def _score(metric: str, version: str, criterion: str, value: float | None, reason: str) -> str:
    asides = filter(None, [version and f"({version})", criterion and f"on {criterion}"])
    name = escape(metric) + "".join(f' <span class="muted">{escape(each)}</span>' for each in asides)
    why = reason and f' <dd class="remark muted" dir="auto">{escape(reason)}</dd>'
    return f'<dt>{name}</dt> <dd class="number">{"Unscored" if value is None else numbers.score(value)}</dd>{why}'
