from django.urls import include, path

from calibration.runs.views import results, runs, scenario_sets

app_name = "runs"
_pages = [
    path("", runs.run_list, name="list"),
    path("new/", runs.new_run, name="new"),
    path("<int:run_id>/", results.run_page, name="run"),
    path("<int:run_id>/conversations/", results.conversations, name="conversations"),
    path("<int:run_id>/compare/", results.compare, name="compare"),
    path("<int:run_id>/carry-on/", runs.carry_on, name="carry_on"),
    path("<int:run_id>/send/", runs.send_to_raters, name="send"),
    path("<int:run_id>/send-flagged/", runs.send_flagged, name="send_flagged"),
    path("<int:run_id>/scores/", results.scores, name="scores"),
    path("scenarios/", scenario_sets.scenario_sets, name="scenario_sets"),
    path("scenarios/new/", scenario_sets.edit, name="new_scenario_set"),
    path("scenarios/<int:set_id>/", scenario_sets.edit, name="edit_scenario_set"),
    path("scenarios/<int:set_id>/download/", scenario_sets.download, name="download_scenario_set"),
    path("scenarios/<int:set_id>/remove/", scenario_sets.remove, name="remove_scenario_set"),
]
urlpatterns = [path("p/<slug:slug>/runs/", include(_pages))]
