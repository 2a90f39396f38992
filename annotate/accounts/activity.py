"""The activity log: who changed what."""

from annotate.accounts.models import ActivityEntry, Project, User


def record(project: Project | None, by: User | None, action: str, summary: str) -> None:
    """Call inside the change's own transaction. The summary holds no transcript text and no key."""
    ActivityEntry.objects.create(
        project=project,
        project_slug=project.slug if project else "",
        actor=by.username if by else "",
        action=action,
        summary=summary,
    )
