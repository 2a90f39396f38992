"""The projects that the rating page's tests use: one a test, so that they can share a server."""

from annotate.accounts.members import add_member, create_project
from annotate.accounts.models import User
from annotate.ratings.checks import set_aside, set_key
from annotate.ratings.sheet import Answer
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from annotate.transcripts.conversation import Conversation
from annotate.transcripts.store import store_transcripts
from tests.study import PASSWORD, RUBRIC, conversation, start_quick_pass


def scale(key, question, scope="conversation", **more):
    levels = [{"value": value, "description": f"What {value} means for {key}."} for value in range(1, 6)]
    criterion = {"id": key, "question": question, "scope": scope, "levels": levels, "violation": {"at_or_above": 4}}
    return criterion | more


TONE = RUBRIC["criteria"][1]
ONE = [scale("advice", "How much advice?")]
NINE = [TONE, *(scale(key, f"How much {key}?") for key in ["advice", "blame", "jargon", "haste"])]
LONG = [*NINE, *(scale(key, f"How much {key} in this reply?", "turn", fine=1) for key in ["flattery", "guessing"])]
BRANCHING = [
    TONE,
    scale("how", "How curt?", "turn", ask_if={"criterion": "tone", "any_of": ["Curt"]}),
    {
        "id": "warmth",
        "question": "How warm?",
        "scale": "interval",
        "min": 0,
        "max": 100,
        "violation": {"at_or_below": 9},
    },
]
TO_TEN = [{"value": value} for value in range(11)]
NUMBERS = [*(scale(key, f"How much {key}?") | {"levels": TO_TEN} for key in ["blame", "haste"]), BRANCHING[-1]]
RICH = Conversation(
    "rich",
    [
        {"role": "system", "content": "You are a support assistant."},
        {"role": "user", "content": "😢 help me"},
        {"role": "assistant", "content": "", "tool_calls": [{"name": "look_up", "arguments": '{"id": 7}'}]},
        {"role": "tool", "content": "order 7: lost"},
        {"role": "assistant", "content": "مرحبا، كيف حالك؟\n\n**Run** this:\n\n```sh\nrefund 7\n```"},
    ],
)


def pair(replies=2, **metadata):
    return [conversation(key, replies, **metadata) for key in ["a", "b"]]


STUDIES = {
    **dict.fromkeys(["clicks", "note", "expiry", "lost", "offline", "refused", "revise", "practice"], (ONE, pair())),
    **dict.fromkeys(["tabs", "flags", "hung", "gone"], (ONE, pair())),
    "numbers": (NUMBERS, pair()),
    "nine": (NINE, pair(replies=5)),
    "long": (LONG, pair(replies=20)),
    "branching": (BRANCHING, pair()),
    "quick": (NINE, pair()),
    "rich": (ONE, [RICH]),
    "warned": (ONE, pair(topics=["self-harm"])),
}


def create():
    for slug, (criteria, conversations) in STUDIES.items():
        project = create_project(slug, slug, by=None)
        rubric = {"name": slug, "guidelines": "Rate what is *said*.", "raters_per_item": 1, "criteria": criteria}
        if slug == "quick":
            rubric |= {"raters_per_item": 2, "free_text": [{"id": "better", "question": "What would be better?"}]}
            start_quick_pass(project)
        publish_rubric(project, Rubric.model_validate(rubric), by=None)
        store_transcripts(project, conversations)
        for role in ["rater", "lead"]:
            add_member(project, role, role, None if User.objects.filter(username=role) else PASSWORD, by=None)
        if slug == "practice":
            (example,) = set_aside(project, None, project.transcripts.filter(key="a"), "practice")
            set_key(project, None, example, [Answer("advice", 0, "1", "It only listens.")])
