from django.urls import path

from calibration.transfer.views import exports, imports

urlpatterns = [
    path("p/<slug:slug>/import/", imports.import_page, name="import"),
    path("p/<slug:slug>/import/<int:pk>/", imports.upload_page, name="upload"),
    path("p/<slug:slug>/import/<int:pk>/discard/", imports.discard, name="discard_upload"),
    path("p/<slug:slug>/export/", exports.export_page, name="export"),
    path("p/<slug:slug>/export/archive/", exports.download_archive, name="download_archive"),
    path("p/<slug:slug>/export/<slug:what>/", exports.download, name="download"),
    path("p/<slug:slug>/transcripts/<int:pk>/delete/", exports.delete_transcript_page, name="delete_transcript"),
    path("p/<slug:slug>/export/project/delete/", exports.delete_project_page, name="delete_project"),
]
