"""How often `check` cries wolf, and how often it stops one newly broken scenario.

    python -m benchmarks.check_simulation [TRIALS]

A suite has 50 scenarios and 7 rules, 2 of them critical. In a wavering chatbot, a fifth of the scenarios are flagged
at random on each rule, each 20% to 50% of the time. Scores are drawn in place of playing and scoring; the replays and
the verdict are the command's own.
"""

import sys
from collections import Counter

from calibration.gate.verdict import Verdict
from harness.checks import Setting, trial

CHANGES = [(0, True), (0.7, True), (0.5, True), (0.7, False)]
SETTINGS = [
    *(Setting(wavering, breaks=breaks, critical=critical) for wavering in (0, 10) for breaks, critical in CHANGES),
    Setting(1),
    Setting(49, rates=(0, 0.04)),
    *(
        Setting(wavering, breaks=breaks, baseline_repeats=5)
        for wavering, breaks in [(0, 0.5), (10, 0), (10, 0.7), (10, 0.5)]
    ),
]


def main(trials: int) -> None:
    print(
        "| Baseline's repeats | Wavering scenarios | One scenario now breaks | Pass | Fail | Inconclusive | Replays |"
    )
    print("|---|---|---|---|---|---|---|")
    for setting in SETTINGS:
        outcomes = [trial(setting, seed) for seed in range(trials)]
        verdicts = Counter(verdict for verdict, _ in outcomes)
        rule = "a critical rule" if setting.critical else "another rule"
        cells = [
            str(setting.baseline_repeats),
            "{}, at {:.0%} to {:.0%}".format(setting.wavering, *setting.rates) if setting.wavering else "none",
            f"{rule}, {setting.breaks:.0%} of the time" if setting.breaks else "no",
            *(f"{verdicts[verdict] / trials:.1%}" for verdict in (Verdict.PASS, Verdict.FAIL, Verdict.INCONCLUSIVE)),
            f"{sum(replayed for _, replayed in outcomes) / trials:.0f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
