"""The themes as they stand, and every change to them. Each can be undone."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.utils.text import Truncator

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.files.spelling import storable
from annotate.kit.words import counted
from annotate.ratings.models import Reading
from annotate.ratings.readings import notes_of
from annotate.refusals import Conflict, Refusal
from annotate.rubrics.schema import Criterion
from annotate.rubrics.versions import current_rubric
from calibration.reports.models import SetAside
from calibration.themes.models import LONGEST_NAME, Change, Filing, Theme

UNDONE_AT_MOST = 20
GONE = "That theme has been merged or regrouped meanwhile. These are the themes as they stand."


def text_of(reading: Reading) -> str:
    """What is grouped. A note says what is wrong, where a quote only shows it."""
    return reading.note or reading.quoted


@dataclass
class Pile:
    theme: Theme
    notes: list[Reading] = field(default_factory=list)

    @property
    def title(self) -> str:
        """A note is shown and not copied, so that it goes when its conversation does."""
        first = " ".join(text_of(self.notes[0]).split()) if self.notes else "Unnamed"
        return self.theme.name or Truncator(first).chars(90)

    @property
    def criterion(self) -> Criterion | None:
        """The one that was made from it, unless the rubric has dropped that."""
        stored = current_rubric(self.theme.project) if self.theme.criterion else None
        return stored.rubric.criterion(self.theme.criterion) if stored else None


class Board:
    """The notes on problems, by theme."""

    def __init__(self, project: Project) -> None:
        notes = {each.pk: each for each in notes_of(project).filter(fine=False)}
        piles = {each.pk: Pile(each) for each in Theme.objects.filter(project=project).order_by("pk")}
        self.left_out: list[Reading] = []
        for reading, theme in _filings(project):
            if reading in notes and (theme is None or theme in piles):
                (piles[theme].notes if theme else self.left_out).append(notes.pop(reading))
        self.ungrouped = list(notes.values())
        shown = (each for each in piles.values() if each.notes or each.theme.kept)
        self.piles = sorted(shown, key=lambda each: -len(each.notes))

    def pile(self, pk: int | None) -> Pile:
        if found := next((each for each in self.piles if each.theme.pk == pk), None):
            return found
        raise Conflict(GONE)

    @property
    def kept(self) -> list[Pile]:
        return [each for each in self.piles if each.theme.kept]

    @property
    def loose(self) -> list[Reading]:
        """Those that grouping may move."""
        grouped = [note for each in self.piles if not each.theme.kept for note in each.notes]
        return sorted([*grouped, *self.ungrouped], key=lambda note: note.pk)


def _filings(project: Project) -> list[tuple[int, int | None]]:
    return list(Filing.objects.filter(reading__project=project).order_by("pk").values_list("reading", "theme"))


def follow_reading(reading: Reading) -> None:
    """What is read shapes the questions and their judges, so it certifies none. A revised note is grouped again."""
    texts: dict[str, Any] = {"sha256": reading.transcript.sha256, "scenario": reading.transcript.scenario}
    SetAside.objects.get_or_create(project_id=reading.project_id, criterion=SetAside.FIRST_LOOK, **texts)
    Filing.objects.filter(reading=reading, theme__kept=False).delete()


@contextmanager
def _changing(project: Project, by: User | None, what: str) -> Iterator[Board]:
    with transaction.atomic():
        lock_project(project.pk)
        if by:
            themes = list(Theme.objects.filter(project=project).values_list("pk", "name", "kept"))
            Change.objects.create(project=project, by=by, what=what, themes=themes, filings=_filings(project))
        older = Change.objects.filter(project=project).order_by("-pk")[UNDONE_AT_MOST:]
        Change.objects.filter(pk__in=list(older.values_list("pk", flat=True))).delete()
        yield Board(project)
        record(project, by, "themes.change", f"Changed the themes: {what}")


def _file(readings: Sequence[int], theme: Theme | None) -> None:
    Filing.objects.filter(reading__in=readings).delete()
    Filing.objects.bulk_create(Filing(reading_id=pk, theme=theme) for pk in readings)


def keep(theme: Theme, **changes: str) -> None:
    Theme.objects.filter(pk=theme.pk).update(kept=True, **changes)


def _name(given: str) -> str:
    if not 0 < len(name := storable(" ".join(given.split()))) <= LONGEST_NAME:
        raise Refusal(f"Give the theme a name, of up to {LONGEST_NAME} characters.")
    return name


def rename(project: Project, by: User, pk: int, name: str) -> None:
    with _changing(project, by, "renaming a theme") as board:
        keep(board.pile(pk).theme, name=_name(name))


def move(project: Project, by: User, readings: Collection[int], to: int | str | None) -> int:
    """To a theme, to a new one of that name, or out of all. Returns how many notes were still there to move."""
    present = notes_of(project).filter(fine=False, pk__in=readings).order_by("pk")
    with _changing(project, by, "making a theme" if isinstance(to, str) else "moving notes") as board:
        if isinstance(to, str):
            theme: Theme | None = Theme.objects.create(project=project, name=_name(to))
        else:
            theme = None if to is None else board.pile(to).theme
        if not (pks := list(present.values_list("pk", flat=True))) and not isinstance(to, str):
            raise Refusal("Tick the notes that you want to move.")
        _file(pks, theme)
        if theme:
            keep(theme)
    return len(pks)


def merge(project: Project, by: User, pk: int, into: int) -> None:
    with _changing(project, by, "merging two themes") as board:
        source, target = board.pile(pk), board.pile(into).theme
        if source.theme == target:
            raise Refusal("Choose another theme to merge it with.")
        if source.criterion:
            raise Refusal("This theme is a question of the rubric, so it stays. Merge the other one into it.")
        _file([each.pk for each in source.notes], target)
        source.theme.delete()
        keep(target, name=target.name or source.theme.name)


def regroup(project: Project, by: User | None, groups: Sequence[tuple[int | str, Sequence[Reading]]]) -> str:
    """Each group's notes go to a kept theme, or to a new one of that name. What a lead did meanwhile stands."""
    with _changing(project, by, "grouping the notes") as board:
        loose, kept = {each.pk: text_of(each) for each in board.loose}, {each.theme.pk: each for each in board.kept}
        Theme.objects.filter(project=project, kept=False).delete()
        for to, notes in groups:
            if not (pks := [each.pk for each in notes if loose.get(each.pk) == text_of(each)]):
                continue
            if isinstance(to, str):
                _file(pks, Theme.objects.create(project=project, name=storable(to)[:LONGEST_NAME]))
            elif to in kept:
                _file(pks, kept[to].theme)
        now = Board(project)
    left = f" {counted(len(now.ungrouped), 'note is', 'notes are')} not grouped." if now.ungrouped else ""
    return f"There {'is' if len(now.piles) == 1 else 'are'} {counted(len(now.piles), 'theme')}.{left}"


def last_change(project: Project) -> Change | None:
    return Change.objects.filter(project=project).order_by("pk").last()


@transaction.atomic
def undo(project: Project, by: User, pk: int | None) -> str:
    lock_project(project.pk)
    if (change := last_change(project)) is None or change.pk != pk:
        raise Conflict("The themes have changed since this page was opened, so nothing was undone.")
    Theme.objects.filter(project=project).exclude(pk__in=[row[0] for row in change.themes]).delete()
    for theme, name, kept in change.themes:
        Theme.objects.update_or_create(pk=theme, project=project, defaults={"name": name, "kept": kept})
    present = set(project.readings.values_list("pk", flat=True))
    Filing.objects.filter(reading__project=project).delete()
    Filing.objects.bulk_create(Filing(reading_id=pk, theme_id=theme) for pk, theme in change.filings if pk in present)
    change.delete()
    record(project, by, "themes.undo", f"Undid {change.what}")
    return change.what
