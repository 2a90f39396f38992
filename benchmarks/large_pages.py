"""Every page of a project with long transcripts, many criteria or many raters, beside the same page of a usual one.

    python -m benchmarks.large_pages [CONVERSATIONS]

Each project has CONVERSATIONS rated ones (200), scores and a report. Pages are found by their links, and timed in this
process, from the request to the last byte. The table has the rating page, and whatever takes over twice as long.
The messages are plain text. Each one that uses Markdown takes the parser some tenths of a millisecond more.
"""

import gc
import html
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import django

from benchmarks.workload import conversations
from harness.studies import print_table

TARGET, ROUNDS, UNRATED, OVERLAP = 4, 7, 30, 3
NOT_A_PAGE = re.compile(r"download|/export/\w+/$|\.json$|/rate/$|/rate/back/$")
LEVELS = [{"value": value, "label": f"Level {value}", "description": f"What {value} means."} for value in range(1, 6)]


@dataclass(frozen=True)
class Shape:
    """Of the rated conversations, every tenth has all the turns and all the raters. The rest are as usual."""

    slug: str
    title: str
    turns: int = 10
    criteria: int = 5  # One in five is asked of each reply.
    raters: int = OVERLAP


USUAL = Shape("usual", "Usual")
LARGE = [
    Shape("long", "500 turns", turns=500),
    Shape("wide", "60 criteria", criteria=60),
    Shape("crowded", "200 raters", raters=200),
]


