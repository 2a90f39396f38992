from typing import Any

from django.apps import AppConfig


class RatingsApp(AppConfig):
    name = "annotate.ratings"

    def ready(self) -> None:
        from annotate.rubrics.versions import published

        published.connect(_follow_rubric)


def _follow_rubric(**sent: Any) -> None:
    from annotate.ratings.items import follow_published

    follow_published(sent["project"], sent["widened"])
