"""The locks that keep the number of raters on a conversation exact. Each lasts until its transaction ends.

They are taken in this order, after `lock_project` and then a job's row, if those are taken at all:

1. The queue. A lead's action has it alone (`items.lock`), and needs none of the rest. Raters share it
   (`queue.at_queue`), so its settings, rubric and draws stand still for them.
2. The rater's own row, so that their tabs take turns. It covers their counts and their own assignments.
3. The item of the conversation that they are answering. It covers that conversation's votes and who has a place on it.
4. The item that they are handed, if nobody has it. That is never waited for: they get another.
5. The draws, if no started conversation has a place for them. It covers places, new items and the queue's counts.

Nobody waits for an item while holding one, and whoever has the draws waits for nothing, so there is no deadlock.

A rater's visit that needs more, such as ending another's lease, raises `NeedsToBeAlone`. All that it did is rolled
back, which frees its locks, and it starts again with the queue alone. So a shared lock is never upgraded, provided that
a transaction makes one visit and does nothing else at the queue.

The queue and the draws are advisory locks, which serve waiters in order. With a row's shared lock, a stream of raters
would keep a lead out for ever. SQLite has one writer, so there every visit is alone.
"""

from contextlib import AbstractContextManager, nullcontext
from threading import Lock

from django.db import connection

from annotate.kit.database import fetch

_QUEUE, _DRAWS = 1, 2
_line = Lock()


class NeedsToBeAlone(Exception):
    """What a visit must do next is not safe beside other raters."""


def can_be_shared() -> bool:
    return connection.vendor == "postgresql"


def share_queue(project_id: int) -> None:
    fetch("SELECT pg_advisory_xact_lock_shared(%s, %s)", _QUEUE, project_id)


def lock_queue(project_id: int) -> None:
    if can_be_shared():
        fetch("SELECT pg_advisory_xact_lock(%s, %s)", _QUEUE, project_id)


def lock_draws(project_id: int) -> bool:
    """Returns whether somebody else had them."""
    ((was_free,),) = fetch("SELECT pg_try_advisory_xact_lock(%s, %s)", _DRAWS, project_id)
    if not was_free:
        fetch("SELECT pg_advisory_xact_lock(%s, %s)", _DRAWS, project_id)
    return not was_free


def in_turn() -> AbstractContextManager[object]:
    """SQLite's waiters sleep and retry, so an unlucky one waits for seconds. Threads line up here instead."""
    # Inside a transaction this thread has the database already, and must not wait for one that is waiting for it.
    return nullcontext() if can_be_shared() or connection.in_atomic_block else _line