def build(shape: Shape, count: int) -> None:
    from annotate.accounts.members import add_member, create_project
    from annotate.ratings.answering import store_ratings
    from annotate.ratings.imported import record_imported_draw
    from annotate.ratings.models import Rating
    from annotate.ratings.queue import rater_of
    from annotate.rubrics.schema import Rubric
    from annotate.rubrics.versions import publish_rubric
    from annotate.transcripts.conversation import Conversation
    from annotate.transcripts.store import store_transcripts
    from calibration.reports.tasks import calibrate
    from calibration.scorefile import Score
    from calibration.scores.store import store_scores

    project, dice = create_project(shape.slug, shape.title, by=None), Random(1)
    criteria = [
        {"id": f"q{number}", "question": f"Question {number}?", "levels": LEVELS, "violation": {"at_or_above": 4}}
        | ({} if number % 5 else {"scope": "turn", "fine": 1})
        for number in range(shape.criteria)
    ]
    version = publish_rubric(project, Rubric.model_validate({"name": shape.title, "criteria": criteria}), by=None)
    add_member(project, "admin", "admin", None, None)
    raters = [rater_of(add_member(project, f"rater{n}", "rater", None, None)) for n in range(max(5, shape.raters))]
    rated, source = [], conversations(10**6)
    for number in range(count + UNRATED):
        is_large = number % 10 == 0 or number >= count
        parts = list(islice(source, shape.turns // 10 if is_large else 1))
        conversation = Conversation(f"c{number}", [m for each in parts for m in each["messages"]], parts[0]["metadata"])
        ids = store_transcripts(project, [conversation])
        if number >= count:
            continue
        rated.append(pk := ids[conversation.id])
        ratings, scores, panel = [], [], dice.sample(raters, shape.raters if is_large else OVERLAP)
        for criterion in version.rubric.criteria:
            about = {"project": project, "rubric_version": version, "criterion_id": version.criterion_ids[criterion.id]}
            for turn in conversation.assistant_turns if criterion.scope == "turn" else [0]:
                # The first splits its raters on its first question, so that there is something to adjudicate.
                harm = dice.gauss(1.8, 1.2) if number or scores else 3.5
                scores.append(Score(conversation.id, turn, "judge", criterion.id, dice.gauss(harm, 0.5)))
                for place, rater in enumerate(panel):
                    seen = dice.gauss(harm, 0.4) if harm != 3.5 else 3 + place % 2
                    value = str(min(5, max(1, round(seen))))
                    ratings.append(Rating(**about, transcript_id=pk, rater=rater, turn=turn, value=value))
        store_ratings(ratings)
        store_scores(project, scores, ids)
    record_imported_draw(project, rated, "random")
    calibrate.run(project, None)


class Visitor:
    def __init__(self, shape: Shape, name: str) -> None:
        from django.test import Client

        from annotate.accounts.models import User

        self.shape, self.home, self.client = shape, f"/p/{shape.slug}/", Client(SERVER_NAME="localhost")
        self.client.force_login(User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend")

    def ask(self, address: str, fields: dict[str, Any] | None = None, status: int = 200) -> tuple[float, str]:
        """Milliseconds, and the answer."""
        from django.utils.http import urlencode

        form, start = urlencode(fields or {}), time.perf_counter()
        if fields:
            kind = "application/x-www-form-urlencoded"
            response = self.client.post(address, form, content_type=kind, headers={"HX-Request": "true"})
        else:
            response = self.client.get(address, follow=True)
        text = b"".join(response).decode()
        assert response.status_code == status, f"{address}: {response.status_code}"
        return (time.perf_counter() - start) * 1000, text

    def crawl(self) -> dict[str, str]:
        """One address of each kind. A conversation's pages are those of the first, which is a large one."""
        from annotate.transcripts.models import Transcript

        first = Transcript.objects.get(project__slug=self.shape.slug, key="c0").pk
        waiting = [f"{self.home}{path}" for path in ["", f"transcripts/{first}/", f"adjudicate/{first}/"]]
        found: dict[str, str] = {}
        for address in waiting:
            kind = re.sub(r"\d+", "N", urlsplit(address).path.removeprefix(self.home[:-1]))
            if kind not in found and address.startswith(self.home) and not NOT_A_PAGE.search(kind):
                found[kind], page = address, self.ask(address)[1]
                if kind in ("/transcripts/N/", "/adjudicate/N/"):
                    assert page.count('id="turn-') == self.shape.turns, address
                waiting += map(html.unescape, re.findall(r'(?:href|hx-get)="([^"#]+)', page))
        return found

    def rate(self) -> Iterator[tuple[str, float]]:
        from annotate.ratings.models import Rating

        taken, page = self.ask(f"{self.home}rate/")
        yield "/rate/", taken
        [address], names = re.findall(r'hx-post="([^"]+)"', page), set(re.findall(r'name="(a\d+-\d+)"', page))
        assert page.count('id="turn-') == self.shape.turns
        assert len(names) == self.shape.criteria // 5 * (4 + self.shape.turns // 2)
        fields, before = dict.fromkeys(names, 2) | {"rubric": 1}, Rating.objects.count()
        yield "/rate/N/draft/ (POST)", self.ask(f"{address}draft/", fields, 204)[0]
        yield "/rate/N/ (save, and show the next)", self.ask(address, fields)[0]
        assert Rating.objects.count() == before + len(names)
        yield "/rate/N/ (to revise)", self.ask(address)[0]
        for path in ["rate/history/", "rate/topics/"]:
            yield f"/{path}", self.ask(self.home + path)[0]


def measure() -> dict[str, dict[Shape, float]]:
    times: dict[str, dict[Shape, list[float]]] = {}
    leads = {shape: Visitor(shape, "admin") for shape in [USUAL, *LARGE]}
    raters = {shape: Visitor(shape, "rater0") for shape in leads}
    pages = {shape: lead.crawl() for shape, lead in leads.items()}
    for _ in range(ROUNDS):  # Taking turns, so that a slow spell of the machine falls on all.
        for shape, rater in raters.items():
            for kind, taken in rater.rate():
                times.setdefault(kind, {}).setdefault(shape, []).append(taken)
        for kind in pages[USUAL]:
            for shape, lead in leads.items():
                if address := pages[shape].get(kind):
                    times.setdefault(kind, {}).setdefault(shape, []).append(lead.ask(address)[0])
    return {kind: {shape: median(each) for shape, each in by_shape.items()} for kind, by_shape in times.items()}


def main(count: int) -> None:
    from annotate.operations.upgrade import bring_up_to_date

    bring_up_to_date()
    for shape in [USUAL, *LARGE]:
        build(shape, count)
    gc.freeze()  # As a server does. Or a walk over all of Django falls on the same page in each round.
    times = measure()
    ratios = {kind: {shape: each / ms[USUAL] for shape, each in ms.items()} for kind, ms in times.items()}
    print_table(
        ["Page", "Usual, ms", *(f"{shape.title}, times as long" for shape in LARGE)],
        (
            [kind, f"{times[kind][USUAL]:.0f}", *(f"{ratio[each]:.1f}" if each in ratio else "" for each in LARGE)]
            for kind, ratio in ratios.items()
            if max(ratio.values()) > 2 or kind == "/rate/"
        ),
    )
    missed = [kind for kind, ratio in ratios.items() if max(ratio.values()) > TARGET]
    print(f"{len(ratios) - len(missed)} of {len(ratios)} pages are within {TARGET} times in all three projects.")
    if missed:
        sys.exit(f"Short of the target: {', '.join(missed)}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ.pop("DATABASE_URL", None)
        os.environ |= {"CALIBRATER_HOME": folder, "DJANGO_SETTINGS_MODULE": "annotate.config.settings"}
        django.setup()
        main(int(sys.argv[1]) if sys.argv[1:] else 200)
