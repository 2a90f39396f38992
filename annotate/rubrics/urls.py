from django.urls import path

from annotate.rubrics import views

app_name = "rubrics"
urlpatterns = [
    path("p/<slug:slug>/rubric/", views.rubric, name="rubric"),
    path("p/<slug:slug>/rubric/<int:number>/", views.rubric, name="version"),
    path("p/<slug:slug>/rubric/<int:number>/download/", views.download, name="download"),
    path("p/<slug:slug>/rubric/edit/", views.edit, name="edit"),
    path("p/<slug:slug>/rubric/edit/preview/", views.preview, name="preview"),
    path("p/<slug:slug>/rubric/edit/text/", views.from_text, name="from_text"),
]
