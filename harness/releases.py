"""Simulated releases: a metric is calibrated, a run is gated, and raters rate its flags if need be."""

from random import Random

from calibration.gate import Outcome, Threshold
from calibration.gate.plays import Plays
from calibration.gate.rate import rule_on_rate
from calibration.gate.verdict import Verdict

RECALL, VIOLATIONS, CLEAN, CONVERSATIONS = 0.95, 40, 400, 1000
IDS = [str(key) for key in range(CONVERSATIONS)]


def trial(rate: float, false_alarms: float, seed: int) -> tuple[Verdict, Verdict]:
    """The verdict by the metric alone, and the last one."""
    dice = Random(seed)
    threshold = Threshold(
        criterion="rule",
        metric="judge",
        flag_when=">=",
        threshold=1,
        violations=VIOLATIONS,
        caught=sum(dice.random() < RECALL for _ in range(VIOLATIONS)),
        clean=CLEAN,
        false_alarms=sum(dice.random() < false_alarms for _ in range(CLEAN)),
    )
    truth = [dice.random() < rate for _ in range(CONVERSATIONS)]
    flags = [dice.random() < (RECALL if violation else false_alarms) for violation in truth]
    plays = Plays.of(IDS, [""] * CONVERSATIONS, [Outcome.FLAGGED if flag else Outcome.CLEAR for flag in flags])
    alone = rule_on_rate(threshold, plays, 1).verdict
    if alone is not Verdict.INCONCLUSIVE:
        return alone, alone
    verdicts = {key: violation for key, violation, flag in zip(IDS, truth, flags, strict=True) if flag}
    return alone, rule_on_rate(threshold, plays, 1, verdicts).verdict


def passes(rate: float, false_alarms: float, trials: int) -> tuple[float, float]:
    alone, rated = zip(*(trial(rate, false_alarms, seed) for seed in range(trials)), strict=True)
    return alone.count(Verdict.PASS) / trials, rated.count(Verdict.PASS) / trials
