from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from annotate.accounts.access import project_view
from annotate.accounts.models import Membership, Role


@project_view(Role.LEAD)
def judge(request: HttpRequest, member: Membership, pk: int = 0) -> HttpResponse:
    return redirect("scores:metrics", member.project.slug)
