from django.urls import include, path

from annotate.ratings.views import adjudication, checks, notes, queue, rate

app_name = "ratings"
_rater = [
    path("", rate.rate, name="rate"),
    path("history/", rate.history, name="history"),
    path("back/", rate.back, name="back"),
    path("topics/", rate.topics, name="topics"),
    path("<int:pk>/", rate.assignment, name="assignment"),
    path("<int:pk>/skip/", rate.skip, name="skip"),
    path("<int:pk>/draft/", rate.draft, name="draft"),
    path("<int:pk>/quote/", rate.quote, name="quote"),
    path("<int:pk>/flag/", rate.flag, name="flag"),
]
_lead = [
    path("", queue.queue, name="queue"),
    path("draw/", queue.new_draw, name="new_draw"),
    path("draws/<int:pk>/", queue.change_draw, name="change_draw"),
    path("choose/", queue.choose, name="choose"),
    path("close/", queue.close, name="close"),
    path("pilot/", checks.pilot, name="pilot"),
    path("examples/", checks.examples, name="examples"),
    path("examples/<int:pk>/", checks.key, name="key"),
    path("examples/<int:pk>/retire/", checks.retire, name="retire"),
    path("practice/<int:pk>/", checks.decide, name="decide_practice"),
    path("flags/", queue.flags, name="flags"),
    path("flags/<int:pk>/resolve/", queue.resolve, name="resolve_flag"),
    path("settings/", queue.settings, name="settings"),
]
urlpatterns = [
    path("p/<slug:slug>/queue/", include(_lead)),
    path("p/<slug:slug>/rate/", include(_rater)),
    path("p/<slug:slug>/notes/", notes.notes, name="notes"),
    path("p/<slug:slug>/adjudicate/", adjudication.disagreements, name="adjudicate"),
    path("p/<slug:slug>/adjudicate/<int:pk>/", adjudication.decide, name="adjudicate_one"),
]
