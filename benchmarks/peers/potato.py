"""Potato, with its own files for storage, under gunicorn with one process and eight threads, as `potato deploy` has it.

It has no import of its own: it reads the conversations as it starts.
"""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.driving import QUESTIONS
from benchmarks.peers.rating import GIVEN, LEVELS, OVERLAP, RATERS, Figures, Rater, check_stored, time_saves, timed
from benchmarks.peers.running import serving
from harness.install import PASSWORD
from harness.services import free_port

REQUIREMENTS = ["potato-annotation==2.12.1", "gunicorn==27.0.1"]
EACH_REPLY = {"turn_level": True, "turn_binding": {"field": "messages", "speakers": ["assistant"]}}
CONFIG = {
    "annotation_task_name": "Workload",
    "task_dir": ".",
    "data_files": ["conversations.jsonl"],
    "output_annotation_dir": "stored",
    "item_properties": {"id_key": "id", "text_key": "id"},
    "instance_display": {
        "fields": [
            {"key": "messages", "type": "dialogue", "display_options": {"speaker_key": "role", "text_key": "content"}}
        ]
    },
    "annotation_schemes": [
        {"annotation_type": "radio", "name": name, "description": f"{name}?", "labels": LEVELS}
        | (EACH_REPLY if scope == "turn" else {})
        for name, scope in QUESTIONS.items()
    ],
    "num_annotators_per_item": OVERLAP,
    # One at a time. By default each rater is given the whole file, which is slower and lets all rate the same ones.
    "max_annotations_per_user": -1,
    "user_config": {"allow_all_users": True},
}


class Annotator(Rater):
    """The three calls behind its Next button. The saves after each click, and its scripts' own calls, are left out."""

    def begin(self) -> None:
        page = self.get("/annotate").decode()
        self.conversation = re.search(r'name="instance_id"[^>]* value="([^"]+)"', page)[1]
        self.replies = set(re.findall(r'class="turn-anno-slot[^>]* data-turn-id="([^"]+)"', page))

    def save_and_go_on(self) -> None:
        turns = {turn: {"speaker": "assistant", "value": GIVEN} for turn in self.replies}
        by_turn = json.dumps({"v": 1, "schema_type": "radio", "turns": turns})
        given = dict(
            (f"{name}:::_data", by_turn) if scope == "turn" else (f"{name}:{GIVEN}", GIVEN)
            for name, scope in QUESTIONS.items()
        )
        which = {"instance_id": self.conversation}
        saved = self.post("/updateinstance", which | {"annotations": given, "span_annotations": []})
        self.failures += json.loads(saved)["status"] == "error"
        # Without this header, it would make the next page twice.
        self.post("/annotate", which | {"action": "next_instance"}, {"X-Potato-Navigation": "1"})
        self.begin()


def measure(environment: Path, scratch: Path, conversations: list[bytes]) -> Figures:
    figures, folder, port = Figures(), Path(mkdtemp(dir=scratch)), free_port()
    (folder / "conversations.jsonl").write_bytes(b"".join(conversations))
    (folder / "config.yaml").write_text(json.dumps(CONFIG))
    line = [environment / "bin/gunicorn", "--bind", f"127.0.0.1:{port}", "--workers", 1, "--threads", 8]
    line += ["--timeout", 600, "--no-control-socket", "potato.flask_server:create_app('config.yaml')"]
    settings = {"POTATO_SECRET_KEY": secrets.token_hex(32)}
    with ExitStack() as running:
        with timed(figures, "start"):
            running.enter_context(serving(line, folder, settings, port, "/"))
        raters = [Annotator(port) for _ in range(RATERS)]
        for number, rater in enumerate(raters):
            rater.submit("/register", {"email": f"rater{number}", "pass": PASSWORD})
            rater.begin()
        figures |= time_saves([rater.rate for rater in raters])
        figures["failures"] = sum(rater.failures for rater in raters)
        return figures | check_stored(_stored(folder / "stored"))


def _stored(folder: Path) -> Iterator[tuple[str, str, object, str]]:
    for file in folder.glob("*/user_state.json"):
        for conversation, labels in json.loads(file.read_text())["instance_id_to_label_to_value"].items():
            for label, value in labels:
                if QUESTIONS[label["schema"]] == "turn":
                    turns = json.loads(value)["turns"].items()
                    yield from ((file.parent.name, conversation, turn, given["value"]) for turn, given in turns)
                else:
                    yield file.parent.name, conversation, label["schema"], value
