import pytest

from annotate.accounts.members import create_project
from annotate.ratings.answering import Submission, submit
from annotate.ratings.queue import next_work
from annotate.ratings.readings import send_to_read
from annotate.ratings.sheet import Answer
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.themes import likeness


@pytest.fixture
def project(db, monkeypatch):
    """With no rubric, and no local model."""
    monkeypatch.setattr(likeness, "best_likeness", lambda: likeness.BY_WORDS)
    project = create_project("care", "Care", by=None)
    project.seed = "care"
    project.save()
    return project


def add(project, **replies):
    """Each has a question and this reply. Returns their primary keys, by id."""
    asked = {"role": "user", "content": "Can you help?"}
    talks = [Conversation(key, [asked, {"role": "assistant", "content": said}], {}) for key, said in replies.items()]
    return store_transcripts(project, talks)


def read_next(member, note="", quote=""):
    work = next_work(member).work
    submit(member, work.pk, Submission([Answer("first_look", 0, "problem" if note or quote else "fine", note, quote)]))
    return work.transcript


def read(member, **notes):
    """By conversation id. An empty note: it is fine."""
    ids = dict(member.project.transcripts.values_list("key", "pk"))
    send_to_read(member.project, None, [ids[key] for key in notes])
    for note in notes.values():
        read_next(member, note)
