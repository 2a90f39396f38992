from django.urls import include, path

from calibration.runs import views

app_name = "runs"
_pages = [
    path("", views.run_list, name="list"),
    path("new/", views.new_run, name="new"),
    path("<int:run_id>/", views.run_page, name="run"),
    path("<int:run_id>/conversations/", views.conversations, name="conversations"),
    path("<int:run_id>/compare/", views.compare, name="compare"),
    path("<int:run_id>/carry-on/", views.carry_on, name="carry_on"),
    path("<int:run_id>/send/", views.send_to_raters, name="send"),
    path("<int:run_id>/send-flagged/", views.send_flagged, name="send_flagged"),
    path("<int:run_id>/withdraw-flagged/", views.withdraw_flagged, name="withdraw_flagged"),
    path("<int:run_id>/scores/", views.scores, name="scores"),
    path("scenarios/", views.scenario_sets, name="scenario_sets"),
    path("scenarios/new/", views.edit, name="new_scenario_set"),
    path("scenarios/<int:set_id>/", views.edit, name="edit_scenario_set"),
    path("scenarios/<int:set_id>/download/", views.download, name="download_scenario_set"),
    path("scenarios/<int:set_id>/remove/", views.remove, name="remove_scenario_set"),
]
urlpatterns = [path("p/<slug:slug>/runs/", include(_pages))]
