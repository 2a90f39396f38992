"""The apps whose folder is not named like their label. Databases and backups hold the label, so it stays."""

from django.apps import AppConfig


class ExperimentsApp(AppConfig):
    name, label = "calibration.experiments", "training"


class TransferApp(AppConfig):
    name, label = "calibration.transfer", "studies"
