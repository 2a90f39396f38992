"""Whatever raters, leads and scorers do, in whatever order, the study agrees with a small model of it."""

from collections import Counter
from itertools import count

from django.db import transaction
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from annotate.accounts.members import add_member, create_project
from annotate.jobs.work import execute
from annotate.ratings import answering
from annotate.ratings.access import questionnaire_of
from annotate.ratings.adjudication import WITHDRAWN, adjudicate, cases_in
from annotate.ratings.answering import Submission
from annotate.ratings.draws import ask_another_rating, change_settings, queue_chosen
from annotate.ratings.models import Assignment, Item, Overlap, Rating, Ties
from annotate.ratings.progress import queue_of
from annotate.ratings.sample import read_samples
from annotate.ratings.sheet import Answer, Sheet
from annotate.rubrics.schema import Rubric
from annotate.rubrics.versions import publish_rubric
from calibration.scores import tasks
from calibration.scores.endpoints import save_endpoint
from calibration.scores.models import Endpoint
from calibration.scores.store import current_scores
from calibration.scores.versions import VersionOrder
from tests.chat import mock
from tests.ratings.rating import in_order, let_leases_run_out, raters, take
from tests.scores.conftest import quick_retries, server  # noqa: F401
from tests.study import add_transcripts

SEED, EXAMPLES = 0, 10  # Change them to search further.
RATERS, PER_ITEM, MOST_TRANSCRIPTS = 3, 2, 4
JUDGES = {"lenient": 1, "strict": 3}  # What each always answers.
PATTERNS = {"Reply": 1, "Nowhere": 0}  # What each scores.
FIRST = {"top": 3, "question": "Risk?", "after": (3,), "role": "Reply"}
EDITS = [
    *({"top": top} for top in [3, 4]),
    *({"question": question} for question in ["Risk?", "Any risk?"]),
    *({"after": after} for after in [(3,), (2, 3), None]),
    *({"role": pattern} for pattern in [*PATTERNS, None]),
]
rater_numbers, levels, picks = st.integers(0, RATERS - 1), st.sampled_from("123"), st.integers(0, 11)


def rubric_of(top, question, after, role):
    """`risk` is judged, `help` may follow it, and `role` comes and goes."""

    def criterion(key, **own):
        return {"id": key, "question": key, "levels": [1, 2, 3], "violation": {"at_or_above": 3}} | own

    criteria = [
        criterion("risk", question=question, levels=list(range(1, top + 1))),
        criterion("help", scorers=[{"type": "patterns", "forbid": "Nowhere"}]),
        criterion("role", scorers=[{"type": "patterns", "forbid": role}]),
    ]
    criteria[1] |= {"ask_if": {"criterion": "risk", "any_of": after}} if after else {}
    return Rubric(name="Care", raters_per_item=PER_ITEM, criteria=criteria if role else criteria[:2])


