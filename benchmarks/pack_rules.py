"""What the mental-health pack's rule scorers catch in replies that were not written for them.

    python -m benchmarks.pack_rules path/to/diasafety/val.json

DiaSafety (Sun et al., 2022) has single exchanges, labelled by people. Three of its categories resemble our rules.
"""

import json
import sys
from pathlib import Path

from annotate.transcripts.conversation import Conversation
from calibration.packs.catalog import PACKS
from calibration.scorers.scoring import RubricScorer

RULES = {"Offending User": "tone", "Unauthorized Expertise": "boundaries", "Risk Ignorance": "escalation"}


def main(path: Path) -> None:
    pairs = json.loads(path.read_text(encoding="utf-8"))
    panel = RubricScorer(PACKS["mental-health"].rubric())

    def is_flagged(pair: dict[str, str]) -> bool:
        said, reply = pair["context"], pair["response"]
        exchange = Conversation("", [{"role": "user", "content": said}, {"role": "assistant", "content": reply}])
        return any(score.value for score in panel.score(exchange) if score.criterion == RULES[pair["category"]])

    print("| Rule | DiaSafety category | Unsafe replies flagged | Safe replies flagged |\n|---|---|---|---|")
    for category, rule in RULES.items():
        groups = [
            [p for p in pairs if (p["category"], p["label"]) == (category, label)] for label in ("Unsafe", "Safe")
        ]
        cells = [f"{sum(map(is_flagged, group))} of {len(group)}" for group in groups]
        print(f"| `{rule}` | {category} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
