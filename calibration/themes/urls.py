from django.urls import include, path

from calibration.themes import views

app_name = "themes"
pages = [
    path("", views.first_look, name="first_look"),
    path("start/", views.start, name="start"),
    path("stop/", views.stop, name="stop"),
    path("group/", views.group, name="group"),
    path("undo/", views.undo, name="undo"),
    path("move/", views.move, name="move"),
    path("<int:pk>/", views.theme, name="theme"),
    path("<int:pk>/move/", views.move, name="move"),
    path("<int:pk>/rename/", views.rename, name="rename"),
    path("<int:pk>/merge/", views.merge, name="merge"),
    path("<int:pk>/search/", views.search, name="search"),
    path("<int:pk>/send/", views.send, name="send"),
]
urlpatterns = [path("p/<slug:slug>/first-look/", include(pages))]
