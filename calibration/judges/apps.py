from typing import Any

from django.apps import AppConfig


class JudgesApp(AppConfig):
    name = "calibration.judges"

    def ready(self) -> None:
        from calibration.scores.models import naming_versions

        naming_versions.connect(_name_by_number)


def _name_by_number(**sent: Any) -> dict[tuple[str, str, str], str]:
    from calibration.judges.naming import version_names

    return version_names(sent["project"])
