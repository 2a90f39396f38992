from django.urls import include, path

from calibration.alerts import views

app_name = "alerts"
_pages = [
    path("", views.alerts, name="list"),
    path("<int:pk>/acknowledge/", views.acknowledge, name="acknowledge"),
    path("destinations/", views.add_destination, name="add_destination"),
    path("destinations/<int:pk>/remove/", views.remove_destination, name="remove_destination"),
    path("destinations/<int:pk>/try/", views.try_destination, name="try_destination"),
]
urlpatterns = [path("p/<slug:slug>/alerts/", include(_pages))]
