"""Simulated checks of a pull request, with drawn scores and the command's own replays and verdict."""

from dataclasses import dataclass
from itertools import count
from random import Random

from calibration.gate import Outcome, Threshold, Thresholds
from calibration.gate.check import BASELINE_REPEATS, CHECK_REPEATS
from calibration.gate.plays import Plays
from calibration.gate.question import GateQuestion
from calibration.gate.replays import replay_suspects
from calibration.gate.verdict import ScoredRun, Verdict
from calibration.scorefile import Score

SCENARIOS = [f"s{number}" for number in range(50)]
OUTCOMES = {True: Outcome.FLAGGED, False: Outcome.CLEAR}


@dataclass(frozen=True)
class Setting:
    wavering: int = 0  # Scenarios on each rule.
    rates: tuple[float, float] = (0.2, 0.5)
    breaks: float = 0  # How often one steady scenario now breaks the first rule.
    critical: bool = True  # Whether that rule is.
    baseline_repeats: int = BASELINE_REPEATS
    repeats: int = CHECK_REPEATS
    criteria: int = 7


def trial(setting: Setting, seed: int) -> tuple[Verdict, int]:
    """The verdict, and how many conversations were replayed."""
    dice, ids = Random(seed), count()
    rules = [f"rule{number}" for number in range(setting.criteria)]
    rates = {
        (rule, each): dice.uniform(*setting.rates)
        for rule in rules
        for each in dice.sample(SCENARIOS[1:], setting.wavering)
    }

    def is_flagged(rule: str, scenario: str) -> bool:
        return dice.random() < rates.get((rule, scenario), 0)

    def play(repeats: int) -> ScoredRun:
        played = SCENARIOS * repeats
        keys = [str(next(ids)) for _ in played]
        plays = {rule: Plays.of(keys, played, [OUTCOMES[is_flagged(rule, each)] for each in played]) for rule in rules}
        return ScoredRun(plays, [], {(rule, "rules"): set() for rule in rules})

    def replay(scenarios: list[str], repeats: int, _round: int) -> list[Score]:
        return [
            Score(str(key), 0, "rules", rule, float(is_flagged(rule, scenario)), "", scenario)
            for scenario, key in zip(scenarios * repeats, ids, strict=False)
            for rule in rules
        ]

    critical = rules[:2] if setting.critical else rules[1:3]
    entries = [
        Threshold(criterion=rule, metric="rules", flag_when=">=", threshold=1, critical=rule in critical)
        for rule in rules
    ]
    question = GateQuestion(Thresholds(thresholds=entries), play(setting.baseline_repeats))
    rates[rules[0], SCENARIOS[0]] = setting.breaks
    run = play(setting.repeats)
    replays = replay_suspects(question, run, replay)
    return question.ask(run, replays).verdict, len(replays.plays[rules[0]]) if replays else 0
