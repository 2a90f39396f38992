"""The pages for logging in, for one's own account, for a project's people and for the activity log."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_http_methods, require_POST, require_safe

from annotate.accounts import logins, members, sign_on
from annotate.accounts.access import (
    may_create_projects,
    memberships,
    obstacle_to_reset,
    project_view,
    roles_to_offer,
    user_of,
)
from annotate.accounts.form_guard import carried_out, replaceable
from annotate.accounts.models import ActivityEntry, Invitation, Membership, Project, Role, User
from annotate.accounts.navigation import address_of, is_local
from annotate.accounts.sessions import BACKEND
from annotate.kit.paging import newest_first
from annotate.kit.words import counted
from annotate.refusals import Refusal

MOST_PEOPLE_A_LINK = 100
PURPOSE = "sign_on_purpose"  # The session's note of why the visitor went to the provider.
_PASSWORD_HELP = "At least 8 characters, and not a common password."


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    own = memberships(request.user)
    if len(own) == 1 and not own[0].is_lead:
        return redirect(_first_page(own[0]))
    context = {"projects": [(each, _first_page(each)) for each in own], "may_create": may_create_projects(request.user)}
    return render(request, "accounts/home.html", context | {"drafts": memberships(request.user, drafts=True)})


class ProjectForm(forms.Form):
    name = forms.CharField(
        label="Project name",
        max_length=200,
        widget=forms.TextInput(attrs={"autofocus": True}),
        help_text="Usually the chatbot that you are studying. Raters see it.",
    )


@require_http_methods(["GET", "POST"])
def new_project(request: HttpRequest) -> HttpResponse:
    if not may_create_projects(request.user):
        raise PermissionDenied("Only a lead or an admin can create a project.")
    form = ProjectForm(request.POST or None)
    name = form.cleaned_data["name"] if form.is_valid() else ""
    if any(each.project.name == name for each in memberships(request.user)):
        form.add_error("name", f"You already have a project named {name}. Open it, or choose another name.")
    if form.is_valid():
        project = members.create_project(members.free_slug(name), name, user_of(request))
        return redirect("studies:overview", project.slug)
    return render(request, "accounts/new_project.html", {"form": form})


def _first_page(member: Membership) -> str:
    return reverse("studies:overview" if member.is_lead else "ratings:rate", args=[member.project.slug])


class Login(LoginView):
    template_name = "accounts/login.html"
    extra_context = {"provider": sign_on.provider_name, "has_users": lambda: User.objects.exists()}


def _password_fields(label: str) -> tuple[forms.CharField, forms.CharField]:
    widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})
    return (
        forms.CharField(label=label, strip=False, widget=widget, help_text=_PASSWORD_HELP),
        forms.CharField(label="Type it again", strip=False, widget=widget),
    )


class NewUserForm(auth_forms.UserCreationForm):
    password1, password2 = _password_fields("Password")

    class Meta(auth_forms.UserCreationForm.Meta):
        model = User
        help_texts = {"username": "Letters and digits, with no spaces. An e-mail address works too."}


@login_not_required
@require_http_methods(["GET", "POST"])
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    link = logins.find_first_admin_link(secret)
    form = NewUserForm(request.POST or None)
    if form.is_valid():
        user = form.save(commit=False)
        logins.create_first_admin(link, user)
        _log_in(request, user)
        return redirect("accounts:home")
    return render(request, "accounts/setup.html", {"form": form})


@login_not_required
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = logins.find_link(Invitation, secret)
    if request.method == "POST" and isinstance(request.user, User):
        return redirect(_first_page(logins.accept_invitation(invitation, request.user)))
    form = NewUserForm(request.POST or None)
    if form.is_valid():
        member = logins.accept_invitation(invitation, form.save(commit=False))
        _log_in(request, member.user)
        return redirect(_first_page(member))
    context = {"form": form, "invitation": invitation, "secret": secret, "provider": sign_on.provider_name()}
    return render(request, "accounts/join.html", context)


class ResetPasswordForm(auth_forms.SetPasswordForm):
    new_password1, new_password2 = _password_fields("New password")


@login_not_required
@require_http_methods(["GET", "POST"])
def reset(request: HttpRequest, secret: str) -> HttpResponse:
    link = logins.find_reset(secret)
    form = ResetPasswordForm(link.member.user, request.POST or None)
    if form.is_valid():
        logins.use_reset(link, form.cleaned_data["new_password1"])
        _log_in(request, link.member.user)
        messages.success(request, "Your new password is set.")
        return redirect("accounts:home")
    return render(request, "accounts/reset.html", {"form": form})


def _log_in(request: HttpRequest, user: User) -> None:
    login(request, user, BACKEND)


@login_not_required
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    secret = request.POST.get("invitation")
    invitation = logins.find_link(Invitation, secret).pk if secret else None
    return _leave(request, invitation=invitation, next=request.POST.get("next", ""))


@require_POST
def link(request: HttpRequest) -> HttpResponse:
    return _leave(request, link=request.user.pk)


@require_POST
def unlink(request: HttpRequest) -> HttpResponse:
    sign_on.unlink_identities(user_of(request))
    messages.success(request, "Single sign-on is unlinked. Log in with your password.")
    return redirect("accounts:account")


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    identity = sign_on.identity_from_provider(request)
    purpose = request.session.pop(PURPOSE, {})
    if request.user.is_authenticated and purpose.get("link") == request.user.pk:
        sign_on.link_identity(identity, user_of(request))
        messages.success(request, "Single sign-on is linked. You can log in with it from now on.")
        return redirect("accounts:account")
    if invitation := Invitation.objects.filter(pk=purpose.get("invitation")).first():
        member = sign_on.join_by_sign_on(identity, invitation)
        _log_in(request, member.user)
        return redirect(_first_page(member))
    _log_in(request, sign_on.admitted_user(identity))
    wanted = purpose.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None)
    return redirect(wanted if is_ours else "accounts:home")


def _leave(request: HttpRequest, **purpose: object) -> HttpResponse:
    request.session[PURPOSE] = purpose
    return sign_on.send_to_provider(request, address_of(request, "accounts:sso_callback"))


@require_safe
def account(request: HttpRequest) -> HttpResponse:
    return _account_page(request)


class ChangePasswordForm(auth_forms.PasswordChangeForm):
    old_password = forms.CharField(
        label="Current password", strip=False, widget=forms.PasswordInput(attrs={"autocomplete": "current-password"})
    )
    new_password1, new_password2 = _password_fields("New password")


@require_POST
def password(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    form = ChangePasswordForm(user, request.POST)
    if not form.is_valid():
        return _account_page(request, password_form=form)
    logins.change_own_password(user, form.cleaned_data["new_password1"])
    update_session_auth_hash(request, user)
    messages.success(request, "Your password is changed, and you are logged out everywhere else.")
    return redirect("accounts:account")


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100)
    read_only = forms.BooleanField(label="It may only read", required=False)
    send_only = forms.BooleanField(label="It may only send conversations, as a chatbot does", required=False)

    def clean(self) -> None:
        if self.cleaned_data["read_only"] and self.cleaned_data["send_only"]:
            raise forms.ValidationError(logins.BOTH_LIMITS)


@require_POST
def new_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm(request.POST)
    if not form.is_valid():
        return _account_page(request, token_form=form)
    secret = logins.issue_token(user_of(request), **form.cleaned_data)
    return carried_out(_account_page(request, secret=secret), reverse("accounts:account"))


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(user_of(request).tokens, pk=pk)
    logins.revoke_token(token)
    messages.success(request, f"The token “{token.name}” no longer works.")
    return redirect("accounts:account")


def _account_page(request: HttpRequest, **shown: Any) -> HttpResponse:
    user = user_of(request)
    context = {
        "password_form": ChangePasswordForm(user),
        "token_form": TokenForm(),
        "tokens": user.tokens.filter(revoked=None).order_by("-pk"),
        "provider": sign_on.provider_name(),
    }
    return render(request, "accounts/account.html", context | shown)


class InvitationForm(forms.Form):
    label = forms.CharField(label="Who it is for (optional)", max_length=100, required=False)
    role = forms.ChoiceField()  # Holds its place in the form.
    people = forms.IntegerField(label="People", min_value=1, max_value=MOST_PEOPLE_A_LINK, initial=1)

    def __init__(self, member: Membership, data: Any = None) -> None:
        super().__init__(data)
        self.fields["role"] = forms.ChoiceField(choices=[(role, Role(role).label) for role in roles_to_offer(member)])


@project_view(Role.LEAD, "GET", "POST")
def people(request: HttpRequest, member: Membership) -> HttpResponse:
    form, context = InvitationForm(member, request.POST or None), {}
    if form.is_valid():
        context = _shown_link(request, "accounts:join", logins.invite(member, **form.cleaned_data))
        form = InvitationForm(member)
    everyone = member.project.memberships.order_by("-active", "user__username")
    still_open = Invitation.objects.live().filter(project=member.project)
    context |= {
        "form": form,
        "people": everyone.values_list("pk", "user__username", "role", "active", "user__last_login"),
        "invitations": still_open.select_related("made_by").order_by("pk"),
        "offered": roles_to_offer(member),
    }
    page = render(request, "accounts/people.html", context)
    return carried_out(page, request.path) if "link" in context else page


@project_view(Role.LEAD, "POST")
def withdraw(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    if logins.withdraw_invitation(get_object_or_404(member.project.invitations, pk=pk), member):
        messages.success(request, "That link no longer works.")
    else:
        messages.warning(request, "That link had already been used or withdrawn. Look below for who has joined.")
    return redirect("accounts:people", member.project.slug)


@replaceable("membership")
def _standing(project: Project, pk: int) -> str:
    target = get_object_or_404(project.memberships, pk=pk)
    return f"{target.user}: {target.role}" + ("" if target.active else ", deactivated")


@project_view(Role.ADMIN, "GET", "POST")
def person(request: HttpRequest, member: Membership, pk: int) -> HttpResponse:
    target = get_object_or_404(member.project.memberships.select_related("user"), pk=pk)
    context = {"person": target, "roles": Role.choices, "obstacle": obstacle_to_reset(target, member.user)}
    try:
        if request.POST.get("action") == "reset":
            context |= _shown_link(request, "accounts:reset", logins.offer_reset(target, member.user))
            return carried_out(render(request, "accounts/person.html", context), request.path)
        if request.method == "POST":
            messages.success(request, _change(target, request.POST, member))
            # Admins who have just changed their own role may no longer see the list.
            is_self = target.user == member.user
            return redirect("accounts:home") if is_self else redirect("accounts:people", member.project.slug)
    except Refusal as refusal:
        return render(request, "accounts/person.html", context | {"refusal": refusal}, status=400)
    return render(request, "accounts/person.html", context)


def _change(target: Membership, posted: Any, by: Membership) -> str:
    match posted.get("action"):
        case "role" if posted.get("role") == target.role:
            return f"The role of {target.user} was {target.role} already, so nothing changed."
        case "role":
            withdrawn = members.change_role(target, posted.get("role", ""), by.user)
            return f"The role of {target.user} is now {target.role}.{_links_withdrawn(withdrawn)}"
        case "deactivate":
            withdrawn = members.deactivate(target, by.user)
            return f"{target.user} is deactivated. Their ratings still count.{_links_withdrawn(withdrawn)}"
        case "reactivate":
            members.reactivate(target, by.user)
            return f"{target.user} can work on this project again."
    raise Refusal("Nothing was changed. Use one of this page's buttons.")


def _links_withdrawn(count: int) -> str:
    return f" Withdrew {counted(count, 'open invitation')} that they made or joined by." if count else ""


def _shown_link(request: HttpRequest, name: str, secret: str) -> dict[str, Any]:
    address = address_of(request, name, secret)
    return {"link": address, "is_local": is_local(address)}


@project_view(Role.LEAD)
def activity_log(request: HttpRequest, member: Membership) -> HttpResponse:
    return _log_page(request, member.project.activity_entries.all())


@require_safe
def server_activity_log(request: HttpRequest) -> HttpResponse:
    """What belongs to no project: tokens, passwords, and projects since deleted."""
    if not user_of(request).is_superuser:
        raise PermissionDenied("Only the server's own admin can read this log.")
    return _log_page(request, ActivityEntry.objects.filter(project=None))


def _log_page(request: HttpRequest, entries: QuerySet[ActivityEntry]) -> HttpResponse:
    if words := request.GET.get("q", "").replace("\0", "").strip()[:200]:
        entries = entries.filter(Q(actor__icontains=words) | Q(summary__icontains=words))
    return render(request, "accounts/activity.html", {"page": newest_first(request, entries), "words": words})
