from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseFailure
from django.db import connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from annotate.jobs.models import Lane
from annotate.jobs.work import has_worker


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """200 when pages can be served."""
    return _answer({"database": _database_answers()})


@login_not_required
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """200 when jobs will be done too."""
    database = _database_answers()
    return _answer({"database": database} | {f"{lane}_worker": database and has_worker(lane) for lane in Lane.values})


def _answer(checks: dict[str, bool]) -> JsonResponse:
    return JsonResponse(checks, status=200 if all(checks.values()) else 503)


def _database_answers() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseFailure:
        return False
    return True
