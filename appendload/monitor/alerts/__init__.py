"""Tells a webhook of each problem once, and once more when it clears."""

from appendload.monitor.alerts.alert import Alert, Look, alert_for
from appendload.monitor.alerts.log import AlertLog
from appendload.monitor.alerts.webhook import call

__all__ = ["Alert", "AlertLog", "Look", "alert_for", "call"]
