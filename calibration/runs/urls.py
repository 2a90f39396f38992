from django.urls import include, path

from calibration.runs import rating_views, scenario_views, views

app_name = "runs"
_pages = [
    path("", views.run_list, name="list"),
    path("new/", views.new_run, name="new"),
    path("<int:run_id>/", views.run_page, name="run"),
    path("<int:run_id>/conversations/", views.conversations, name="conversations"),
    path("<int:run_id>/compare/", views.compare, name="compare"),
    path("<int:run_id>/carry-on/", views.carry_on, name="carry_on"),
    path("<int:run_id>/score/", views.score_missing, name="score_missing"),
    path("<int:run_id>/send/", rating_views.send_to_raters, name="send"),
    path("<int:run_id>/send-flagged/", rating_views.send_flagged, name="send_flagged"),
    path("<int:run_id>/withdraw-flagged/", rating_views.withdraw_flagged, name="withdraw_flagged"),
    path("<int:run_id>/scores/", views.scores, name="scores"),
    path("scenarios/", scenario_views.set_list, name="scenario_sets"),
    path("scenarios/new/", scenario_views.new_set, name="new_scenario_set"),
    path("scenarios/new/yaml/", scenario_views.yaml_page, name="new_scenario_set_yaml"),
    path("scenarios/<int:set_id>/", scenario_views.set_page, name="scenario_set"),
    path("scenarios/<int:set_id>/yaml/", scenario_views.yaml_page, name="scenario_set_yaml"),
    path("scenarios/<int:set_id>/scenario/", scenario_views.scenario, name="scenario"),
    path("scenarios/<int:set_id>/scenario/remove/", scenario_views.remove_scenario, name="remove_scenario"),
    path("scenarios/<int:set_id>/download/", scenario_views.download, name="download_scenario_set"),
    path("scenarios/<int:set_id>/remove/", scenario_views.remove_set, name="remove_scenario_set"),
]
urlpatterns = [path("p/<slug:slug>/runs/", include(_pages))]
