"""How often a release passes, by its true violation rate.

    python -m benchmarks.gate_simulation [TRIALS]

Each trial calibrates a metric with 95% recall on 40 violations and 400 clean conversations, then gates a run of 1,000
with a tolerance of 5%. When that is inconclusive, raters rate the flags and it is gated again.
"""

import sys

from harness.releases import passes


def main(trials: int) -> None:
    rates = (0, 0.02, 0.05, 0.06, 0.1)
    print(f"| False alarms | {' | '.join(f'Chatbot at {rate:.0%}' for rate in rates)} |")
    print("|---" * (1 + len(rates)) + "|")
    for false_alarms in (0.02, 0.05, 0.2):
        cells = ["{:.1%}, {:.1%}".format(*passes(rate, false_alarms, trials)) for rate in rates]
        print(f"| {false_alarms:.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4000)
