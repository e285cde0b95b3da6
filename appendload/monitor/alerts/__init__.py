"""Tells a webhook of each problem once, and once more when it clears."""

from appendload.monitor.alerts.alert import Alert, Observed, alert_for
from appendload.monitor.alerts.log import AlertLog
from appendload.monitor.alerts.webhook import call

__all__ = ["Alert", "AlertLog", "Observed", "alert_for", "call"]
