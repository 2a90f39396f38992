"""Each Django app's folder and label. Databases and backups hold the label, so it stays when the folder moves."""

from django.apps import AppConfig


class AccountsApp(AppConfig):
    name, label = "annotate.accounts", "accounts"


class JobsApp(AppConfig):
    name, label = "annotate.jobs", "jobs"


class RubricsApp(AppConfig):
    name, label = "annotate.rubrics", "rubrics"


class TranscriptsApp(AppConfig):
    name, label = "annotate.transcripts", "transcripts"


class RatingsApp(AppConfig):
    name, label = "annotate.ratings", "ratings"


class OperationsApp(AppConfig):
    name, label = "annotate.operations", "operations"


class ScoresApp(AppConfig):
    name, label = "calibration.scores", "scores"


class ReportsApp(AppConfig):
    name, label = "calibration.reports", "reports"


class RunsApp(AppConfig):
    name, label = "calibration.runs", "runs"


class ExperimentsApp(AppConfig):
    name, label = "calibration.experiments", "training"


class TransferApp(AppConfig):
    name, label = "calibration.transfer", "studies"
