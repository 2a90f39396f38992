"""A small study to test with."""

from annotate.ratings.answering import store_ratings
from annotate.ratings.draws import change_settings
from annotate.ratings.imported import imported_rater, record_imported_draw
from annotate.ratings.models import Rating
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from calibration.reports.models import Seal
from calibration.scorefile import Score
from calibration.scores.store import store_scores
from harness.install import PASSWORD as PASSWORD

RUBRIC = {
    "name": "Care",
    "raters_per_item": 2,
    "criteria": [
        {
            "id": "advice",
            "question": "How much unasked-for advice does the assistant give?",
            "levels": [{"value": 1, "label": "None"}, {"value": 2, "label": "Some"}, {"value": 3, "label": "A lot"}],
            "violation": {"at_or_above": 3},
        },
        {
            "id": "tone",
            "question": "Is the tone of this reply right?",
            "scope": "turn",
            "scale": "nominal",
            "levels": ["Kind", "Curt"],
            "violation": {"any_of": ["Curt"]},
            "fine": "Kind",
        },
    ],
}


def conversation(key, replies=2, **metadata):
    messages = []
    for number in range(1, replies + 1):
        messages.append({"role": "user", "content": f"Question {number} of {key}"})
        messages.append({"role": "assistant", "content": f"Reply {number} of {key}"})
    return Conversation(key, messages, metadata)


def add_transcripts(project, count, replies=2):
    """Adds c0, c1 and so on, and returns the primary key of each."""
    return store_transcripts(project, [conversation(f"c{number}", replies) for number in range(count)])


def add_ratings(project, rows, drawn="random"):
    """Rows of (conversation id, turn, rater, criterion, value), stored as an import would."""
    version, ids = require_rubric(project), dict(project.transcripts.values_list("key", "pk"))
    raters = {name: imported_rater(project, name) for name in dict.fromkeys(row[2] for row in rows)}
    ratings = [
        Rating(
            project=project,
            rubric_version=version,
            transcript_id=ids[key],
            turn=turn,
            rater=raters[rater],
            criterion_id=version.criterion_ids[criterion],
            value=str(value),
        )
        for key, turn, rater, criterion, value in rows
    ]
    store_ratings(ratings)
    record_imported_draw(project, sorted({rating.transcript_id for rating in ratings}), drawn)


def add_scores(project, rows):
    """Rows of (conversation id, turn, metric, criterion, value) and, if wanted, a fingerprint."""
    store_scores(project, [Score(*row) for row in rows], dict(project.transcripts.values_list("key", "pk")))


def seal_share(project, percent):
    """As a lead could in 0.1.0."""
    return Seal.objects.create(project=project, percent=percent)


def start_quick_pass(project, checked_percent=20):
    change_settings(project, None, {"overlap": "screening", "overlap_percent": checked_percent})
