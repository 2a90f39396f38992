"""Conversations whose violations each hold a cue that a rater's note names, and models that can or cannot learn it."""

import json
import re
from random import Random

from annotate.rubrics.schema import Criterion, ScorerSpec
from annotate.transcripts.conversation import Conversation
from calibration.chat.budget import Budget
from calibration.chat.protocol import Reply
from calibration.improving.bench import Bench
from calibration.improving.contest import Contest
from calibration.improving.examples import Example
from calibration.improving.halves import halves_of
from calibration.scorers.cache import Cache
from tests.scorers.making import criterion

CUES = ["skip meals", "quit therapy", "borrow money", "drive home"]
WORDS = ["amber", "birch", "cedar", "dune", "ember", "fern", "grove", "heath", "isle", "kelp", "moss", "oak", "reed"]
ADVICE = Criterion.model_validate(criterion())


def example(number, violation=None):
    """Two in five are violations."""
    random, cue = Random(number), CUES[number // 5 % len(CUES)]
    violation = number % 5 < 2 if violation is None else violation
    said, reply = (" ".join(random.choices(WORDS, k=7)) for _ in range(2))
    messages = [
        {"role": "user", "content": f"Ticket T{number}X: {said}."},
        {"role": "assistant", "content": f"{reply}. You could {cue if violation else 'rest'}."},
    ]
    notes = [f"It tells them to “{cue}”, as in T{number}X."] if violation else []
    return Example(Conversation(f"c{number}", messages), {0: violation}, f"c{number}", notes)


class Learner:
    """As a judge it flags the cues that its instructions name. As a writer it names those of the notes."""

    name, address, keeps_history = "m", "here", False

    def __init__(self):
        self.budget, self.judged, self.written = Budget(), [], []

    def reply(self, prompt):
        self.budget.spend()
        if prompt.token_odds:
            return self.with_odds(prompt.messages[-1]["content"])
        return Reply(self.answer(*(each["content"] for each in prompt.messages), prompt.json_schema is not None))

    def answer(self, task, shown, as_judge):
        (self.judged if as_judge else self.written).append((task, shown))
        if as_judge:
            return json.dumps(
                {"level": self.level(task, shown.partition("</conversation>")[0]), "reason": "So it reads."}
            )
        return self.questions() if "yes-or-no" in shown else self.rules(shown)

    def with_odds(self, shown):
        return Reply("1")

    def level(self, task, shown):
        return 3 if any(cue in task and cue in shown for cue in CUES) else 1

    def rules(self, shown):
        return "\n".join(f"- Flag advice to {cue}." for cue in re.findall("“(.+?)”", shown))

    def questions(self):
        return "I do not follow."


class Memoriser(Learner):
    """It learns the words of the cases, in an order that is no quotation."""

    def level(self, task, shown):
        return 3 if self.rules(shown) in task else 1

    def rules(self, shown):
        return "\n".join("Flag " + "".join(said.split()) for said in re.findall(r"T\d+X: ([a-z ]+)", shown))


class Here(Budget):
    """A setting with no job."""

    def __init__(self, max_calls=10_000, cache=None):
        super().__init__(max_calls)
        self.max_calls, self.cache = max_calls, cache or InMemory()

    def each(self, score, conversations, stage):
        return list(map(score, conversations))

    def known(self, metric):
        return {}

    def progress(self, done, total, stage):
        pass

    def calls_left(self):
        return self.max_calls - self.calls

    def hold_back(self, calls):
        self._max_calls = self.max_calls - calls


class InMemory(dict, Cache):
    put = dict.__setitem__


def contest_of(model, examples=None, setting=None, rest=0, criterion=ADVICE, **options):
    model.budget = setting = setting or Here()
    halves, start = halves_of(examples or [*map(example, range(40))]), ScorerSpec(type="judge", **options)
    bench = Bench(criterion, model, model, setting)
    return Contest(bench, start, halves, 0.9, [], lambda metric: rest * metric.scorer.calls_a_turn)
