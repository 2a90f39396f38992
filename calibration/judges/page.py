"""All that the page of one version shows. Of conversations, that is only those set aside for learning."""

from collections import Counter
from functools import cached_property
from statistics import mode
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Count, F, Q, QuerySet

from annotate.accounts.models import User
from annotate.jobs.models import Job
from annotate.ratings.answering import record_opened
from annotate.ratings.models import Assignment, Item, Rating
from annotate.refusals import Refusal
from annotate.rubrics.versions import require_rubric
from annotate.transcripts.models import Transcript
from calibration.improving.cost import Cost
from calibration.improving.merit import Merit, merit_of
from calibration.judges.changes import Result, diff, results_of
from calibration.judges.editing import EDITED, editable
from calibration.judges.entries import entry_in_words, examples_in, judge_of, recipe_of
from calibration.judges.improving import calls_to_improve
from calibration.judges.models import JudgeVersion
from calibration.judges.said import said_of
from calibration.judges.trying import Try, endpoint_for
from calibration.judges.versions import criterion_of, is_current_wording, versions_of
from calibration.reports.learning_set import Example, LearningSet
from calibration.reports.outlook import outlook
from calibration.reports.sealing import learning_transcripts
from calibration.scorers.scoring import JUDGES
from calibration.scores.judges import judge_in_use, known_judge
from calibration.scores.models import Endpoint, Judge
from calibration.scores.tasks import chosen_transcripts

A_PAGE = 10
LISTS = {
    "disagrees": "Disagreements",
    "is_fixed": "Fixed",
    "is_broken": "Broken",
    "asked_again": "Sent back",
    "is_unscored": "Unscored",
}


