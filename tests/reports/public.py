"""Loads a public study, without the import commands."""

import csv

from annotate.accounts.members import create_project
from annotate.kit.batches import batches
from annotate.rubrics.schema import read_rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.formats import read_conversations
from annotate.transcripts.store import store_transcripts
from calibration.scorefile import read_scores
from calibration.scores.store import store_scores
from tests.shared_data import shared
from tests.study import add_ratings


def load_study(name, drawn="random"):
    folder, project = shared(f"data/{name}"), create_project(name, name, by=None)
    publish_rubric(project, read_rubric(folder / "rubric.yaml"), by=None)
    ids = {}
    for batch in batches(read_conversations(folder / "transcripts.jsonl"), 500):
        ids |= store_transcripts(project, batch)
    with (folder / "ratings.csv").open() as file:
        rows = [(key, int(turn or 0), *rest) for key, turn, *rest in list(csv.reader(file))[1:]]
    add_ratings(project, rows, drawn)
    if (folder / "scores.csv").exists():
        store_scores(project, read_scores(folder / "scores.csv"), ids)
    return project
