from django.contrib.auth.views import LogoutView
from django.urls import path

from annotate.accounts import views

app_name = "accounts"
urlpatterns = [
    path("", views.home, name="home"),
    path("projects/new/", views.new_project, name="new_project"),
    path("login/", views.Login.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("setup/<slug:secret>/", views.setup, name="setup"),
    path("join/<slug:secret>/", views.join, name="join"),
    path("reset/<slug:secret>/", views.reset, name="reset"),
    path("sso/start/", views.start, name="sso_start"),
    path("sso/callback/", views.callback, name="sso_callback"),
    path("account/", views.account, name="account"),
    path("account/password/", views.password, name="password"),
    path("account/tokens/", views.new_token, name="new_token"),
    path("account/tokens/<int:pk>/revoke/", views.revoke, name="revoke_token"),
    path("account/sso/link/", views.link, name="sso_link"),
    path("account/sso/unlink/", views.unlink, name="sso_unlink"),
    path("audit/", views.server_activity_log, name="server_audit"),
    path("p/<slug:slug>/people/", views.people, name="people"),
    path("p/<slug:slug>/people/<int:pk>/", views.person, name="person"),
    path("p/<slug:slug>/people/invitations/<int:pk>/withdraw/", views.withdraw, name="withdraw_invitation"),
    path("p/<slug:slug>/audit/", views.activity_log, name="audit"),
]