class VersionPage:
    def __init__(self, version: JudgeVersion, asked: dict[str, Any], reader: User) -> None:
        """`asked` may choose the `model`, the list to `show` and its `page`."""
        self.version, self.project, self._asked, self._reader = version, version.project, asked, reader
        self.criterion = criterion_of(self.project, version.criterion)
        self._stored = require_rubric(self.project)
        self.versions = list(versions_of(self.project, version.criterion).select_related("project").reverse())
        self.is_current_wording = is_current_wording(version, self.criterion)
        self._rated = chosen_transcripts(self.project, only_rated=True)
        self.calls_a_judge = version.spec.type in JUDGES
        self.recall = self._stored.rubric.settings_for(self.criterion).recall

    # The version.

    @cached_property
    def in_use(self) -> JudgeVersion | None:
        spec = judge_of(self._stored.rubric, self.criterion)
        recipe = recipe_of(self.criterion, spec) if spec else None
        return next((each for each in self.versions if each.recipe == recipe), None)

    @cached_property
    def problem(self) -> str:
        return Try(self.version, self.criterion, "").problem

    @property
    def diff(self) -> list[tuple[str, str]]:
        return diff(self.version.parent, self.version) if self.version.parent else []

    @property
    def other_settings(self) -> str:
        """Those that the form has no field for."""
        spec = self.version.spec
        others = {name: it for name, it in spec.model_dump().items() if name not in EDITED}
        return entry_in_words(spec.model_validate(others))

    @property
    def has_examples(self) -> bool:
        return bool(examples_in(editable(self.version)))

    # The model behind it.

    @cached_property
    def models(self) -> list[str]:
        """Those with which it has judged, the last to be tried first."""
        if not self.calls_a_judge or not self.is_current_wording or self.problem:
            return []
        tried = list(dict.fromkeys(self.version.tried.order_by("-pk").values_list("judge", flat=True)))
        others = {str(each) for each in Judge.objects.filter(project=self.project)} - set(tried)
        return tried + [each for each in sorted(others) if Try(self.version, self.criterion, each).stored.exists()]

    @cached_property
    def usual_model(self) -> str:
        return judge_in_use(self.project, self._stored.rubric)

    @cached_property
    def model(self) -> str:
        asked = self._asked.get("model", "")
        if asked in self.models or endpoint_for(self.project, asked):
            return asked
        return self.models[0] if self.models else self.usual_model

    @cached_property
    def _try(self) -> Try:
        return Try(self.version, self.criterion, self.model)

    @cached_property
    def endpoint(self) -> Endpoint | None:
        """The model's, or else any."""
        return endpoint_for(self.project, self.model) or Endpoint.objects.filter(project=self.project).first()

    @cached_property
    def next_model(self) -> str:
        """The one that a try or a scoring would call."""
        return str(known_judge(self.endpoint) or "") if self.endpoint and self.calls_a_judge else ""

    # What it can learn from, and what that costs.

    @cached_property
    def found(self) -> LearningSet:
        return LearningSet(self.project, self.criterion.id)

    @cached_property
    def to_try_on(self) -> QuerySet[Transcript]:
        return self.project.transcripts.filter(pk__in=self.found.pks[self.found.topped_up()].tolist())

    @cached_property
    def outlook(self) -> dict[str, Any]:
        """Of this version or, once it has been scored, of the next edit."""
        is_scored = self.left_to_score < self.rated
        found = outlook(self.found, self.version.recipe if self.is_current_wording else None, by_hand=is_scored)
        sentence = found.about("A version that you write now" if is_scored else "This version")
        return {"can_certify": found.can_certify, "sentence": sentence, "learning": found.learning}

    @cached_property
    def cost_of_new_words(self) -> Cost:
        asked = JudgeVersion(entry=editable(self.version).model_dump(exclude_unset=True))
        return Try(asked, self.criterion, "").cost(self.to_try_on, {})

    @cached_property
    def cost_of_a_try(self) -> Cost:
        return self._cost(self.to_try_on)

    @cached_property
    def rated(self) -> int:
        return self._rated.count()

    @cached_property
    def cost_of_using(self) -> Cost:
        return self._cost(self._rated)

    @cached_property
    def left_to_score(self) -> int:
        """The rated conversations that it has not scored in full."""
        if self.problem or not self.is_current_wording:
            return self.rated
        stored = self._try.stored
        gaps = stored.filter(value=None).values("transcript")
        return self.rated - self._rated.filter(pk__in=stored.values("transcript")).exclude(pk__in=gaps).count()

    @property
    def can_score(self) -> bool:
        return bool(self.rated and (self.endpoint or not self.calls_a_judge))

    @cached_property
    def improving(self) -> dict[str, Any]:
        if self.endpoint is None:
            return {}
        try:
            least, most = calls_to_improve(self.project, self.criterion.id, self.endpoint)
        except Refusal as refusal:
            return {"obstacle": str(refusal)}
        return {"least": least, "most": most}

    def _cost(self, transcripts: QuerySet[Transcript]) -> Cost:
        tried = Try(self.version, self.criterion, self.next_model)
        return tried.cost(transcripts, tried.scores(transcripts) if self.is_current_wording else {})

    # Its results.

    @cached_property
    def examples(self) -> list[Example]:
        return list(self.found.examples())

    @cached_property
    def results(self) -> list[Result]:
        if self.problem or not self.is_current_wording:
            return []
        learning = learning_transcripts(self.project, self.criterion.id)
        return results_of(self._try, self._parent, self.examples, learning)

    @property
    def _parent(self) -> Try | None:
        parent = self.version.parent
        if parent is None or not is_current_wording(parent, self.criterion):
            return None
        tried = Try(parent, self.criterion, self.model)
        return None if tried.problem else tried

    @cached_property
    def tally(self) -> Counter[str]:
        counts = Counter[str]()
        for each in self.results:
            kind = "violations" if each.example.violation else "clean"
            counts.update([kind, *[f"{kind}_agreed"] * each.judged.agrees, *["compared"] * each.is_compared])
            counts.update(name for name in LISTS if self._is_in(name, each))
        return counts

    @property
    def usual_gap(self) -> str:
        """The commonest cause of what is unscored."""
        return mode([each.judged.gap for each in self.results if each.judged.gap] or [""])

    @cached_property
    def merit(self) -> Merit | None:
        return merit_of([each.judged for each in self.results], self.recall)

    @cached_property
    def merit_before(self) -> Merit | None:
        """Only where both have judged the same conversations."""
        before = [each.before for each in self.results if each.before]
        return merit_of(before, self.recall) if len(before) == len(self.results) else None

    @cached_property
    def show(self) -> str:
        fallback = "is_unscored" if self.tally["is_unscored"] and not self.tally["disagrees"] else "disagrees"
        return asked if (asked := self._asked.get("show")) in LISTS else fallback

    @property
    def lists(self) -> list[tuple[str, str, int]]:
        kept = ("disagrees", self.show)
        return [(name, title, self.tally[name]) for name, title in LISTS.items() if self.tally[name] or name in kept]

    @cached_property
    def listed(self) -> Page:
        """Misses first, and of each kind those where the judge was surest."""
        chosen = [each for each in self.results if self._is_in(self.show, each)]
        chosen.sort(key=lambda it: (False, it.judged.risk) if it.example.violation else (True, -it.judged.risk))
        return Paginator(chosen, A_PAGE).get_page(self._asked.get("page"))

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        record_opened(self._reader, [each.example.transcript.pk for each in self.listed])
        return [self._row(each) for each in self.listed]

    def _row(self, result: Result) -> dict[str, Any]:
        transcript, pool = result.example.transcript, self._stored.criterion_ids[self.criterion.id]
        said = said_of(transcript, self.criterion, pool, result.scores, result.judged.turn, self._try.metric.scorer)
        return {
            "result": result,
            "transcript": transcript,
            "said": said,
            "messages": list(enumerate(result.example.conversation.messages, 1)),
            "turns": {each.turn for each in said},
            "is_waiting": self._sent_back.get(transcript.pk, 0) > 0,
            "is_split": len({each.is_violation for each in result.example.answers}) > 1,
        }

    def _is_in(self, name: str, result: Result) -> bool:
        return result.example.transcript.pk in self._sent_back if name == "asked_again" else getattr(result, name)

    @cached_property
    def _sent_back(self) -> dict[int, int]:
        """Each with the ratings that it still waits for."""
        items = self.project.items.filter(rank=Item.SOONEST, wanted__gt=F("needed"))
        done = Q(transcript__assignments__state=Assignment.State.DONE, transcript__assignments__kind__in=Rating.VOTES)
        left = F("wanted") - Count("transcript__assignments__rater", distinct=True, filter=done)
        return dict(items.annotate(left=left).values_list("transcript", "left"))

    # Its jobs.

    @cached_property
    def jobs(self) -> dict[str, Job]:
        """The last of each kind."""
        own = self.project.jobs.filter(arguments__criterion=self.criterion.id).order_by("pk")
        found = {
            "tried": own.filter(kind="judge.try", arguments__version=self.version.pk).last(),
            "scoring": own.filter(kind="score").last(),
            "improving": own.filter(kind="improve").last(),
        }
        return {name: job for name, job in found.items() if job}

    @property
    def candidates(self) -> list[dict[str, Any]]:
        numbered = {each.number: each for each in self.versions}
        listed = self.jobs["improving"].outcome.get("candidates", []) if "improving" in self.jobs else []
        return [each | {"version": numbered.get(each["version"])} for each in listed]
