"""Importing a study, for the command and the first page alike: survey the labels, propose a rubric, and import."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db import transaction

from annotate.accounts.models import Project, User
from annotate.files.capped import read_capped
from annotate.files.source import open_source
from annotate.kit.progress import Progress, silent
from annotate.kit.words import listed
from annotate.refusals import BadFile
from annotate.rubrics.versions import current_rubric, publish_rubric
from calibration.scores.models import MetricVersion
from calibration.transfer.drafts import empty_draft
from calibration.transfer.imports.findings import ImportFindings, ImportOptions, refusal_for
from calibration.transfer.imports.importing import File, check_files, import_files
from calibration.transfer.study.columns import Glance, glance_at, options_by_file
from calibration.transfer.study.proposal import Proposal

_ORDER = ("transcripts", "ratings", "scores")


@dataclass
class Surveyed:
    files: list[File]  # In the order that they must be read, each with its own options.
    found: list[ImportFindings]  # The labels of each take in those of the files before it.


def survey(project: Project, files: Sequence[File], options: ImportOptions, progress: Progress = silent) -> Surveyed:
    """What the files hold, with no rubric to read them by. It stores nothing."""
    glances = [_glance(file, options) for file in files]
    if not any(each.has_conversations for each in glances) and not project.transcripts.exists():
        glances[0].has_conversations = True  # Reading it so asks where they are.
    chosen = options_by_file(glances, options)
    files = [file._replace(options=own) for file, own in zip(files, chosen, strict=True)]
    files.sort(key=lambda file: _ORDER.index((file.options or options).kind))
    return Surveyed(files, check_files(project, files, options, progress, surveying=True))


def _glance(file: File, options: ImportOptions) -> Glance:
    try:
        with open_source(file.path, file.name, encoding=options.encoding, sheet=options.sheet) as source:
            return read_capped(
                file.name, source.plausible_size, glance_at, source, options.mapping, setup="django:setup"
            )
    except BadFile:  # The survey says what is wrong.
        return Glance(file.name, True, {}, {}, [])


def import_study(
    project: Project,
    files: Sequence[File],
    options: ImportOptions,
    by: User | None,
    progress: Progress = silent,
    required: Sequence[str] = (),
) -> list[ImportFindings]:
    """Refuses, and stores nothing, unless every file passes. A rubric that the project has stays as it is.

    A question with no violation is left out, unless it is `required`.
    """
    if project.draft:
        empty_draft(project)
    surveyed = survey(project, files, options, progress)
    if refusal := refusal_for(surveyed.found, options):
        raise refusal
    labels, version = surveyed.found[-1].labels, current_rubric(project)
    if any("criterion" in each.meanings for each in surveyed.found):  # There a question has no column to leave out.
        required = [each.name for each in labels.ratings.values()]
    proposal = Proposal(labels, options.violations, required, version.rubric if version else None)
    files = [file._replace(options=_as_proposed(file.options or options, proposal)) for file in surveyed.files]
    options = _as_proposed(options, proposal)
    if not proposal.existing:
        with transaction.atomic():
            publish_rubric(project, proposal.rubric(project.name), by, after=0)
            if not project.draft:  # Nothing else would take the rubric back.
                import_files(project, files, options, by, progress, dry_run=True)
    found = import_files(project, files, options, by, progress)
    for name, way in proposal.higher_is.items():
        MetricVersion.objects.filter(project=project, name=name, higher_is="").update(higher_is=way)
    next((each for each in found if each.ratings.found), found[0]).notes[:0] = proposal.notes
    for file, findings in zip(files, found, strict=True):
        findings.notes[:0] = _guesses(file.options or options, options)
    return found


def _as_proposed(options: ImportOptions, proposal: Proposal) -> ImportOptions:
    mapping, unused = options.mapping, "metadata" if options.kind == "transcripts" else "ignore"
    columns = [(unused if name in proposal.left_out else meaning, name) for meaning, name in mapping.columns]
    accept = (*mapping.accept, *["dropped-answers"] * bool(proposal.left_out))
    said = {"columns": tuple(columns), "values": (*proposal.values, *mapping.values), "accept": accept}
    return options.model_copy(update={"mapping": mapping.model_copy(update=said), "about": proposal.about})


def _guesses(own: ImportOptions, stated: ImportOptions) -> Iterator[str]:
    if who := (own.rater != stated.rater and own.rater) or (own.metric != stated.metric and own.metric):
        yield f"Going by its name, it holds the {own.kind} of {who}."
    for meaning, whose in [("rating", "people’s ratings"), ("score", "a machine’s scores")]:
        if names := [name for name in own.mapping.names(meaning) if name not in stated.mapping.names()]:
            yield f"Taken for {whose}: {listed(names, 10)}."
    if len(own.mapping.names("rating")) > 1 and not own.mapping.criterion:
        yield "Each column of ratings became a question. If they are raters, name their question (--criterion ID)."
