from django.urls import path

from calibration.intake import views

app_name = "intake"
urlpatterns = [path("p/<slug:slug>/intake/", views.save_settings, name="settings")]
