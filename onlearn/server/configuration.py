"""Puts settings into force, at the start and again on SIGHUP."""

from collections.abc import Callable
from functools import partial

import structlog
from msgspec.structs import replace

from onlearn.engine.operations import manage
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Budgets, Engine
from onlearn.protocol.errors import OnlearnError
from onlearn.protocol.operations.models import CreateRequest
from onlearn.protocol.requests import Ordering
from onlearn.server.dispatcher import Dispatcher
from onlearn.server.logging.setup import set_level
from onlearn.server.settings import FIXED, BadSettings, DaemonSettings

log = structlog.get_logger()


def budgets(settings: DaemonSettings) -> Budgets:
    return Budgets(settings.memory_budget, settings.disk_budget)


class Configuration:
    def __init__(
        self,
        engine: Engine,
        dispatcher: Dispatcher,
        settings: DaemonSettings,
        read_again: Callable[[], DaemonSettings],
    ) -> None:
        self._engine = engine
        self._dispatcher = dispatcher
        self._read_again = read_again
        # ZeroMQ was told of it when the sockets were bound.
        self._largest_request = settings.limits.request_bytes
        for declared in self._adopt(settings):
            self._declare(declared)

    def reload(self) -> None:
        """Runs on the serving thread. Nothing changes unless all of the new settings are good."""
        old = self.settings
        try:
            new = self._read_again()
            waiting = [name for name in FIXED if getattr(new, name) != getattr(old, name)]
            new = replace(new, **{name: getattr(old, name) for name in FIXED})
            if new.limits.request_bytes > self._largest_request:
                waiting.append("limits.request_bytes")
                new = replace(new, limits=replace(new.limits, request_bytes=self._largest_request))
            models = self._adopt(new)
        except BadSettings as problem:
            log.error("reload_refused", cause=str(problem))
            return
        for declared in models:
            self._dispatcher.work_on(declared.model, Ordering.IN_ORDER, partial(self._declare, declared))
        if waiting:
            log.warning("restart_needed", settings=waiting)
        changed = [
            name for name in DaemonSettings.__struct_fields__ if getattr(new, name) != getattr(old, name)
        ]
        log.info("settings_reloaded", changed=changed)

    def _adopt(self, settings: DaemonSettings) -> list[CreateRequest]:
        engine, models = self._engine, settings.declared()
        for declared in models:
            try:
                # One that exists may have lost its plugin, which must not keep the others from starting.
                if declared.model not in engine.catalog.names:
                    manage.plan(engine, declared, settings.limits)
            except OnlearnError as error:
                raise BadSettings(f"[models.{declared.model}]: {error.message}") from None
        self.settings = settings
        engine.limits, engine.budgets = settings.limits, budgets(settings)
        engine.cache.budget = settings.memory_budget
        set_level(settings.log_level)
        return models

    def _declare(self, declared: CreateRequest) -> None:
        engine = self._engine
        try:
            manage.create(engine, declared, RequestContext())
            if manage.would_change(engine.handle(declared.model).record, declared):
                manage.configure(engine, declared, RequestContext())
        except OnlearnError as error:
            log.error("declaration_failed", model=declared.model, cause=error.message)
