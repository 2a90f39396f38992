from django.urls import include, path

from calibration.monitoring import views

app_name = "monitoring"
pages = [
    path("", views.weeks, name="weeks"),
    path("update/", views.update, name="update"),
    path("flagged/", views.flags, name="flags"),
    path("flagged/act/", views.act, name="act"),
    path("flagged/<int:pk>/scenario/", views.scenario, name="scenario"),
    path("setup/", views.setup, name="setup"),
]
urlpatterns = [path("p/<slug:slug>/watch/", include(pages))]
