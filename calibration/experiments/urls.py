from django.urls import path

from calibration.experiments import views

app_name = "training"
urlpatterns = [
    path("p/<slug:slug>/models/", views.models, name="models"),
    path("p/<slug:slug>/models/<int:pk>/", views.model, name="model"),
    path("p/<slug:slug>/models/<int:pk>/download/", views.download, name="download"),
    path("p/<slug:slug>/models/<int:pk>/use/", views.use, name="use"),
    path("p/<slug:slug>/models/<int:pk>/delete/", views.remove_model, name="delete"),
    path("p/<slug:slug>/models/benchmarks/", views.benchmarks, name="benchmarks"),
    path("p/<slug:slug>/models/benchmarks/<int:pk>/", views.benchmark, name="benchmark"),
    path("p/<slug:slug>/models/benchmarks/<int:pk>/delete/", views.remove_benchmark, name="delete_benchmark"),
    path("p/<slug:slug>/models/robustness/", views.robustness, name="robustness"),
    path("p/<slug:slug>/models/robustness/<int:pk>/", views.check, name="robustness_check"),
    path("p/<slug:slug>/models/robustness/<int:pk>/<int:place>/", views.examples, name="planted"),
]
