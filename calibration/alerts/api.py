"""Alerts and their destinations, through the API."""

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.api import ProjectAPIView
from annotate.accounts.navigation import address_of
from calibration.alerts.destinations import add_destination, destinations_of, remove_destination
from calibration.alerts.models import Alert, Delivery, Destination
from calibration.alerts.raising import acknowledge, alerts_of, open_alerts


class DeliverySerializer(serializers.ModelSerializer):
    class Meta:
        model = Delivery
        fields = read_only_fields = ["destination", "tries", "due", "sent", "failure"]


class AlertSerializer(serializers.ModelSerializer):
    open = serializers.BooleanField(source="is_open")
    deliveries = DeliverySerializer(many=True)

    class Meta:
        model = Alert
        fields = ["id", "kind", "criterion", "week", "detail", "created", "open", "acknowledged", "acknowledged_by"]
        fields += ["deliveries"]


class DestinationSerializer(serializers.ModelSerializer):
    address = serializers.CharField(write_only=True, help_text="An e-mail address, or a webhook's.")
    secret = serializers.CharField(read_only=True, help_text="Signs a webhook. Given once, as it is added.")

    class Meta:
        model = Destination
        fields, read_only_fields = ["id", "name", "address", "secret"], ["name"]


class Alerts(ProjectAPIView):
    serializer_class = AlertSerializer

    @extend_schema(
        operation_id="list_alerts", parameters=[OpenApiParameter("open", bool)], responses=AlertSerializer(many=True)
    )
    def get(self, request: Request, slug: str) -> Response:
        """The project's alerts, oldest first."""
        rows = alerts_of(self.member.project).prefetch_related("deliveries")
        if wanted := request.query_params.get("open"):
            rows = rows.filter(is_open=serializers.BooleanField().to_internal_value(wanted))
        return self.page_of(rows)


class Acknowledge(ProjectAPIView):
    serializer_class = AlertSerializer

    @extend_schema(operation_id="acknowledge_alert", request=None)
    def post(self, request: Request, slug: str, pk: int) -> Response:
        """Say that an alert has been seen. The first to say so stays on record."""
        project = self.member.project
        acknowledge(project, open_alerts(project).filter(pk=pk), self.member.user)
        return Response(AlertSerializer(get_object_or_404(alerts_of(project), pk=pk)).data)


class Destinations(ProjectAPIView):
    serializer_class = DestinationSerializer

    @extend_schema(operation_id="list_alert_destinations", responses=DestinationSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """Where alerts go."""
        return self.page_of(destinations_of(self.member.project))

    @extend_schema(operation_id="add_alert_destination", responses={201: DestinationSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Have new alerts sent to an address."""
        (given := DestinationSerializer(data=request.data)).is_valid(raise_exception=True)
        address, server = given.validated_data["address"], address_of(request, "accounts:home")[:-1]
        added, secret = add_destination(self.member.project, address, server, self.member.user)
        return Response(DestinationSerializer(added).data | ({"secret": secret} if secret else {}), status=201)


class OneDestination(ProjectAPIView):
    @extend_schema(operation_id="remove_alert_destination", responses={204: None})
    def delete(self, request: Request, slug: str, pk: int) -> Response:
        """Stop sending alerts there."""
        if not remove_destination(self.member.project, pk, self.member.user):
            raise Http404("There is no such destination.")
        return Response(status=204)


app_name = "alerts-api"
urlpatterns = [
    path("projects/<slug:slug>/alerts", Alerts.as_view(), name="alerts"),
    path("projects/<slug:slug>/alerts/<int:pk>/acknowledge", Acknowledge.as_view(), name="acknowledge"),
    path("projects/<slug:slug>/alert-destinations", Destinations.as_view(), name="destinations"),
    path("projects/<slug:slug>/alert-destinations/<int:pk>", OneDestination.as_view(), name="destination"),
]
