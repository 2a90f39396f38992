from django.urls import path

from calibration.api import (
    data,
    experiments,
    people,
    projects,
    queue,
    raters,
    records,
    routing,
    runs,
    scoring,
    themes,
    watching,
)

DECLARING = (experiments, people, queue, raters, records, runs, scoring, themes, watching)

app_name = "studies-api"
urlpatterns = [
    path("projects", projects.Projects.as_view(), name="projects"),
    path("projects/<slug:slug>", projects.OneProject.as_view(), name="project"),
    path("projects/<slug:slug>/rubric", projects.CurrentRubric.as_view(), name="rubric"),
    path("projects/<slug:slug>/rubric/versions", projects.RubricVersions.as_view(), name="rubric_versions"),
    path("projects/<slug:slug>/transcripts", data.Transcripts.as_view(), name="transcripts"),
    path("projects/<slug:slug>/transcripts/<path:key>", data.OneTranscript.as_view(), name="transcript"),
    path("projects/<slug:slug>/ratings", data.ProjectRatings.as_view(), name="ratings"),
    path("projects/<slug:slug>/scores", data.ProjectScores.as_view(), name="scores"),
    path("projects/<slug:slug>/exports/<str:what>", data.ProjectExport.as_view(), name="export"),
    *routing.declared(),
]
