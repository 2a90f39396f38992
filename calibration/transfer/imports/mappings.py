"""A project's saved mappings, and the options that the command and the API make of them."""

from typing import Any

from django.db import transaction
from pydantic import ValidationError

from annotate.accounts.activity import record
from annotate.accounts.models import Project, User, lock_project
from annotate.files.mapping import Mapping
from annotate.files.options import take_mapping
from annotate.files.spelling import quoted, storable
from annotate.kit.words import listed
from annotate.refusals import Conflict, Refusal
from calibration.transfer.imports.findings import ImportOptions
from calibration.transfer.models import SavedMapping


def options_for(project: Project, **given: Any) -> ImportOptions:
    """From a command's options or a request's parameters. What they say is laid over the saved mapping they name."""
    name, stated = given.pop("mapping", ""), take_mapping(given)
    mapping = saved_mapping(project, name).updated(stated) if name else stated
    try:
        return ImportOptions(mapping=mapping, **{name: value for name, value in given.items() if value})
    except ValidationError as error:
        raise Refusal(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}.") from error


def mapping_names(project: Project) -> list[str]:
    return sorted(SavedMapping.objects.filter(project=project).values_list("name", flat=True), key=str.casefold)


def saved_mapping(project: Project, name: str) -> Mapping:
    if saved := SavedMapping.objects.filter(project=project, name=storable(name)).first():
        return Mapping.model_validate(saved.mapping)
    known = listed(map(quoted, mapping_names(project)), 20)
    remedy = f"It has {known}." if known else "Save one from a file’s preview, on the Import page."
    raise Refusal(f"The project has no mapping named {quoted(name)}. {remedy}")


@transaction.atomic
def save_mapping(project: Project, name: str, mapping: Mapping, by: User | None) -> None:
    """Never over another, which a script may depend on."""
    lock_project(project.pk)
    said = mapping.model_dump(mode="json", exclude_defaults=True)
    saved, is_new = SavedMapping.objects.get_or_create(project=project, name=name, defaults={"mapping": said})
    if saved.mapping != said:
        raise Conflict(f"Another mapping is named {quoted(name)}. Choose a new name, or remove it on the Import page.")
    if is_new:
        record(project, by, "mapping.save", f"Saved the mapping {name}")


@transaction.atomic
def remove_mapping(project: Project, name: str, by: User | None) -> bool:
    """Returns whether it was still there."""
    removed, _ = SavedMapping.objects.filter(project=project, name=storable(name)).delete()
    if removed:
        record(project, by, "mapping.remove", f"Removed the mapping {name}")
    return bool(removed)
