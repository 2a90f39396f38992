from django.urls import include, path

from calibration.judges import views

app_name = "judges"
pages = [
    path("", views.judges, name="judges"),
    path("jobs/<int:job_id>/", views.progress, name="progress"),
    path("<int:pk>/", views.judge, name="judge"),
    path("<int:pk>/use/", views.use, name="use"),
    path("<int:pk>/improve/", views.improve, name="improve"),
    path("<int:pk>/send-back/", views.send_back, name="send_back"),
    path("<int:pk>/example/", views.example, name="example"),
    path("<int:pk>/cancel/", views.cancel, name="cancel"),
]
urlpatterns = [path("p/<slug:slug>/metrics/judges/", include(pages))]
