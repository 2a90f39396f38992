from django.apps import AppConfig
from django.db.models.signals import post_save


class AlertsApp(AppConfig):
    name = "calibration.alerts"

    def ready(self) -> None:
        from calibration.alerts.raising import tell_of_flag

        post_save.connect(tell_of_flag, sender="ratings.Flag")
