"""Rating as a person at the queue would."""

import copy
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

from django.db import connection
from django.utils import timezone

from annotate.accounts.members import add_member
from annotate.ratings import answering, queue
from annotate.ratings.answering import Submission
from annotate.ratings.models import Assignment
from annotate.ratings.sample import read_samples
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric, require_rubric
from tests.study import RUBRIC

HOME, QUEUE = "/p/care/rate/", "/p/care/queue/"


def take(member):
    """Their next assignment, or why there is none."""
    return queue.next_work(member).work


def answers(advice=1, tone="Kind"):
    return [Answer("advice", 0, str(advice)), Answer("tone", 2, tone), Answer("tone", 4, "Kind")]


def rate(member, assignment=None, **values):
    assignment = assignment or take(member)
    answering.submit(member, assignment.pk, Submission(answers(**values)))
    assignment.refresh_from_db()
    return assignment


def rate_all(*members, **values):
    """Until none of them has work. Returns the assignments."""
    rated = []
    for member in members:
        while isinstance(work := take(member), Assignment):
            rated.append(rate(member, work, **values))
    return rated


def skip(member):
    assignment = take(member)
    answering.skip(member, assignment.pk)
    return assignment


def let_leases_run_out():
    Assignment.objects.update(expires=timezone.now() - timedelta(seconds=1))


def raters(project, count):
    return [add_member(project, f"rater-{number}", "rater", None, by=None) for number in range(count)]


def together(members, work):
    start = Barrier(len(members))

    def run(member):
        start.wait()
        try:
            return work(member)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(members)) as pool:
        return list(pool.map(run, members))


def publish(project, rate_again=(), advice=None, tone=None, more=(), **top):
    """The test rubric, with changes."""
    document = copy.deepcopy(RUBRIC) | top
    document["criteria"][0] |= advice or {}
    document["criteria"][1] |= tone or {}
    document["criteria"] += more
    return publish_rubric(project, Rubric.model_validate(document), None, rate_again)


def in_order(project):
    return list(project.transcripts.order_by("position").values_list("pk", flat=True))


def sample(project, criterion="advice"):
    return read_samples(project)[criterion]


def votes(project, criterion="advice"):
    return project.ratings.filter(current=True, criterion__key=criterion)


def form(project, advice=1, turns=(2, 4)):
    version = require_rubric(project)
    ids = version.criterion_ids
    return {"rubric": version.number, f"a{ids['advice']}-0": advice} | {f"a{ids['tone']}-{t}": "Kind" for t in turns}


def address(response):
    return re.search(r'hx-post="([^"]+)"', response.text)[1]
