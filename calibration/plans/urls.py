from django.urls import include, path

from calibration.plans import views

app_name = "plans"
pages = [
    path("", views.planner, name="plan"),
    path("start/", views.start, name="start"),
    path("skip/", views.skip, name="skip"),
    path("cancel/", views.cancel, name="cancel"),
]
urlpatterns = [path("p/<slug:slug>/reports/plan/", include(pages))]
