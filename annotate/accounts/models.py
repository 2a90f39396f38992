import secrets
from functools import partial
from typing import Self

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone


class User(AbstractUser):
    """A login. A superuser is an admin of every project."""

    logins_ended = models.PositiveIntegerField(default=0, help_text="Raising it logs the user out everywhere.")

    class Meta(AbstractUser.Meta):
        db_table = "accounts_user"

    def get_session_auth_hash(self) -> str:
        return f"{super().get_session_auth_hash()}.{self.logins_ended}"


class Identity(models.Model):
    """Who a user is at a single sign-on provider. Never matched by e-mail address, which people can change."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        db_table = "accounts_identity"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_an_identity")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Project(models.Model):
    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    seed = models.CharField(
        max_length=32, default=partial(secrets.token_hex, 8), help_text="Fixes the random order of its transcripts."
    )
    simulated = models.BooleanField(default=False, help_text="Its ratings were not made by people.")
    draft = models.BooleanField(default=False, help_text="It is still being made from a file, and is hidden.")
    deleted = models.DateTimeField(null=True, help_text="When its deletion began. It is hidden as a draft then.")
    time_zone = models.CharField(max_length=64, default="UTC", help_text="Of its weeks, and of times that name none.")
    masks = models.BooleanField(default=False, help_text="Whatever comes in is masked.")
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "accounts_project"

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """In rising order: each may do all that the one before may."""

    RATER = "rater"
    LEAD = "lead"
    ADMIN = "admin"


class Membership(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=8, choices=Role)
    active = models.BooleanField(default=True)

    class Meta:
        db_table = "accounts_membership"
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_a_project")]

    def __str__(self) -> str:
        return f"{self.user} ({self.role} of {self.project})"

    def is_at_least(self, role: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def is_lead(self) -> bool:
        return self.is_at_least(Role.LEAD)

    @property
    def is_admin(self) -> bool:
        return self.is_at_least(Role.ADMIN)


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    read_only = models.BooleanField(default=False)
    send_only = models.BooleanField(default=False, help_text="It may add conversations, and nothing else.")
    created = models.DateTimeField(default=timezone.now)
    revoked = models.DateTimeField(null=True)

    class Meta:
        db_table = "accounts_token"

    def __str__(self) -> str:
        return self.name


class LinkQuerySet(models.QuerySet):
    def live(self) -> Self:
        return self.filter(uses_left__gt=0, expires__gt=timezone.now())


class SecretLink(models.Model):
    """An address that lets in whoever holds it. Only its hash is stored."""

    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()
    uses_left = models.PositiveIntegerField(default=1)

    objects = LinkQuerySet.as_manager()

    class Meta:
        abstract = True


class FirstAdminLink(SecretLink):
    class Meta:
        db_table = "accounts_firstadminlink"

    def __str__(self) -> str:
        return "a link to set up the first admin"


class Invitation(SecretLink):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=8, choices=Role)
    label = models.CharField(max_length=100, blank=True, help_text="Whom it was meant for.")
    made_by = models.ForeignKey(User, models.CASCADE, related_name="+")
    accepted_by = models.ManyToManyField(User, related_name="+", db_table="accounts_invitation_accepted_by")

    class Meta:
        db_table = "accounts_invitation"

    def __str__(self) -> str:
        return f"an invitation with the {self.role} role" + (f", for {self.label}" if self.label else "")


class PasswordReset(SecretLink):
    member = models.ForeignKey(Membership, models.CASCADE, related_name="+")
    made_by = models.ForeignKey(User, models.CASCADE, related_name="+")

    class Meta:
        db_table = "accounts_passwordreset"

    def __str__(self) -> str:
        return f"a password reset for {self.member.user}"


class ActivityEntry(models.Model):
    """Who changed what. Names are copied in, so that an entry outlives its user and its project."""

    project = models.ForeignKey(Project, models.SET_NULL, null=True, related_name="activity_entries")
    project_slug = models.CharField(max_length=64, blank=True)
    actor = models.CharField(max_length=150, blank=True, help_text="Empty: the command line.")
    action = models.CharField(max_length=50)
    summary = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "accounts_auditentry"

    def __str__(self) -> str:
        return self.summary


class Submission(models.Model):
    """A form that was sent lately, so that sending it again does nothing."""

    key = models.CharField(max_length=64, primary_key=True)
    led_to = models.TextField(blank=True, help_text="The address that it led to. Empty while it is being carried out.")
    sent = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "accounts_submission"

    def __str__(self) -> str:
        return self.key


class KeyedRequest(models.Model):
    """A request to the API that came with an idempotency key lately, and its answer."""

    key = models.CharField(max_length=64, unique=True, help_text="A digest of its user, project and key.")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="keyed_requests")
    fingerprint = models.CharField(max_length=64, help_text="Of its method, address and body.")
    answer = models.BinaryField(help_text="Encrypted.")
    quotes = models.BooleanField(help_text="The answer may hold a conversation, so it goes when any is deleted.")
    sent = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "accounts_keyedrequest"

    def __str__(self) -> str:
        return self.key


def lock_project(pk: int) -> Project:
    """Makes those who call it take turns, each until its transaction ends. Rows that point to it can still be added."""
    return Project.objects.select_for_update(no_key=True).get(pk=pk)
