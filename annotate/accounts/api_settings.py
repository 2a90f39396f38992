"""The classes that REST framework's settings name. It loads them before any view can be defined."""

import re
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotFound
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import CursorPagination
from rest_framework.permissions import SAFE_METHODS, BasePermission

from annotate.accounts.access import live_token
from annotate.accounts.models import Token, User


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        if (token := live_token(key)) is None:
            raise AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class TokenAllows(BasePermission):
    message = ""

    def has_permission(self, request: Any, view: Any) -> bool:
        if request.auth is None:
            return False
        if request.auth.send_only:
            self.message = "This token may only send conversations."
            return request.method == "POST" and getattr(view, "takes_conversations", False)
        self.message = "This token may only read."
        return request.method in SAFE_METHODS or not request.auth.read_only


class AlwaysJson(DefaultContentNegotiation):
    """Lets a request that accepts only CSV reach the export that writes it."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


class Cursor(CursorPagination):
    ordering = "pk"
    page_size_query_param = "page_size"
    max_page_size = 1000

    def decode_cursor(self, request: Any) -> Any:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch("[0-9]{1,18}", str(cursor.position)):
            raise NotFound(self.invalid_cursor_message)
        return cursor
