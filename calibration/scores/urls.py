from django.urls import include, path

from calibration.scores import views

app_name = "scores"
_pages = [
    path("", views.metrics, name="metrics"),
    path("<int:metric_id>/unscored/", views.unscored, name="unscored"),
    path("<int:metric_id>/independent/", views.independent, name="independent"),
    path("endpoints/", views.endpoints, name="endpoints"),
    path("endpoints/new/", views.edit_endpoint, name="new_endpoint"),
    path("endpoints/<int:endpoint_id>/", views.edit_endpoint, name="edit_endpoint"),
    path("endpoints/<int:endpoint_id>/remove/", views.remove_endpoint, name="remove_endpoint"),
    path("endpoints/<int:endpoint_id>/try/", views.try_endpoint, name="try_endpoint"),
]
urlpatterns = [path("p/<slug:slug>/metrics/", include(_pages))]
