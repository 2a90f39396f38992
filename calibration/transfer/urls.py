from django.urls import path

from calibration.transfer.views import exports, imports, study, undoing

urlpatterns = [
    path("projects/start/", study.start, name="start"),
    path("p/<slug:slug>/draft/", study.draft, name="draft"),
    path("p/<slug:slug>/import/", imports.import_page, name="import"),
    path("p/<slug:slug>/import/<int:pk>/", imports.upload_page, name="upload"),
    path("p/<slug:slug>/import/<int:pk>/discard/", imports.discard, name="discard_upload"),
    path("p/<slug:slug>/import/mappings/remove/", imports.remove_saved_mapping, name="remove_mapping"),
    path("p/<slug:slug>/import/undo/", undoing.past_imports, name="past_imports"),
    path("p/<slug:slug>/import/undo/<int:pk>/", undoing.undo_import, name="undo_import"),
    path("p/<slug:slug>/metrics/<int:metric_id>/remove/", undoing.remove_metric, name="remove_metric"),
    path("p/<slug:slug>/export/", exports.export_page, name="export"),
    path("p/<slug:slug>/export/archive/", exports.archive, name="download_archive"),
    path("p/<slug:slug>/export/<slug:what>/", exports.download, name="download"),
    path("p/<slug:slug>/transcripts/<int:pk>/delete/", exports.delete_transcript_page, name="delete_transcript"),
    path("p/<slug:slug>/export/project/delete/", exports.delete_project_page, name="delete_project"),
]
