"""The server's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "pyqa_requests", "Requests answered", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "pyqa_request_seconds",
            "From a request's head to its answer",
            ["route"],
            registry=registry,
            buckets=_SECONDS,
        )
        self.batch_requests = Histogram(
            "pyqa_batch_requests",
            "Requests in each batch",
            ["lane"],
            registry=registry,
            buckets=[2**power for power in range(9)],
        )
        self.waiting = Gauge(
            "pyqa_waiting_requests", "Requests waiting for a batch", ["lane"], registry=registry
        )
