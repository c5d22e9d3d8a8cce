"""Reports as Application Insights events, exceptions and metrics. Only the telemetry thread runs this.

It uses Azure Monitor's exporters without `configure_azure_monitor`, which would also patch the HTTP
libraries, copy attributes from the environment, and queue events again behind a limit of 2,048.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

from azure.core.pipeline.policies import RetryPolicy
from azure.monitor.opentelemetry.exporter import AzureMonitorLogExporter, AzureMonitorMetricExporter
from opentelemetry._logs import LogRecord, SeverityNumber
from opentelemetry.context import get_current
from opentelemetry.sdk._logs import ReadableLogRecord
from opentelemetry.sdk._logs.export import LogRecordExportResult
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from zonefix_function.telemetry import DECISION_EVENT, Decision, Fault, Report, Review

# Each has a handful of values. A name or a namespace would make a series for every object.
_COUNTED_BY = ("rule", "kind", "outcome", "server_dry_run")


class _RetryPosts(RetryPolicy[Any, Any]):
    """By default a POST isn't retried, so a kept connection that has gone stale would cost a batch."""

    def configure_retries(self, options: dict[str, Any]) -> dict[str, Any]:
        options["retry_on_methods"] = {"POST"}
        return super().configure_retries(options)


class Exporter:
    def __init__(self, connection_string: str) -> None:
        # At INFO, the Functions worker's level, they log several lines for every batch.
        for name in ("azure.core", "azure.monitor"):
            logging.getLogger(name).setLevel(logging.WARNING)
        options = {
            "connection_string": connection_string,
            "disable_offline_storage": True,
            "read_timeout": 30,
            "retry_policy": _RetryPosts(retry_total=3, retry_backoff_factor=0.25),
        }
        # The same role as the host's requests, so that the portal shows one app.
        self._resource = Resource({"service.name": os.environ.get("WEBSITE_SITE_NAME") or "zonefix"})
        self._records = AzureMonitorLogExporter(**options)
        reader = PeriodicExportingMetricReader(AzureMonitorMetricExporter(**options))
        self._metrics = MeterProvider([reader], self._resource, shutdown_on_exit=False)
        meter = self._metrics.get_meter("zonefix")
        self._decisions = meter.create_counter("zonefix.decisions")
        self._durations = meter.create_histogram("zonefix.review.duration", unit="ms")
        meter.create_counter("zonefix.starts").add(1)

    def send(self, reports: Sequence[Report]) -> None:
        """Events and exceptions go now. Metrics leave by themselves, once a minute."""
        records = []
        for report in reports:
            if isinstance(report, Review):
                labels = {"endpoint": report.endpoint, "status": report.status}
                labels["server_dry_run"] = report.server_dry_run
                self._durations.record(report.seconds * 1000, _as_text(labels))
            elif isinstance(report, Decision):
                fields = _as_text(report.fields)
                self._decisions.add(1, {name: fields[name] for name in _COUNTED_BY})
                event = {"microsoft.custom_event.name": DECISION_EVENT, **fields}
                records.append(self._record(report, SeverityNumber.INFO, event))
            else:
                exception = {
                    "exception.type": report.type_name,
                    "exception.message": "zonefix failed to review an object",
                    "exception.stacktrace": report.stack,
                }
                records.append(self._record(report, SeverityNumber.ERROR, exception))
        if records and self._records.export(records) is not LogRecordExportResult.SUCCESS:
            raise ConnectionError  # The library has retried, and logged the cause.

    def close(self) -> None:
        self._metrics.shutdown()

    def _record(
        self, report: Decision | Fault, severity: SeverityNumber, attributes: Mapping[str, str]
    ) -> ReadableLogRecord:
        trace = report.context.run(get_current)
        record = LogRecord(timestamp=report.time_ns, context=trace, severity_number=severity, attributes=attributes)
        return ReadableLogRecord(record, self._resource)


def _as_text(fields: Mapping[str, object]) -> dict[str, str]:
    """Dimensions are stored as text, and Python's `True` would not match the `true` of the log."""
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in fields.items()}
