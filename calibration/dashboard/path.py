"""The way from a pile of logs to a watched chatbot: how far a project has come, and the one thing to do next."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from django.urls import reverse

from annotate.accounts.models import Membership
from annotate.jobs.models import Job
from annotate.kit.words import counted, hours, listed
from annotate.ratings.models import Example
from annotate.ratings.progress import RatingProgress, expected_raters, queue_of, tallies
from annotate.ratings.reach import is_automatic
from annotate.ratings.readings import first_look_of
from annotate.rubrics.versions import current_rubric
from calibration.alerts.models import Alert
from calibration.alerts.raising import open_alerts
from calibration.monitoring.summary import gaps, over_unwatched, summaries
from calibration.plans.stages import Stage, State, Timetable, plan_of
from calibration.reports.access import latest_report, releases_of, staleness
from calibration.reports.board import BoardPage
from calibration.reports.standing import as_it_stands
from calibration.reports.thresholds import drawn_by
from calibration.reports.wording.summary import STANDING, standing_of
from calibration.runs.access import runs_of, scenario_sets_of
from calibration.scorers.scoring import JUDGE
from calibration.scores.models import Endpoint, StoredScore
from calibration.scores.tasks import score


class Link(NamedTuple):
    label: str
    url: str
    stage: str = ""  # With one, it is a button that posts it.


class Step(NamedTuple):
    station: str
    title: str
    why: str
    links: Sequence[Link]  # The main one first.


class Station(NamedTuple):
    name: str
    url: str
    state: str
    is_done: bool


class Path:
    def __init__(self, member: Membership, progress: RatingProgress) -> None:
        self.member, self.project, self.progress = member, member.project, progress
        self.rubric, self.report = current_rubric(self.project), latest_report(self.project)
        self.criteria = as_it_stands(self.report)["criteria"] if self.report else []
        self.stale = staleness(self.report) if self.report else []
        self.statuses = [standing_of(each)["status"] for each in self.criteria]
        self.has_scores = StoredScore.objects.filter(metric__project=self.project, value__isnull=False).exists()
        self.weeks, self.alerts = summaries(self.project), open_alerts(self.project).count()
        self.gaps = gaps(self.project, self.weeks)
        self.timetable = Timetable(plan) if (plan := plan_of(self.project)) else None

    @cached_property
    def next_step(self) -> Step:
        return next(self._steps())

    @property
    def stations(self) -> list[Station]:
        """None is ticked while the next step lies in it."""
        total, rated = self.progress.transcripts, self.progress.finished
        questions, certified = len(self.rubric.criterion_ids) if self.rubric else 0, self.statuses.count("certified")
        is_calm = bool(self.weeks) and not (self.alerts or self._doubt)
        watched = "No open alert" if is_calm else "Needs a look" if self.weeks or self.alerts or self.gaps else ""
        lack = "Rate only" if "rate_only" in self.statuses else "None yet" * bool(self.report)
        share = f"For {certified} of {questions}" if certified else lack
        rows = [
            ("Conversations", "studies:transcripts", f"{total:,}" * bool(total), total),
            ("Questions", "rubrics:rubric", f"{questions:,}" * bool(questions), questions),
            ("Ratings", "ratings:queue", f"{rated:,} finished" * bool(rated), rated and not self._stage),
            ("Judge", "scores:metrics", "Has given scores" * self.has_scores, self.has_scores),
            ("Certificate", "reports:latest", share, certified and certified == questions),
            ("Watch", "monitoring:weeks", watched, is_calm),
        ]
        waits = self.next_step.station if self.next_step.station != "Watch" or not is_calm else ""
        return [
            Station(name, self._to("", to).url, state, bool(done) and name != waits) for name, to, state, done in rows
        ]

    def _steps(self) -> Iterator[Step]:
        """The most pressing first."""
        if self.alerts:
            why = "Somebody should look into what was found, and then acknowledge it."
            yield Step(
                "Watch",
                f"Look into {counted(self.alerts, 'open alert')}",
                why,
                [self._to("See the alerts", "alerts:list")],
            )
        if self.weeks and (self._doubt or not self._stage):
            yield from self._mend()
            yield self._watch()
        if not self.progress.transcripts:
            yield self._get_conversations()
        if self._stage and self.timetable and (panel := self.timetable.pace.panel) > self.timetable.plan.raters:
            why = f"The rubric gives each conversation {panel} raters, and your plan has {self.timetable.plan.raters}."
            links = [self._to("Edit the rubric", "rubrics:edit"), self._to("Change the plan", "plans:plan")]
            yield Step("Questions", "Ask for fewer raters", why, links)
        if self._stage and self._stage.state == State.READY:
            if self._stage.name in ("learning", "draw"):  # They are chosen by the scores so far.
                yield from self._wait_for_scores()
            yield from self._invite()
            yield self._start(self._stage)
        if not self.rubric:
            yield from self._find_questions()
        yield from self._collect_ratings()
        yield from self._wait_for_scores()
        if not self.has_scores:
            yield self._get_scores()
        yield from self._certify()
        yield self._watch()

    @property
    def _stage(self) -> Stage | None:
        return self.timetable.current if self.timetable else None

    def _to(self, label: str, name: str, **query: str) -> Link:
        return Link(label, reverse(name, args=[self.project.slug], query=query))

    def _post(self, label: str, name: str, stage: Stage) -> Link:
        return self._to(label, name)._replace(stage=stage.name)

    def _get_conversations(self) -> Step:
        upload = self._to("Upload logs", "studies:import", kind="transcripts")
        if not scenario_sets_of(self.project).exists():
            other = self._to(
                "No logs? Test with a starter pack", "runs:scenario_sets" if self.rubric else "studies:packs"
            )
            why = "Upload your chatbot’s logs as they are. You see a preview before anything is stored."
            return Step("Conversations", "Add conversations", why, [upload, other])
        if runs_of(self.project).exists():
            why = "Your run has given no conversation yet."
            return Step("Conversations", "Check on the run", why, [self._to("See the run", "runs:list"), upload])
        if self.project.simulated or Endpoint.objects.filter(project=self.project).exists():
            why = "Your scenarios are ready. A run plays them against your chatbot, and keeps the conversations."
            return Step("Conversations", "Run the scenarios", why, [self._to("Start a run", "runs:new"), upload])
        why = "Your scenarios are ready. To play them, an admin adds the address of your chatbot."
        return Step("Conversations", "Connect your chatbot", why, [self._add_address, upload])

    def _invite(self) -> Iterator[Step]:
        """Unless somebody rates already, or the lead plans to work alone."""
        is_alone = self.timetable and self.timetable.plan.raters == 1
        if not (is_alone or self.project.raters.exists() or expected_raters(self.project.pk).exists()):
            links = [self._to("Invite people", "accounts:people"), self._to("Rate some yourself", "ratings:rate")]
            why = "Send each of your experts a link. They never see each other’s answers."
            yield Step("Ratings" if self.rubric else "Questions", "Invite raters", why, links)

    def _start(self, stage: Stage) -> Step:
        assert self.timetable
        name, portion = stage.title.lower().removeprefix("the "), self.timetable.portions.get(stage.name)
        left = hours(self.timetable.minutes_left)
        links = [self._post(f"Start the {name}", "plans:start", stage)]
        if portion:
            cost = f"The {portion.conversations:,} conversations will take {hours(portion.minutes)} of the {left} left."
            links.append(self._post("Skip it", "plans:skip", stage))
        else:
            cost = f"It will fill the {left} left."
            links += [self._to("Improve the judge first", "judges:judges"), self._to("See what it buys", "plans:plan")]
        return Step("Ratings" if self.rubric else "Questions", f"Start the {name}", f"{stage.purpose} {cost}", links)

    def _find_questions(self) -> Iterator[Step]:
        look = first_look_of(self.project)
        own = [self._to("Choose a starter pack", "studies:packs"), self._to("Write your own questions", "rubrics:edit")]
        themes = self._to("See the notes and themes", "themes:first_look")
        if look.waiting or (self._stage and self._stage.state == State.GOING):
            yield from self._invite()
            why = f"They have read {look.read:,} of {look.size:,}." if look.size else "A varied sample is being chosen."
            yield Step(
                "Questions", "Let the raters read", why, [themes, self._to("Read some yourself", "ratings:rate")]
            )
        if look.read and not look.problems:
            why = f"Raters found no problem in {look.read:,}. Read more, or start from what you most fear."
            yield Step("Questions", "Decide what to ask", why, [self._to("Read more", "themes:first_look"), *own])
        if look.read:
            why = f"Raters found a problem in {look.problems:,} of {look.read:,}. Make a question of each theme."
            yield Step("Questions", "Turn the notes into questions", why, [themes, *own])
        why = "Your experts read a varied sample and note what is wrong. Their notes become the questions."
        start = [self._to("Take a first look", "themes:first_look"), self._to("Plan your hours first", "plans:plan")]
        yield Step("Questions", "Find out what goes wrong", why, start + own)

    def _collect_ratings(self) -> Iterator[Step]:
        stage, progress = self._stage, self.progress
        if queue_of(self.project).piloting:
            yield from self._invite()
            size = self.project.examples.filter(purpose=Example.Purpose.PILOT, in_use=True).count()
            done = sum(each.conversations >= size for each in tallies(self.project, Example.Purpose.PILOT))
            why = f"{counted(done, 'rater has', 'raters have')} finished it. Once all have, read where they differ, "
            why += "reword what was unclear, and end it."
            yield Step("Ratings", "Finish the pilot", why, [self._to("See the pilot", "ratings:pilot")])
        if stage and stage.state == State.NO_SCORES:
            yield from self._wait_for_scores()
            skip = self._post("Go on without a learning set", "plans:skip", stage)
            step = self._get_scores()
            yield step._replace(
                links=[*step.links, skip if stage.can_skip else self._to("Change the plan", "plans:plan")]
            )
        if not (stage or progress.finished or progress.short):
            if not progress.started and (is_automatic(self.project) or not progress.not_started):
                why = "Say how many hours your experts have. You see what those can show, and one button sets it up."
                links = [
                    self._to("Plan the study", "plans:plan"),
                    self._to("Invite people", "accounts:people"),
                ]
                yield Step("Ratings", "Plan the study", why, links)
        elif not stage:
            return
        yield from self._invite()
        links = [self._to("See the queue", "ratings:queue"), self._to("Rate some yourself", "ratings:rate")]
        links += [self._post("Go on without waiting", "plans:skip", stage)] if stage and stage.can_skip else []
        to_go = counted(progress.started + progress.not_started, "conversation")
        yield Step("Ratings", "Let the raters work", f"They have {to_go} to go.", links)

    def _get_scores(self) -> Step:
        why = "A judge is an automatic check. Once it has scored them all, it shows where violations are likely."
        start = self._to("Score them here", "scores:metrics")
        criteria = self.rubric.rubric.criteria if self.rubric else []
        scorers = {scorer.type for each in criteria for scorer in each.scorers}
        if scorers == {JUDGE.type} and not Endpoint.objects.filter(project=self.project).exists():
            why += " First, an admin adds the address of the language model that will judge."
            start = self._add_address
        links = [start, self._to("Upload scores", "studies:import", kind="scores")]
        return Step("Judge", "Have a judge score the conversations", why, links)

    @property
    def _add_address(self) -> Link:
        return self._to("Add its address", "scores:new_endpoint" if self.member.is_admin else "scores:endpoints")

    def _wait_for_scores(self) -> Iterator[Step]:
        if job := self.project.jobs.filter(kind=score.name, state__in=Job.UNFINISHED).first():
            why = "It is scoring the conversations now. You can leave, and come back later."
            yield Step("Judge", "Let the judge finish", why, [Link("See how far it is", job.get_absolute_url())])

    def _mend(self) -> Iterator[Step]:
        if "broken" in self.statuses:
            why = "Newer ratings show that it misses too many violations."
            yield Step("Certificate", "Mend the judge", why, [self._to("Open the report", "reports:latest")])

    def _certify(self) -> Iterator[Step]:
        yield from self._mend()
        if releases_of(self.project).exists():
            return
        report = self._to("Open the report", "reports:latest")
        if not self.report or self.stale:
            why = "Press Calibrate on the report, to see how often the chatbot fails and whether to trust the judge."
            yield Step("Certificate", "Update the results" if self.report else "Get the results", why, [report])
        release = [self._to("Review thresholds", "reports:releases")] * self.member.is_admin
        if set(STANDING).isdisjoint(self.statuses) and self.report and any(map(drawn_by, self.criteria)):
            if all(lapse for _, lapse in BoardPage(self.report).sign_offs):
                why = "You can now state how often the chatbot fails. Then sign the page for your board, and watch it."
                board = self._to("Sign the board’s page", "reports:board")
                yield Step("Certificate", "Read the results", why, [report, board, *self._watch().links])
            return
        if set(STANDING).isdisjoint(self.statuses):
            why = "No judge is certified yet. The report says what you can state now, and what is still needed."
            yield Step("Certificate", "Read the results", why, [report, *release * ("provisional" in self.statuses)])
        if release:
            yield Step(
                "Certificate",
                "Put the judge to work",
                "Release its thresholds, to check every new version of the chatbot.",
                release,
            )

    @cached_property
    def _doubt(self) -> str:
        """Why the latest week is not known to be fine."""
        over = [each.criterion for each in self.weeks if Alert.Kind.OVER_TOLERANCE in each.findings]
        if over := [*over, *over_unwatched(self.project, self.weeks)]:
            return f"Raters found more violations than are tolerated on {listed(over)}."
        if any(each.findings or each.is_high for each in self.weeks):
            return "Something in it is unusual."
        if any(each.week.missing or each.week.share is None for each in self.weeks):
            return "Some of its conversations have not been checked."
        return " ".join(self.gaps)

    def _watch(self) -> Step:
        if not self.weeks:
            why = "Have the judge check each week’s real conversations, and tell you when something changes."
            return Step("Watch", "Watch the chatbot in use", why, [self._to("Set up watching", "monitoring:setup")])
        weeks = [self._to("See the weeks", "monitoring:weeks")]
        if self._doubt:
            return Step("Watch", "Look into the latest week", self._doubt, weeks)
        return Step("Watch", "Keep watching", "The latest week has no open alert.", weeks)
