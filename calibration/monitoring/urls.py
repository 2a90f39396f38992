from django.urls import include, path

from calibration.monitoring import views

app_name = "monitoring"
pages = [
    path("setup/", views.setup, name="setup"),
]
urlpatterns = [path("p/<slug:slug>/watch/", include(pages))]
