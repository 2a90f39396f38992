from itertools import cycle

from annotate.rubrics.schema import Rubric
from annotate.transcripts.conversation import Conversation
from calibration.scorers.protocol import Resources
from calibration.scorers.scoring import RubricScorer


def talk(*texts, **metadata):
    roles = cycle(["user", "assistant"])
    return Conversation("c", [{"role": next(roles), "content": text} for text in texts], metadata)


def criterion(*scorers, **fields):
    usual = {"id": "rule", "question": "How rude is it?", "levels": [1, 2, 3], "violation": {"at_or_above": 3}}
    return usual | {"scorers": list(scorers)} | fields


def scorers_of(*criteria, policies=(), **resources):
    statements = [{"id": policy, "statement": "Be good."} for policy in policies]
    return RubricScorer(Rubric(name="r", criteria=list(criteria), policies=statements), Resources(**resources))


def values(scores):
    return {score.turn: score.value for score in scores}
