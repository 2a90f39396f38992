"""Django's reading of a session and its user, by compiled queries. Nothing is cached, so a login ends at once."""

from typing import Any

from django.contrib.auth import BACKEND_SESSION_KEY
from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.db import connection
from django.utils import timezone

from annotate.accounts.models import User
from annotate.kit.database import PreparedQuery, fetch

BACKEND = "annotate.accounts.sessions.Backend"

_user = PreparedQuery(lambda pk: User.objects.filter(pk=pk, is_active=True))


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return _user.first(user_id)


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        live = "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s"
        if not (found := fetch(live, self.session_key, connection.ops.adapt_datetimefield_value(timezone.now()))):
            self._session_key = None
            return {}
        session = self.decode(found[0][0])
        # A login from before an upgrade names Django's own backend.
        return session | {BACKEND_SESSION_KEY: BACKEND} if BACKEND_SESSION_KEY in session else session
