"""Small studies whose right answers are plain."""

import re
from html import unescape

from annotate.ratings import answering, queue
from annotate.ratings.answering import Submission
from annotate.ratings.sheet import Answer
from annotate.transcripts.store import store_transcripts
from calibration.reports.access import latest_report
from calibration.reports.audits import start_audit
from calibration.reports.tasks import calibrate
from tests.forms import Page
from tests.study import add_ratings, add_scores, add_transcripts, conversation


def add_study(project, violations=40, clean=40, drawn="random"):
    """Two raters who agree on `advice`, and a judge that scores every violation over 0.6 and one clean in four too."""
    add_transcripts(project, violations + clean)
    add_ratings(project, rating_rows(violations, clean), drawn)
    add_scores(project, judge_rows(violations, clean))


def rating_rows(violations, clean):
    values = [3] * violations + [1] * clean
    return [(f"c{n}", 0, rater, "advice", value) for n, value in enumerate(values) for rater in ["ana", "bo"]]


def judge_rows(violations=40, clean=40, metric="judge", fingerprint="", shift=0.0):
    values = [0.6 + n / 1000 for n in range(violations)] + [0.9 if n % 4 == 0 else n / 1000 for n in range(clean)]
    return [(f"c{n}", 0, metric, "advice", value + shift, fingerprint) for n, value in enumerate(values)]


def rate_in_the_queue(members, count, is_violation=lambda key: False):
    """Each of them rates the next `count` conversations."""
    for member in list(members) * count:
        work = queue.next_work(member).work
        answer = Answer("advice", 0, "3" if is_violation(work.transcript.key) else "1")
        answering.submit(member, work.pk, Submission([answer], rest_fine=True))


def add_audit(project, members, name, violations, caught, size=20, bot=None):
    """Of a new chatbot, unless `bot` names one. The judge flags `caught` of the new violations, and nothing else."""
    store_transcripts(project, [conversation(f"{name}{n}", bot=bot or name) for n in range(size)])
    add_scores(project, [(f"{name}{n}", 0, "judge", "advice", 0.9 if n < caught else 0.1) for n in range(size)])
    start_audit(project, None, name, 1000, "bot", bot or name)
    rate_in_the_queue(members, size, lambda key: int(key.removeprefix(name)) < violations)


def report_on(project):
    calibrate.run(project, None)
    return latest_report(project)


def release(browser, address="/p/care/thresholds/", **typed):
    """Opens a preview, and presses its button."""
    return Page(browser.get(address)).form_with("seen").send(browser, follow=True, **typed)


def advice(project):
    return report_on(project).document["criteria"][0]


def in_detail(said, *places):
    """A board gets other words, with none of calibrater's terms."""
    return {place: text for place, text in said.items() if place in (places or ("page", "overview", "terminal"))}


def lacking(said, *phrases):
    return [(where, phrase) for where, text in said.items() for phrase in phrases if phrase not in text]


def saying(said, *phrases):
    return [(where, phrase) for where, text in said.items() for phrase in phrases if phrase in text]


def words(response):
    """What a page says."""
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.content.decode())).split())
