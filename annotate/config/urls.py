from django.urls import include, path, re_path

from annotate.operations.api import no_such_route

PAGES = [
    "annotate.ratings",
    "annotate.accounts",
    "annotate.jobs",
    "annotate.rubrics",
    "annotate.operations",
    "calibration.scores",
    "calibration.reports",
    "calibration.alerts",
    "calibration.runs",
    "calibration.experiments",
    "calibration.judges",
    "calibration.themes",
    "calibration.plans",
    "calibration.monitoring",
    "calibration.intake",
]
# These two rooms share one namespace for their routes' names.
STUDY_PAGES = [path("", include(f"{room}.urls")) for room in ["calibration.dashboard", "calibration.transfer"]]
API = [
    "annotate.ratings.api",
    "annotate.operations.api",
    "calibration.reports.api",
    "calibration.api.urls",
    "calibration.intake.api",
]

handler500 = "annotate.kit.middleware.server_error"
urlpatterns = [
    *(path("", include(f"{room}.urls")) for room in PAGES),
    path("", include((STUDY_PAGES, "studies"))),
    *(path("api/v1/", include(routes)) for routes in API),
    re_path("^api/", no_such_route),
]
