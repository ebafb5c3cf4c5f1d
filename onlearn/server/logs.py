"""Logs go to standard error: one JSON object a line, unless a person is watching."""

import logging
import sys

import structlog


def configure_logs() -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    # Plain tracebacks, because the richer ones print local variables, and those hold samples.
    rendering: list[structlog.typing.Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(processors=[formatter.remove_processors_meta, *rendering], foreign_pre_chain=shared)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("onlearn").setLevel(logging.INFO)
    logging.captureWarnings(True)
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("onlearn"),
        cache_logger_on_first_use=True,
    )
