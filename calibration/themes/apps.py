from typing import Any

from django.apps import AppConfig


class ThemesApp(AppConfig):
    name = "calibration.themes"

    def ready(self) -> None:
        from annotate.ratings.models import was_read

        was_read.connect(_follow_reading)


def _follow_reading(**sent: Any) -> None:
    from calibration.themes.sorting import follow_reading

    follow_reading(sent["reading"])
