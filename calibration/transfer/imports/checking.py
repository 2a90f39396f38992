"""Reads a file to its end, holds each entry to the project, and stages what passes. It stores nothing."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import islice, product, starmap
from operator import attrgetter
from typing import NamedTuple

from annotate.accounts.models import Project
from annotate.files.capped import Callback, read_capped
from annotate.files.source import Source
from annotate.files.spelling import Unreadable, quoted
from annotate.kit.progress import Progress
from annotate.kit.scratch import ScratchFolder
from annotate.ratings.models import Rater
from annotate.refusals import BadFile, Problem
from annotate.rubrics.versions import current_rubric, require_rubric
from annotate.transcripts.conversation import Conversation, mask_text, masked
from annotate.transcripts.formats import records
from annotate.transcripts.formats.records import Judgment, Measurement
from annotate.transcripts.models import Expired
from annotate.transcripts.resuming import as_part, parts_and_next
from annotate.transcripts.store import PreparedTranscript, expired_among, prepare, sha256_of, stored_among
from calibration.scorefile import Score
from calibration.scores.models import MetricVersion
from calibration.transfer.imports.answers import FIELDS, REMARK, Answers
from calibration.transfer.imports.findings import EXAMPLES, ImportFindings, ImportOptions
from calibration.transfer.imports.first_rows import columns_of
from calibration.transfer.imports.labels import Labels, Survey
from calibration.transfer.imports.rating_table import PROVENANCE, RatingRow
from calibration.transfer.imports.reading import Entry, FileReader, Many
from calibration.transfer.imports.rules import ImportRules, NameSpellings
from calibration.transfer.imports.staging import BATCH_CHARACTERS, Staging
from calibration.transfer.imports.turns import Replies

BATCH_ROWS = 500  # Entries that come one by one, such as conversations.
CHECKED_AT_ONCE = 20_000  # Ratings or scores that come by column.
PREVIEW_MESSAGES = 40

Answer = Judgment | Measurement | RatingRow | Score

_TEXTS = {"ratings": ("note", PROVENANCE), "scores": ("reason", "provenance")}  # Only these can be long.
_CELLS = {table: attrgetter(*names) for table, names in FIELDS.items()}


@contextmanager
def open_checker(
    project: Project, options: ImportOptions, progress: Progress, previewing: bool = False, surveying: bool = False
) -> Iterator["Checker"]:
    with ScratchFolder() as folder, closing(Staging(folder / "staged")) as staging:
        yield Checker(project, options, staging, Callback(progress), previewing, surveying)


class KnownConversation(NamedTuple):
    sha256: str
    replies: Replies
    stored: bool


@lru_cache(maxsize=1000)
def _replies_in(turns: str) -> Replies:
    return tuple(json.loads(turns))


class Checker:
    """Checks the files of one import in turn, so that a later file may refer to an earlier one's conversations."""

    def __init__(
        self,
        project: Project,
        options: ImportOptions,
        staging: Staging,
        progress: Progress,
        previewing: bool,
        surveying: bool,
    ) -> None:
        self.project, self.staging, self.progress = project, staging, progress
        self.options = self._as_the_project_wants(options)
        self.previewing = previewing
        self._stored_among = Callback(partial(stored_among, project))
        self.parts_and_next = Callback(partial(parts_and_next, project))
        has_expired = Expired.objects.filter(project=project).exists()
        self.expired_among = Callback(partial(expired_among, project)) if has_expired else None
        self._keys_after = Callback(partial(_keys_after, project))
        self.labels = Labels() if surveying else None  # A survey counts answers, and holds them to no rubric.
        version = require_rubric(project) if options.kind == "ratings" else current_rubric(project)
        self.version = version = None if surveying or options.only_conversations else version
        raters = NameSpellings("rater", Rater.objects.filter(project=project).values_list("name", flat=True))
        metrics = NameSpellings("metric", MetricVersion.objects.filter(project=project).values_list("name", flat=True))
        criteria, free_text = (version.rubric.criteria, list(version.text_ids)) if version else ([], [])
        self.rules = ImportRules(criteria, options, raters, metrics, free_text)

    def read_by(self, options: ImportOptions) -> None:
        self.options = self._as_the_project_wants(options)
        self.rules.read_by(options)

    def _as_the_project_wants(self, options: ImportOptions) -> ImportOptions:
        return options.model_copy(update={"mask": True}) if self.project.masks else options

    def check(self, source: Source, file: int) -> ImportFindings:
        """A copy of this checker does it in a capped process, which reaches the database only by a Callback."""
        findings, self.rules = read_capped(
            source.name, source.plausible_size, self._check_here, source, file, setup="django:setup"
        )
        self.labels = self.labels and findings.labels
        return findings

    def _check_here(self, source: Source, file: int) -> tuple[ImportFindings, ImportRules]:
        with closing(self.staging):
            findings = _FileCheck(self, source, file).run()
        findings.trim()
        return findings, self.rules

    def known(self, keys: Collection[str]) -> dict[str, KnownConversation]:
        waiting, stored = self.staging.transcripts_among(keys), self._stored_among(keys) if keys else []
        found = {key: KnownConversation(sha256, _replies_in(turns), False) for key, sha256, turns in waiting}
        return found | {key: KnownConversation(sha256, _replies_in(turns), True) for key, _, sha256, turns in stored}

    def ids_in_order(self) -> Iterator[str]:
        last = 0
        while page := self._keys_after(last):
            yield from (key for _, key in page)
            last = page[-1][0]


