"""The collector: records each field's end in the ledger, and summarises a run when its last field is in."""

import threading
from functools import partial

from phenostream_services.clinical import deliveries
from phenostream_services.collector import science
from phenostream_services.collector.cleaning import clean
from phenostream_services.collector.intake import Intake
from phenostream_services.collector.provisional import Provisional
from phenostream_services.collector.summaries import Summaries
from phenostream_services.collector.upgrades import upgrade_open_runs
from phenostream_services.platform.service import Service
from phenostream_services.platform.topics import DEAD_LETTERS

__all__ = ["mount"]


def mount(service: Service) -> None:
    provisional, summaries = Provisional(service), Summaries(service)
    intake = Intake(service.ledger, service.store, provisional.note, summaries.wake.set)

    def chores() -> None:
        summaries.start_ready_runs()
        clean(service.ledger, service.store)

    service.before_ready.append(partial(upgrade_open_runs, service.ledger))
    service.consume_stage("collector", intake.on_field, threads=4, handle_all=intake.on_fields)
    service.consume(DEAD_LETTERS, intake.on_dead_letter, threads=1)
    service.every(0.5, chores, summaries.wake)
    service.every(5, provisional.update, provisional.wake)
    service.every(5, intake.count_dead_letters, threading.Event())
    deliveries.mount(service)
    science.start_counters()
