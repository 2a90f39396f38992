from django.urls import URLPattern, URLResolver, include, path

from calibration.reports.views import board, criterion, drawing, planning, releases, report, seal

app_name = "reports"

of_a_criterion = [
    path("", criterion.in_short, name="criterion"),
    path("metrics/", criterion.metrics, name="statistics"),
    path("agreement/", criterion.agreement, name="agreement"),
    path("sample/", planning.sample, name="sample"),
    path("audits/", planning.audits, name="audits"),
    path("metrics/<int:index>/", criterion.metric, name="metric"),
    path("metrics/<int:index>/explore/", criterion.explorer, name="explorer"),
]
reports: list[URLPattern | URLResolver] = [
    path("", report.latest, name="latest"),
    path("calibrate/", report.calibrate, name="calibrate"),
    path("board/", board.latest, name="board"),
    path("history/", report.history, name="history"),
    path("queue/", planning.queue_more, name="queue_more"),
    path("draw/", drawing.draw, name="draw"),
    path("drawn/", planning.explain_imports, name="drawn"),
    path("learning-set/", seal.set_aside, name="set_aside"),
    path("seal/lift/", seal.lift, name="lift_seal"),
    path("seal/open/<int:pk>/", seal.open_one, name="open_sealed"),
    path("<int:number>/", report.numbered, name="report"),
    path("<int:number>/report.json", report.as_json, name="json"),
    path("<int:number>/report.html", board.printable, name="printable"),
    path("<int:number>/write/", board.write, name="write"),
    path("<int:number>/sign/", board.sign, name="sign"),
    path("<int:number>/replay/", report.replay, name="replay"),
    # By position, since a criterion's id may hold any character.
    path("<int:number>/criteria/<int:position>/", include(of_a_criterion)),
]
thresholds = [
    path("", releases.releases, name="releases"),
    path("from-report/<int:number>/", releases.from_report, name="release"),
    path("<int:number>/download/", releases.download, name="download"),
    path("<int:number>/restore/", releases.restore, name="restore"),
]
urlpatterns = [path("p/<slug:slug>/reports/", include(reports)), path("p/<slug:slug>/thresholds/", include(thresholds))]
