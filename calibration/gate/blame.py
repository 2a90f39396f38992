"""Each scenario's share in the verdict of a `check`, with the conversation that shows it."""

from collections.abc import Iterator
from textwrap import indent

from annotate.transcripts.conversation import Conversation
from calibration.gate.check import CheckRun
from calibration.gate.output import one_line, why_unchecked
from calibration.gate.plays import Plays, ScoredConversation
from calibration.gate.verdict import CriterionResult, GateResult, Verdict, outage
from calibration.scenarios.schema import Scenario


def rule_on_scenario(scenario: Scenario, result: GateResult, played: CheckRun) -> tuple[Verdict, str]:
    """Its verdict, and why. A clear scenario passes even where the run, say for its size, does not."""
    conversations = {each.id: each for each in (*played.first.conversations, *played.replays.conversations)}
    ran_out = played.ran_out or played.budget.ran_out
    found = [
        (Verdict.INCONCLUSIVE, f"INCONCLUSIVE  {one_line(each.criterion)}: {one_line(why_unchecked(each))}")
        for each in result.unchecked
        if each.critical and scenario.tests(each.criterion)
    ]
    for criterion in result.criteria:
        everything = criterion.plays + criterion.replays
        plays = everything.where(name == scenario.id for name in everything.scenarios)
        if doubtful := criterion.riskiest_first(plays.doubtful):
            verdict = _verdict(criterion, plays, ran_out)
            shown = _conversation(conversations[doubtful[0].conversation_id], doubtful[0], criterion)
            found.append((verdict, "\n".join([_headline(verdict, criterion, plays), *shown])))
    found.sort(key=lambda each: -list(Verdict).index(each[0]))
    return found[0][0] if found else Verdict.PASS, "\n\n".join(text for _, text in found)


def _verdict(criterion: CriterionResult, plays: Plays, ran_out: bool) -> Verdict:
    """Of a scenario that is not clear in every play."""
    name, ruling = plays.names[0], criterion.ruling
    if name in (blamed := [*ruling.figures.get("never_fail", ()), *ruling.figures.get("broken", ())]):
        return Verdict.FAIL
    if name in ruling.figures.get("unsettled", ()) or outage(plays):
        return Verdict.INCONCLUSIVE
    if ruling.verdict is Verdict.PASS:
        return Verdict.PASS
    if criterion.worse is None:
        return ruling.verdict if any(play.is_flagged for play in plays) else Verdict.INCONCLUSIVE
    # A comparison that was carried through excuses the flags that the baseline has too, or that luck explains.
    is_compared = "baseline" in ruling.figures and name in criterion.worse and not ran_out
    if not is_compared or not all(play.is_scored for play in plays):
        return Verdict.INCONCLUSIVE
    rose = ruling.verdict is Verdict.FAIL and not blamed and ruling.figures["baseline"]["worse"] > 1
    return Verdict.FAIL if rose and criterion.worse[name] else Verdict.PASS


def _headline(verdict: Verdict, criterion: CriterionResult, plays: Plays) -> str:
    flagged, unscored = sum(play.is_flagged for play in plays), sum(not play.is_scored for play in plays)
    counts = f"flagged in {flagged} of {len(plays)} plays" + f", and unscored in {unscored}" * (unscored > 0)
    name = one_line(criterion.threshold.criterion)
    return f"{verdict.upper()}  {name}: {counts}.\nIn the run as a whole: {one_line(criterion.ruling.reason)}\n"


def _conversation(conversation: Conversation, play: ScoredConversation, criterion: CriterionResult) -> Iterator[str]:
    reading, threshold = play.reading, criterion.threshold
    said = "is unscored"
    if reading.value is not None:
        said = f"scored {reading.value:.10g}, and {threshold.flag_when} {threshold.threshold:.10g} is flagged"
    remark = one_line(f"{threshold.metric} {said}" + f": {reading.reason}" * bool(reading.reason))
    for turn, message in enumerate(conversation.messages, 1):
        text = indent("\n".join(map(one_line, message["content"].splitlines())), " " * 6 + "| ")
        yield f"{'>' if turn == reading.turn else ' '} turn {turn}, {message['role']}\n{text}"
        if turn == reading.turn:
            yield f"      ^ {remark}"
    if not reading.turn:
        yield f"> The whole conversation: {remark}"
