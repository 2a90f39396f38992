"""Django's settings. docs/reference/settings.md lists the environment variables."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from annotate.config import environment

HOME = environment.home()
SECRET_KEY = environment.secret_key(HOME)
DEBUG = os.environ.get("CALIBRATER_DEBUG") == "1"

# A wheel holds templates/ and static/ inside the package; a checkout, beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "template_partials",
    "annotate.accounts",
    "annotate.jobs",
    "annotate.rubrics",
    "annotate.transcripts",
    "annotate.ratings",
    "annotate.operations",
    "calibration.scores",
    "calibration.reports",
    "calibration.alerts",
    "calibration.runs",
    "annotate.config.apps.ExperimentsApp",
    "calibration.judges",
    "calibration.themes",
    "calibration.plans",
    "calibration.monitoring",
    "annotate.config.apps.TransferApp",
    "calibration.intake",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "annotate.operations.logs.log_requests",
    "csp.middleware.CSPMiddleware",
    "annotate.kit.middleware.never_store",
    "annotate.kit.middleware.refuse_nul",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "annotate.kit.middleware.LoginRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotate.accounts.form_guard.OnlyOnce",
    "annotate.kit.middleware.ShowRefusals",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "annotate.config.urls"
WSGI_APPLICATION = "annotate.config.wsgi.application"
TEST_RUNNER = "tests.runner.PytestRunner"
USE_I18N = False
TIME_ZONE = os.environ.get("CALIBRATER_TIME_ZONE", "UTC")

DATABASES = {"default": environment.database(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "annotate.accounts.navigation.navigation",
            ],
            "libraries": {
                "markdown": "annotate.transcripts.tags",
                "jobs": "annotate.jobs.tags",
                "rubrics": "annotate.rubrics.tags",
                "reports": "calibration.reports.tags",
                "drawing": "calibration.reports.views.drawing",
                "robustness": "calibration.experiments.tags",
                "judges": "calibration.judges.tags",
                "alerts": "calibration.alerts.tags",
                "monitoring": "calibration.monitoring.tags",
                "intake": "calibration.intake.views",
                "urgent": "calibration.dashboard.tags",
            },
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "annotate.accounts.form_guard",
                "annotate.kit.tags",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # So that no collectstatic step is needed.

# The sidebar's entries, each with its tabs: (label, URL name, least role). An entry opens its first tab.
# In strings, since the pages belong to both halves.
PROJECT_PAGES = {
    "Overview": [
        ("Overview", "studies:overview", "lead"),
        ("Plan", "plans:plan", "lead"),
    ],
    "Conversations": [
        ("Transcripts", "studies:transcripts", "lead"),
        ("Import", "studies:import", "lead"),
        ("Runs", "runs:list", "lead"),
        ("Scenarios", "runs:scenario_sets", "lead"),
    ],
    "Questions": [
        ("Rubric", "rubrics:rubric", "lead"),
        ("First look", "themes:first_look", "lead"),
    ],
    "Ratings": [
        ("Queue", "ratings:queue", "lead"),
        ("Rate", "ratings:rate", "rater"),
        ("Pilot", "ratings:pilot", "lead"),
        ("Practice and gold", "ratings:examples", "lead"),
        ("Disputes", "ratings:adjudicate", "lead"),
        ("Notes", "ratings:notes", "lead"),
        ("Flags", "ratings:flags", "lead"),
        ("Settings", "ratings:settings", "lead"),
    ],
    "Judges": [
        ("Judges", "judges:judges", "lead"),
        ("Metrics", "scores:metrics", "lead"),
        ("Endpoints", "scores:endpoints", "lead"),
        ("Models", "training:models", "lead"),
        ("Safety benchmark", "training:benchmarks", "lead"),
        ("Robustness check", "training:robustness", "lead"),
    ],
    "Certificate": [
        ("Report", "reports:latest", "lead"),
        ("For the board", "reports:board", "lead"),
        ("Thresholds", "reports:releases", "admin"),
    ],
    "Watch": [
        ("Weeks", "monitoring:weeks", "lead"),
        ("Flagged", "monitoring:flags", "lead"),
        ("Alerts", "alerts:list", "lead"),
        ("Set-up", "monitoring:setup", "lead"),
    ],
    "Project": [
        ("People", "accounts:people", "lead"),
        ("Export", "studies:export", "lead"),
        ("Jobs", "jobs:list", "lead"),
        ("Activity log", "accounts:audit", "lead"),
    ],
}

# Who gets in.
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "annotate.accounts.sessions.Backend"]
SESSION_ENGINE = "annotate.accounts.sessions"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ["UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword"]
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "accounts:login"
LOGIN_REDIRECT_URL = "accounts:home"
SINGLE_SIGN_ON = {
    key: os.environ.get(f"CALIBRATER_OIDC_{key.upper()}", "")
    for key in ["issuer", "client_id", "client_secret", "name"]
}
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = 0.25  # Hours.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "accounts/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

# Where the server is, and what browsers may do with its pages.
PUBLIC_URL = os.environ.get("CALIBRATER_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if PUBLIC_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^readyz$"]
    SECURE_HSTS_SECONDS = 31_536_000
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
DATA_UPLOAD_MAX_NUMBER_FIELDS = 100_000  # A long conversation has a field for each turn and criterion.
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 2**20
# Hosts and networks on private addresses that a chatbot's or judge's endpoint may name.
ALLOWED_PRIVATE_HOSTS = environment.listed("CALIBRATER_ALLOWED_PRIVATE_HOSTS")
# Hub names or folders that a rubric on this server may name as a scorer's model, beyond the built-in ones.
ALLOWED_MODELS = environment.listed("CALIBRATER_ALLOWED_MODELS")
TRAINED_MODEL_FINDER = "calibration.experiments.store.trained_model"

_MAIL = environment.mail()
EMAIL_HOST, EMAIL_PORT, EMAIL_TIMEOUT = _MAIL["host"], _MAIL["port"], 10
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _MAIL["login"]
EMAIL_USE_SSL, EMAIL_USE_TLS = _MAIL["tls"]
DEFAULT_FROM_EMAIL = (
    os.environ.get("CALIBRATER_EMAIL_FROM") or f"calibrater@{urlsplit(PUBLIC_URL).hostname or 'localhost'}"
)
IDLE_CLOSER = "calibration.intake.closing.close_idle"
IS_WATCHED = "calibration.monitoring.access.is_watched"

BROKER = environment.broker(HOME)
JOB_LEASE_SECONDS = float(os.environ.get("CALIBRATER_JOB_LEASE_SECONDS", 30))
SCHEDULE_SECONDS = float(os.environ.get("CALIBRATER_SCHEDULE_SECONDS", "inf"))

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["annotate.accounts.api_settings.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["annotate.accounts.api_settings.TokenAllows"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "annotate.accounts.api_settings.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,  # The schema describes the routes, so OPTIONS need not.
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "annotate.accounts.api_settings.Cursor",
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": "12000/minute"},
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotate.accounts.api.error_response",
    "PAGE_SIZE": 200,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "calibrater",
    "VERSION": "1",
    "POSTPROCESSING_HOOKS": ["annotate.operations.api.add_errors"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "COMPONENT_SPLIT_REQUEST": True,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "annotate.operations.logs.JsonFormatter"}, "plain": {}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain" if DEBUG else "json"}},
    "root": {"handlers": ["stderr"], "level": os.environ.get("CALIBRATER_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        "celery": {"level": "WARNING"},
        "httpcore": {"level": "WARNING"},  # It would name a webhook's host.
        "waitress.queue": {"level": "ERROR"},
    },
}
