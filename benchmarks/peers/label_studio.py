"""Label Studio, on SQLite as calibrater is.

`label-studio start` makes the database, and is the first start. It runs Django's development server, so the rest is
timed under uWSGI with two processes a core, as Label Studio's production image has it.
"""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import mkdtemp
from xml.etree.ElementTree import Element, SubElement, tostring

from benchmarks.driving import QUESTIONS
from benchmarks.peers.rating import GIVEN, LEVELS, OVERLAP, RATERS, Figures, Rater, check_stored, time_saves, timed
from benchmarks.peers.running import Visitor, serving
from harness.install import PASSWORD
from harness.services import free_port

REQUIREMENTS = ["label-studio[uwsgi]==1.23.2"]
NO_CALLS_HOME = dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "0") | {
    "FEATURE_FLAGS_OFFLINE": "1",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
# It cannot ask about each turn, so every reply gets a question of its own.
ASKED = [
    name + slot for name, scope in QUESTIONS.items() for slot in {"conversation": [""], "turn": list("abcde")}[scope]
]


class Annotator(Rater):
    """The labelling page's two calls that a rater must wait for. Its drafts and its refreshes are left out."""

    def begin(self, project: int) -> None:
        self.project = project
        self._take_next()

    def save_and_go_on(self) -> None:
        result = [
            {"type": "choices", "from_name": name, "to_name": "talk", "value": {"choices": [GIVEN]}} for name in ASKED
        ]
        self.post(f"/api/tasks/{self.task}/annotations?project={self.project}", {"result": result})
        self._take_next()

    def _take_next(self) -> None:
        # As "Label All Tasks" sends it. With a selection in the body, all raters would be given the same tasks.
        self.task = json.loads(self.post(f"/api/dm/actions?id=next_task&project={self.project}", {}))["id"]


def measure(environment: Path, scratch: Path, conversations: list[bytes]) -> Figures:
    """The first start takes a minute, so only the first round makes it. Each round gets a copy of what it left."""
    figures, empty, folder = Figures(), scratch / "empty", Path(mkdtemp(dir=scratch))
    if not empty.exists():
        figures = _start_for_the_first_time(environment, empty)
    shutil.copytree(empty, folder, dirs_exist_ok=True)
    port = free_port()
    with _serving(_under_uwsgi(environment, port), folder, port, DJANGO_SETTINGS_MODULE="core.settings.label_studio"):
        lead, raters = Visitor(port), [Annotator(port) for _ in range(RATERS)]
        with ThreadPoolExecutor(RATERS) as pool:  # Each process loads its views at its first request.
            list(pool.map(lambda visitor: visitor.get("/user/signup/"), [lead, *raters]))
        for number, visitor in enumerate([lead, *raters]):
            form = {"email": f"person{number}@example.org", "password": PASSWORD}
            visitor.submit("/user/signup/", form | {"csrfmiddlewaretoken": visitor.cookies["csrftoken"].value})
        settings = {"title": "Workload", "maximum_annotations": OVERLAP, "label_config": _sheet()}
        project = json.loads(lead.post("/api/projects", settings))["id"]

        body = b"[%b]" % b",".join(b'{"data":%b}' % line for line in conversations)
        with timed(figures, "import"):
            imported = lead.post(f"/api/projects/{project}/import", body)
        assert json.loads(imported)["task_count"] == len(conversations)

        for rater in raters:
            rater.begin(project)
        figures |= time_saves([rater.rate for rater in raters])

        with timed(figures, "export"):
            exported = lead.get(f"/api/projects/{project}/export?download_all_tasks=true&exportType=JSON")
    tasks = json.loads(exported)
    assert len(tasks) == len(conversations)
    figures["failures"] = sum(visitor.failures for visitor in [lead, *raters])
    return figures | check_stored(
        (sheet["completed_by"], task["id"], answer["from_name"], *answer["value"]["choices"])
        for task in tasks
        for sheet in task["annotations"]
        for answer in sheet["result"]
    )


def _start_for_the_first_time(environment: Path, folder: Path) -> Figures:
    folder.mkdir()
    figures, port = Figures(), free_port()
    line = [environment / "bin/label-studio", "start", "--internal-host", "127.0.0.1", "--port", port, "--no-browser"]
    with ExitStack() as running, timed(figures, "start"):
        running.enter_context(_serving(line, folder, port))
    return figures


def _under_uwsgi(environment: Path, port: int) -> list[object]:
    [package] = environment.glob("lib/*/site-packages/label_studio")
    return [
        environment / "bin/uwsgi",
        *["--http-socket", f"127.0.0.1:{port}", "--add-header", "Connection: close", "--buffer-size", 2**16 - 1],
        *["--pythonpath", package, "--module", "core.wsgi"],
        *["--master", "--processes", 2 * os.cpu_count(), "--enable-threads", "--single-interpreter"],
        *["--need-app", "--die-on-term", "--disable-logging"],
    ]


def _serving(line: list[object], folder: Path, port: int, **settings: str) -> AbstractContextManager[None]:
    settings |= NO_CALLS_HOME | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    return serving(line, folder, settings, port, "/user/login/")


def _sheet() -> str:
    view = Element("View")
    SubElement(view, "Paragraphs", name="talk", value="$messages", nameKey="role", textKey="content", layout="dialogue")
    for name in ASKED:
        question = SubElement(view, "Choices", name=name, toName="talk")
        question.extend(Element("Choice", value=level) for level in LEVELS)
    return tostring(view, encoding="unicode")
