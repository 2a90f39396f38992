from django.urls import path

from calibration.dashboard import browsing, overview, transcript

urlpatterns = [
    path("p/<slug:slug>/", overview.overview, name="overview"),
    path("p/<slug:slug>/resolve-flag/<int:pk>/", overview.resolve, name="resolve_flag"),
    path("p/<slug:slug>/rubric/packs/", overview.packs, name="packs"),
    path("p/<slug:slug>/transcripts/", browsing.transcripts, name="transcripts"),
    path("p/<slug:slug>/transcripts/<int:pk>/", transcript.transcript, name="transcript"),
]