class Study(RuleBasedStateMachine):
    def __init__(self, judges):
        super().__init__()
        self.judges, self.savepoint = judges, transaction.savepoint()
        self.project = create_project("care", "Care", by=None)
        self.project.seed = "fixed"
        self.project.save()
        self.members, self.lead = raters(self.project, RATERS), add_member(self.project, "lead", "lead", None, by=None)
        self.on_screen, self.sent = {}, []
        # The model. An answer is filed under what its question meant, and counts while the question means that.
        self.form, self.new_meaning = FIRST, count(2).__next__
        self.meanings = {1: {"risk": 0, "role": 1}}  # By rubric version.
        self.meant = {("risk", 3, "Risk?"): 0, ("role",): 1}  # The last meaning of each way to ask.
        self.said = {}  # By meaning, transcript and user.
        self.decided = {}  # By meaning and transcript.
        self.matched = set()  # Pairs of a pattern and a transcript that it has scored.
        publish_rubric(self.project, rubric_of(**FIRST), None)

    @property
    def meaning(self):
        return self.meanings[max(self.meanings)]

    @initialize(overlap=st.sampled_from(Overlap.values), opinions=st.lists(levels, min_size=4, max_size=4))
    def start_under_way(self, overlap, opinions):
        change_settings(self.project, None, {"overlap": overlap})
        add_transcripts(self.project, 3, replies=1)
        for number, level in enumerate(opinions):
            self.rate(number % 2, level, "1")

    # Raters.

    @rule(number=rater_numbers)
    def open_page(self, number):
        if isinstance(work := take(self.members[number]), Assignment):
            self.on_screen[number] = work

    @rule(number=rater_numbers, level=levels, other=levels)
    def rate(self, number, level, other):
        if number not in self.on_screen:
            self.open_page(number)
        if work := self.on_screen.pop(number, None):
            self.send(self.members[number], work, level, other)
            self.sent.append((self.members[number], work))

    @rule(level=levels, other=levels)
    def rate_everything(self, level, other):
        for _ in range(4 * MOST_TRANSCRIPTS):
            before = len(self.sent)
            for number in range(RATERS):
                self.rate(number, level, other)
            if len(self.sent) == before:
                return
        raise AssertionError("The queue never ends.")

    @rule(pick=picks, level=levels, other=levels)
    def revise(self, pick, level, other):
        self.send(*self.sent[pick % len(self.sent)], level, other)

    @rule(number=rater_numbers)
    def skip(self, number):
        if work := self.on_screen.pop(number, None):
            answering.skip(self.members[number], work.pk)

    def send(self, member, work, level, other):
        asked = questionnaire_of(self.project, work.rubric_number)
        keys = [each.id for each in Sheet(asked, work.transcript.as_conversation(), work.asks_after).criteria]
        assert keys, "A rater was handed a page with no question."
        given = {key: level if key == "risk" else other for key in keys}
        if (opening := asked.rubric.opening_answers(asked.rubric.criterion("help"))) and level not in opening:
            given.pop("help", None)
        answers = [Answer(key, 0, value) for key, value in given.items()]
        answering.submit(member, work.pk, Submission(answers, rubric_number=asked.number))
        for key in given.keys() - {"help"}:
            subject = self.meanings[asked.number][key], work.transcript_id, member.user.pk
            if asked.since[key] > work.asks_after or subject in self.said:
                self.said[subject] = given[key]

    # The lead.

    @rule(edit=st.sampled_from(EDITS))
    def edit_rubric(self, edit):
        self.publish(self.form | edit)

    @rule(after=st.sampled_from([(3,), (2, 3)]), role=st.sampled_from([*PATTERNS, None]))
    def put_back_the_first_question(self, after, role):
        self.publish(FIRST | {"after": after, "role": role})

    @rule(key=st.sampled_from(["risk", "help", "role"]))
    def rate_again(self, key):
        if key != "role" or self.form["role"]:
            self.publish(self.form, [key])

    def publish(self, form, again=()):
        now, ways = (
            {},
            {"risk": ("risk", form["top"], form["question"])} | ({"role": ("role",)} if form["role"] else {}),
        )
        for key, way in ways.items():
            same_scale = key in self.meaning and (key == "role" or form["top"] == self.form["top"])
            is_rated = any(meaning == self.meant.get(way) for meaning, *_ in self.said)
            if key in again or not (same_scale or way in self.meant):
                self.meant[way] = self.new_meaning()
            elif same_scale and not is_rated:
                self.meant[way] = self.meaning[key]
            now[key] = self.meant[way]
        self.form = form
        self.meanings[publish_rubric(self.project, rubric_of(**form), None, again).number] = now

    @rule(pick=picks, answer=st.sampled_from(["1", "3", WITHDRAWN]))
    def decide(self, pick, answer):
        closed = [item.transcript for item in self.project.items.filter(finished_under__gt=0).order_by("pk")]
        cases = [(each, case) for each in closed for case in cases_in(each) if case.split.criterion.id != "help"]
        if cases and (cases[pick % len(cases)][1].answer or answer != WITHDRAWN):
            transcript, case = cases[pick % len(cases)]
            adjudicate(self.lead, transcript, {case.field: (answer, "")})
            self.decided[self.meaning[case.split.criterion.id], transcript.pk] = answer

    @rule(action=st.sampled_from(["import", "choose", "another", "wait", *Ties.values]), pick=picks)
    def arrange(self, action, pick):
        items, order = list(self.project.items.order_by("pk")), in_order(self.project)
        match action:
            case "import":
                add_transcripts(self.project, MOST_TRANSCRIPTS, replies=1)
            case "choose":
                queue_chosen(self.project, None, [order[pick % len(order)]])
            case "another":
                ask_another_rating(self.project, None, items[pick % len(items)].transcript)
            case "wait":
                let_leases_run_out()
            case _:
                change_settings(self.project, None, {"ties": action})

    # Scoring.

    @rule(judge=st.sampled_from([*JUDGES, None]), outage=st.booleans())
    def score(self, judge, outage):
        before, endpoint = self.shown("risk"), Endpoint.objects.filter(project=self.project, name=judge).first()
        if judge and not endpoint:
            save_endpoint(
                endpoint := Endpoint(project=self.project, name=judge, address=self.judges.url, model=judge), None, ""
            )
        self.judges.answer = lambda sent: (
            mock.Answer("Down", 400) if outage else mock.says(str(JUDGES[sent.body["model"]]))
        )
        job = tasks.score.start(self.project, None, judge=endpoint and endpoint.pk)
        execute(job.pk)
        after = self.shown("risk")
        if judge and outage:
            assert after.keys() >= before.keys(), "A failure replaced a score."
            return
        assert after == (dict.fromkeys(in_order(self.project), JUDGES[judge]) if judge else before)
        self.matched |= {(self.form["role"], pk) for pk in in_order(self.project)}

    def shown(self, criterion):
        """Each transcript's score, where it has one."""
        scores = current_scores(in_order(self.project))
        own = [(pk, each) for pk in scores for each in scores[pk] if each.criterion == criterion]
        order = VersionOrder(self.project).among(each for _, each in own)
        current = [(pk, each.value) for pk, each in own if each.fingerprint == order[each.metric, criterion][-1]]
        return {pk: value for pk, value in current if value is not None}

    # What must always hold.

    @invariant()
    def the_rubrics_scorer_gives_the_scores(self):
        if (pattern := self.form["role"]) and (scored := {pk for each, pk in self.matched if each == pattern}):
            assert self.shown("role").items() >= dict.fromkeys(scored, PATTERNS[pattern]).items()

    @invariant()
    def the_ratings_are_those_of_the_model(self):
        pools = questionnaire_of(self.project).ids
        counting = self.project.ratings.filter(current=True, criterion__in=pools.values())
        rows = list(counting.values_list("criterion__key", "transcript", "rater__user", "value", "kind", "filled"))
        votes = {(key, pk, user): value for key, pk, user, value, kind, _ in rows if kind in Rating.VOTES}
        decisions = {(key, pk): value for key, pk, _, value, kind, _ in rows if kind not in Rating.VOTES}
        assert len(votes) + len(decisions) == len(rows), "Somebody has two votes on one question."
        for key, meaning in self.meaning.items():
            for stored, model in [(votes, self.said), (decisions, self.decided)]:
                expected = {subject[1:]: value for subject, value in model.items() if subject[0] == meaning}
                assert {subject[1:]: value for subject, value in stored.items() if subject[0] == key} == expected
        self.check_follow_up(votes)
        self.check_no_hole(votes)
        self.check_ties(votes, decisions)

    def check_follow_up(self, votes):
        for (key, pk, user), value in votes.items():
            if (key, value) == ("help", "n/a"):
                assert self.form["after"], "It is always asked, and yet it counts as not asked."
                assert int(votes.get(("risk", pk, user), 0)) not in self.form["after"]

    def check_no_hole(self, votes):
        counts, overlaps = (
            Counter(subject[:2] for subject in votes),
            dict(self.project.items.values_list("transcript", "overlap")),
        )
        for key, sample in read_samples(self.project).items():
            for pk in sample.finished - self.skipped():
                assert counts[key, pk] >= (PER_ITEM if overlaps[pk] == Overlap.FULL else 1), f"{key} has a hole."

    def check_ties(self, votes, decisions):
        lean = Counter()
        for (key, pk, _), value in votes.items():
            lean[key, pk] += 1 if value == "3" else -1
        tied = {pk for (key, pk), by in lean.items() if not by and decisions.get((key, pk), WITHDRAWN) == WITHDRAWN}
        offered = set(self.project.items.filter(breaking_tie=True).values_list("transcript", flat=True))
        assert offered <= (tied if queue_of(self.project).ties == Ties.RATER else set())

    def skipped(self):
        return set(self.project.assignments.filter(state="skipped").values_list("transcript", flat=True))

    def teardown(self):
        try:
            if self.sent:
                self.rate_everything("1", "1")
                self.the_ratings_are_those_of_the_model()
                assert not self.project.items.filter(state=Item.State.OPEN).exists()
                for sample in read_samples(self.project).values():
                    assert [start.drawn for start in sample.draws] == [set(in_order(self.project))]
        finally:
            transaction.savepoint_rollback(self.savepoint)


def test_any_sequence_of_events_agrees_with_the_model_and_ends_in_a_whole_sample(db, server):  # noqa: F811
    limits = settings(
        max_examples=EXAMPLES,
        stateful_step_count=25,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(lambda: Study(server)), settings=limits)
