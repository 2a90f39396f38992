"""Rounds in which the writer adds rules to a judge's instructions, from its disagreements with the raters."""

from collections.abc import Sequence

from calibration.improving import writing
from calibration.improving.bench import OutOfCalls
from calibration.improving.contest import FIRST_FEW, Candidate, Contest
from calibration.improving.examples import Example
from calibration.improving.merit import merit_of
from calibration.scorers.judge import MAX_INSTRUCTIONS

ROUNDS = 4
FAILED_ROUNDS = 2
LAST_ROUNDS = 2
PROMPTS_A_ROUND = 6
CHARACTERS_A_ROUND = 2000
CHARACTERS_ADDED = 6000
FEWEST_TO_DROP = 5  # Of each kind, before a candidate is given up half-way.
HOPELESS = 0.05  # In AUC, behind the one to beat.
UNSEEN = "Not yet written."  # Instructions that nothing is cached for, to count a new candidate's calls by.
NO_CASES = "The judge made no mistake in the half that the writer may see."


class Guidelines:
    def __init__(self, contest: Contest) -> None:
        self.contest, self._rival = contest, contest.best
        self._shown: set[str] = set()
        self._is_one_by_one = False

    def compete(self) -> None:
        contest, study = self.contest, self.contest.halves.study
        start = draft = contest.base
        failed: list[Candidate] = []
        for number in range(1, ROUNDS + 1):
            if len(failed) == FAILED_ROUNDS:
                break
            new = self._draft(name := f"Guidelines {number}", draft, study)
            if not new and number == 1:
                self._is_one_by_one = True
                new = self._draft(name, draft, study)
            if not new or any(new.instructions == each.instructions for each in failed):
                break
            if self._advances(new, draft):
                draft = new
            else:
                failed.append(new)
        if draft is start and not failed:
            has_cases = writing.disagreements(study, start.judged)
            contest.remarks.append("The writer gave no rule that could be used." if has_cases else NO_CASES)
        elif start.instructions and draft.merit and draft.merit.false_alarms:  # The start's own words may mislead.
            added = (failed[0] if draft is start else draft).instructions.removeprefix(start.instructions)
            self._advances(contest.with_instructions(added.strip(), "The new guidelines alone"), draft)

    def complete(self) -> None:
        """Once guidelines have proved themselves, the half that tested them has lessons too. The other tests those."""
        contest, (study, check) = self.contest, self.contest.halves
        for _ in range(0 if contest.best is self._rival else LAST_ROUNDS):
            if not (new := self._draft(contest.best.name, best := contest.best, check)):
                return
            contest.afford(new)
            contest.score(new, study)
            if contest.beats(best, new, study):
                return
            contest.score(new, check)
            if not contest.beats(new, best, contest.halves.both):
                return
            new.merit, new.remark = best.merit, "Completed from the other half, after its figures were taken."
            contest.enter(new, in_place_of=best)
            contest.best = new

    def _advances(self, new: Candidate, draft: Candidate) -> bool:
        """Whether it is the one to go on from. A tie is settled on the half that it was made from."""
        contest, (study, check) = self.contest, self.contest.halves
        contest.afford(new)
        contest.enter(new)
        for some in (check[:FIRST_FEW], check[: len(check) // 2]):
            contest.score(new, some)
            if new.failure or (len(some) > FIRST_FEW and self._is_hopeless(new, draft, some)):
                cause = "most got no score" if new.failure else "it was well behind"
                new.remark = f"Dropped after {len(new.judged):,} conversations: {cause}."
                return False
        contest.score(new, check)
        new.merit = contest.merit(new, check)
        if contest.beats(draft, new, check):
            return False
        contest.score(new, study)
        if not (contest.beats(new, draft, check) or contest.beats(new, draft, study)):
            return False
        if contest.clearly_beats(new, self._rival):
            contest.best = new
        return True

    def _is_hopeless(self, new: Candidate, rival: Candidate, examples: Sequence[Example]) -> bool:
        ours, theirs = (merit_of(each.on(examples), self.contest.recall) for each in (new, rival))
        if not (ours and theirs) or min(ours.violations, ours.clean) < FEWEST_TO_DROP:
            return False
        return theirs.beats(ours) and ours.auc < theirs.auc - HOPELESS

    def _draft(self, name: str, before: Candidate, examples: Sequence[Example]) -> Candidate | None:
        """With the rules that the writer draws from its disagreements, if there are any new ones."""
        contest, text = self.contest, before.instructions
        cases = writing.disagreements(examples, before.judged)
        cases.sort(key=lambda case: case.example.conversation.id in self._shown)
        most = min(len(text) + CHARACTERS_A_ROUND, len(contest.start.instructions) + CHARACTERS_ADDED, MAX_INSTRUCTIONS)
        lots = ((writing.FOR_GUIDELINES, lot) for lot in writing.lots_of(cases, PROMPTS_A_ROUND))
        for request, lot in writing.one_by_one(cases[:PROMPTS_A_ROUND]) if self._is_one_by_one else lots:
            try:
                contest.afford(contest.with_instructions(UNSEEN), more=1)
            except OutOfCalls:
                if text == before.instructions:
                    raise
                break
            self._shown.update(case.example.conversation.id for case in lot)
            wanted = "\n".join([text, *writing.new_rules(contest.write(request, before, lot), text)])
            text = wanted if len(wanted) <= most else wanted[: most + 1].rpartition("\n")[0]
            if text != wanted:
                break
        return None if text == before.instructions else contest.with_instructions(text.lstrip("\n"), name)