def _keys_after(project: Project, pk: int) -> list[tuple[int, str]]:
    return list(project.transcripts.filter(pk__gt=pk).order_by("pk").values_list("pk", "key")[:BATCH_ROWS])


class _FileCheck:
    def __init__(self, checker: Checker, source: Source, file: int) -> None:
        self.checker, self.source, self.file = checker, source, file
        self.findings = ImportFindings(name=source.name, labels=checker.labels or Labels())
        self.survey = checker.labels and Survey(self.findings.labels, checker.options.kind == "transcripts")
        self.pending: list[Entry] = []
        self.transcripts: list[PreparedTranscript] = []  # These three are what has come of them.
        self.answers: dict[str, Answers] = {}
        self.problems: list[Problem] = []
        self.line = 0  # Of the entry that is being staged.
        self.ordinals: Counter[str] = Counter()
        self.spoilt: set[str] = set()  # The ids of conversations that have a problem.
        self.expired: set[tuple[int, str]] = set()  # Among those that are being staged.
        self.stored_as: dict[str, str] = {}  # Where that is not the file's id. "": deleted for its age.

    def run(self) -> ImportFindings:
        checker, source, findings = self.checker, self.source, self.findings
        criteria, free_text = checker.rules.criteria, checker.rules.free_text
        reader = FileReader(source, checker.options, criteria, self._stored_among, checker.ids_in_order, free_text)
        if checker.project.masks:
            source.note("This project masks e-mail addresses, phone and card numbers in all that comes in.")
        try:
            self._read(reader.entries())
            checker.rules.finish(source)
        except BadFile as refusal:
            self._flush()
            findings.stop_at(refusal)
        findings.format, findings.speakers = reader.format, reader.reading.speakers
        findings.notes, findings.questions = source.notes, list(source.questions.values())
        if reader.reading.format is None or reader.reading.format.has_columns:
            findings.meanings = source.meanings
        if checker.previewing:
            findings.table = columns_of(source, reader.first_rows, reader.taken, checker.options.mask)
        return findings

    def _read(self, entries: Iterable[Entry]) -> None:
        held = answers = 0
        for entry in entries:
            self.pending.append(entry)
            if isinstance(entry, Many):
                answers += len(entry.lines)
                held += sum(len("".join(entry.column(name))) for name in _TEXTS[entry.table])
            elif isinstance(entry, tuple) and isinstance(entry[1], Conversation):
                held += sum([len(message["content"]) for message in entry[1].messages])
            if len(self.pending) >= BATCH_ROWS or held > BATCH_CHARACTERS or answers >= CHECKED_AT_ONCE:
                self._flush()
                held = answers = 0
        self._flush()
        for table in self.ordinals:
            if repeats := self.checker.staging.repeats(table, self.file):
                self.source.note(f"Repeated {table}: {repeats:,}. Of two about the same thing, the later stands.")
        kind = self.checker.options.kind
        if not getattr(self.findings, kind).found and not self.findings.problem_count:
            if not self.source.columns or self.findings.counts:
                # The notes say what was left out or assumed, which is often why.
                remedy = " ".join([*self.source.notes, "Check that this is the right file."])
                raise self.source.refusal(None, f"it holds no {kind}", remedy)
            self.source.note(f"It holds no {kind}.")

    def _stored_among(self, keys: set[str]) -> set[str]:
        self._flush()
        return set(self.checker.known(keys))

    def _flush(self) -> None:
        entries, self.pending = self.pending, []
        if self.source.is_dialogue:
            entries = list(map(self._as_first_stored, entries))
        items = [entry[1] for entry in entries if isinstance(entry, tuple)]
        own = {item.id for item in items if isinstance(item, Conversation)}
        ids = own | {item.conversation_id for item in items if not isinstance(item, Conversation)}
        ids = ids.union(*(entry.column("conversation_id") for entry in entries if isinstance(entry, Many)))
        known = self.checker.known(ids | {self.stored_as[key] for key in ids & self.stored_as.keys()})
        self.expired = self.checker.expired_among(own) if self.checker.expired_among and own else set()
        self.transcripts, self.answers = [], {table: Answers.of(table) for table in FIELDS}
        for entry in entries:
            if isinstance(entry, Problem):
                self._add_problem(entry, entry.conversation)
            elif not isinstance(entry, Many):
                self._take(*entry, known)
            elif self._need_only_rules(entry):
                self._take_all(entry)
            else:
                for line, item in entry.one_by_one():
                    self._take(line, item, known)
        self.checker.staging.add_transcripts(self.file, self.transcripts)
        for table, answers in self.answers.items():
            if answers.size:
                self._stage(table, answers, known)
        for problem in self.problems:
            self.findings.add_problem(problem)
        self.problems = []
        self.checker.progress(self.source.bytes_read, self.source.size, f"Checking {self.source.name}")

    def _as_first_stored(self, entry: Entry) -> Entry:
        """Release 0.1.0 named a text file's conversation after its content. It must not come in a second time."""
        if isinstance(entry, tuple) and isinstance(entry[1], Conversation):
            unnamed = records.conversation(None, entry[1].messages)
            if self.checker.known([unnamed.id]):
                return entry[0], unnamed
        return entry

    def _add_problem(self, problem: Problem, conversation: str) -> None:
        if conversation in self.spoilt:
            return
        self.problems.append(Problem(problem.file, problem.line, problem.cause, problem.remedy))
        if conversation:
            self.spoilt.add(conversation)
            self.findings.spoilt["transcripts"] += 1

    def _take(self, line: int, item: Conversation | Answer, known: dict[str, KnownConversation]) -> None:
        self.line = line
        try:
            if isinstance(item, Conversation):
                self.transcripts += self._transcript(item, known)
                return
            table = "ratings" if isinstance(item, Judgment | RatingRow) else "scores"
            self.ordinals[table] += 1
            if given := self._for_the_rules(table, item, known):
                self.answers[table].add(*zip((line, self.ordinals[table], *_CELLS[table](given))))
        except Unreadable as error:
            self._add_problem(self.source.problem(line, error), item.id if isinstance(item, Conversation) else "")

    def _take_all(self, many: Many) -> None:
        first = self.ordinals[many.table] + 1
        self.ordinals[many.table] += len(many.lines)
        self.answers[many.table].add(many.lines, range(first, first + len(many.lines)), *many.columns)

    def _need_only_rules(self, many: Many) -> bool:
        """Whether `_for_the_rules` would pass each of them on as it is."""
        checker, ids, criteria = self.checker, many.column("conversation_id"), many.column("criterion")
        if self.survey or checker.options.only_conversations:
            return False
        if any(unusual and any(map(unusual.__contains__, ids)) for unusual in (self.spoilt, self.stored_as)):
            return False
        if many.table == "scores":
            return bool(checker.version or not any(criteria)) and Measurement not in map(type, many.column("value"))
        kinds = product(set(criteria), set(many.column("kind")))
        return bool(checker.version) and not any(starmap(checker.rules.is_text, kinds))

    def _for_the_rules(self, table: str, item: Answer, known: dict[str, KnownConversation]) -> RatingRow | Score | None:
        """None: it is left out, or only counted."""
        rules, source = self.checker.rules, self.source
        if table == "scores" and self.stored_as.get(item.conversation_id) == "":
            return None
        item = self._about_its_part(item)
        if item.conversation_id in self.spoilt:  # Another text may be stored under that id.
            self.findings.spoilt[table] += 1
            return None
        is_text = table == "ratings" and rules.is_text(item.criterion, getattr(item, "kind", ""))
        if self.survey:
            if not is_text:
                self.survey.see(item, len(found.replies) if (found := known.get(item.conversation_id)) else 0)
            getattr(self.findings, table).found += 1
            return None
        if not self.checker.version and (table == "ratings" or item.criterion):
            cause = f"its {table} would be left out, since the project has no rubric to say what they answer"
            remedy = "Add the rubric first, or import this file again once there is one."
            source.ask("no-rubric", None, cause, remedy)
            return None
        given = rules.from_text(item, source) if is_text and isinstance(item, Judgment | RatingRow) else item
        given = rules.from_judgment(given, source) if isinstance(given, Judgment) else given
        return rules.from_measurement(given, source) if isinstance(given, Measurement) else given

    def _stage(self, table: str, answers: Answers, known: dict[str, KnownConversation]) -> None:
        rules, count = self.checker.rules, getattr(self.findings, table)
        answers["replies"] = answers.checked(partial(_replies, known), "conversation_id")
        if self.checker.options.mask:
            answers.spell(REMARK[table], mask_text)
        (rules.ratings if table == "ratings" else rules.scores)(answers, self.source)
        if answers.faults:
            self.problems += starmap(self.source.problem, answers.faults)
            self.problems.sort(key=lambda problem: problem.line or 0)
        for row in islice(answers.rows(*FIELDS[table]), max(0, 2 * EXAMPLES - count.found)):
            self.findings.examples.setdefault(table, []).append(dict(zip(FIELDS[table], row, strict=True)))
        count.found += answers.size
        del answers["replies"], answers["line"]
        self.checker.staging.add_answers(table, self.file, answers)

    def _about_its_part(self, item: Answer) -> Answer:
        if self.checker.options.only_conversations:
            raise Unreadable("this token may only send conversations, and no ratings or scores", "Leave those out.")
        if not (key := self.stored_as.get(item.conversation_id)):
            return item
        if isinstance(item, Judgment | RatingRow):
            cause = f"ratings of {quoted(item.conversation_id)} would be tied to its longer text, {quoted(key)}"
            self.source.ask("grown", self.line, cause, "Leave out those that were given before it grew.")
        return replace(item, conversation_id=key) if isinstance(item, Score) else item._replace(conversation_id=key)

    def _transcript(self, given: Conversation, known: dict[str, KnownConversation]) -> list[PreparedTranscript]:
        conversation = masked(given) if self.checker.options.mask else given
        prepared, earlier = prepare(self.checker.project, conversation), known.get(conversation.id)
        replies, count = _replies_in(prepared.assistant_turns), self.findings.transcripts
        is_stored = earlier and earlier.sha256 == prepared.sha256
        if not is_stored and (prepared.position, prepared.sha256) in self.expired:
            self.source.note("Conversations that were deleted for their age were left out, with their scores.")
            self.stored_as[given.id], count.found = "", count.found + 1
            return []
        if earlier and not is_stored:
            conversation, earlier = self._as_a_part(given, conversation, earlier, known)
            prepared = prepare(self.checker.project, conversation)
        if not replies:
            self.source.note("Some conversations have no assistant turn. Check which speaker is the assistant.")
        count.found += 1
        if count.found <= EXAMPLES:
            example = asdict(conversation) | {"messages": conversation.messages[:PREVIEW_MESSAGES]}
            example["time"] = conversation.time and conversation.time.isoformat(" ", "minutes")
            self.findings.examples.setdefault("transcripts", []).append(example | {"length": prepared.length})
        if earlier:
            return []
        count.new += 1
        known[conversation.id] = KnownConversation(prepared.sha256, replies, False)
        return [prepared]

    def _as_a_part(
        self, given: Conversation, whole: Conversation, first: KnownConversation, known: dict[str, KnownConversation]
    ) -> tuple[Conversation, KnownConversation | None]:
        """A known id with other messages is refused, unless they are one of its parts, or go on from the latest."""
        parts, free = self.checker.parts_and_next(given.id)
        forms = [whole.messages, *([given.messages] if self.checker.project.masks else [])]  # Before it did, too.
        same = [key for key, sha256, _ in parts if sha256 in map(sha256_of, forms)]
        if not same and not any(
            sha256_of(form[:length]) == sha256 for _, sha256, length in parts[-1:] for form in forms
        ):
            raise self._clash(given, first)
        if (key := same[0] if same else free) == given.id:
            return whole, first
        known |= self.checker.known([key])
        if not same and key in known and known[key].sha256 != sha256_of(whole.messages):
            raise self._clash(given, known[key])
        if not same:
            options, clash = self.checker.options, self._clash(given, first)
            if not given.time:  # Nothing then shows that the file is a running chatbot's log.
                if options.skip_invalid and "grown" not in options.mapping.accept:
                    raise clash
                cause = f"{clash.cause}. These go on from those, and would be stored beside them as {quoted(key)}"
                self.source.ask("grown", self.line, cause, "Ratings stay tied to the text that was rated.")
            self.source.note("Conversations that have grown are stored again, as ID~2. Ratings stay with the first.")
        self.stored_as[given.id] = key
        return as_part(whole, key), known.get(key)

    def _clash(self, given: Conversation, earlier: KnownConversation) -> Unreadable:
        """Where only masking differs, a new id would leave an unmasked copy in the project."""
        mask, name = self.checker.options.mask, quoted(given.id)
        if earlier.stored and prepare(self.checker.project, given if mask else masked(given)).sha256 == earlier.sha256:
            if mask:
                remedy = "To mask it, an admin deletes it first, and its ratings go with it."
                return Unreadable(f"the conversation {name} is already stored unmasked", remedy)
            return Unreadable(f"the conversation {name} is already stored masked", "Mask this file too (--mask).")
        where = "is already stored" if earlier.stored else "came earlier"
        rename = "Rename the file" if self.source.is_dialogue else "Give this one a new id"
        cause = f"the id {name} {where} with different messages"
        return Unreadable(cause, f"{rename}: ratings stay tied to the text that was rated.")


def _replies(known: dict[str, KnownConversation], conversation_id: str) -> Replies:
    if conversation_id in known:
        return known[conversation_id].replies
    remedy = "Import its transcript first, or correct the id."
    if conversation_id.removesuffix(".0").isdecimal():
        remedy += " A spreadsheet drops an id's leading zeros, adds .0, and rounds it to 15 digits."
    raise Unreadable(f"the project has no transcript {quoted(conversation_id)}", remedy)
