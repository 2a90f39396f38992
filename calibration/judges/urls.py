from django.urls import path

from calibration.judges import views

app_name = "judges"
urlpatterns = [
    path("p/<slug:slug>/judges/", views.judge, name="judges"),
    path("p/<slug:slug>/judges/<int:pk>/", views.judge, name="judge"),
]
