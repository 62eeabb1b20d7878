"""The `phenostream-serve` command."""

import os
import sys
from contextlib import ExitStack
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from phenostream.cli import run
from phenostream.data.errors import InputError

if TYPE_CHECKING:
    from phenostream_services.platform.config import Config
    from phenostream_services.platform.ledger import Ledger

SERVICES = {
    "gateway": "Take runs and fields from users, by gRPC and REST.",
    "tiling": "Decode, survey and cut up images.",
    "detection": "Find and measure objects.",
    "classification": "Give patches their votes.",
    "anomaly": "Score cells against a model of normal ones.",
    "novelty": "Fit and apply scorers.",
    "collector": "Record how fields end, and summarise runs.",
}
app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    help="Run Phenostream as a service. Settings are environment variables; see docs/services.md.",
)
app.add_typer(token := typer.Typer(help="Manage projects' tokens."), name="token")
app.add_typer(dead := typer.Typer(help="Messages that could not be handled, of every project."), name="dead-letters")
app.add_typer(sent := typer.Typer(help="Clinical results that have not been delivered."), name="deliveries")


def _config() -> "Config":
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from phenostream_services.platform.config import Config

    try:
        config = Config()
        config.home.mkdir(0o700, parents=True, exist_ok=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"PHENOSTREAM_{' '.join([str(first['loc'][0]).upper(), *map(str, first['loc'][1:])])}: {first['msg']}"
        ) from error
    except SettingsError as error:
        raise InputError("PHENOSTREAM_DESTINATIONS is not JSON") from error
    except OSError as error:
        raise InputError(f"cannot make the home folder; set PHENOSTREAM_HOME ({error})") from error
    if bool(config.tls_cert) != bool(config.tls_key):
        raise InputError("set both PHENOSTREAM_TLS_CERT and PHENOSTREAM_TLS_KEY, or neither")
    return config


def _ledger() -> "Ledger":
    from phenostream_services.platform.ledger import Ledger

    ledger = Ledger(_config())
    ledger.migrate()
    return ledger


def serve(name: str) -> None:
    from filelock import FileLock, Timeout

    from phenostream_services.platform.observability import start_logging
    from phenostream_services.platform.service import Service

    config = _config()
    with ExitStack() as held:
        if not config.kafka_servers:
            if name != "all":
                raise InputError(
                    f"{name} needs PHENOSTREAM_KAFKA_SERVERS; on one computer, run `phenostream-serve all`"
                )
            try:
                held.enter_context(FileLock(config.home / "lock", blocking=False))
            except Timeout as error:
                raise InputError(f"another server is using {config.home}; set PHENOSTREAM_HOME") from error
        start_logging(name)
        service = Service(name, config)
        for part in SERVICES if name == "all" else [name]:
            import_module(f"phenostream_services.{part}").mount(service)
        raise typer.Exit(service.run())


def _add_service(name: str, summary: str) -> None:
    app.command(name, help=summary)(lambda: serve(name))


_add_service("all", "Every service in one process. With no settings it needs no Kafka, S3 or PostgreSQL.")
for _name, _summary in SERVICES.items():
    _add_service(_name, _summary)


@app.command()
def migrate() -> None:
    """Create or upgrade the ledger's tables, the topics and the bucket. Services also do so as they start."""
    from phenostream_services.platform.bus import open_bus
    from phenostream_services.platform.store import open_store

    _ledger()
    open_bus(_config()).prepare()
    open_store(_config()).prepare()


@token.command("create")
def create_token(
    project: str,
    person: Annotated[str, typer.Option(metavar="NAME", help="For a personal token, whose it is.")] = "",
    role: Annotated[str, typer.Option(metavar="reviewer|administrator")] = "",
) -> None:
    """Print a new token for a project. It cannot be shown again."""
    from phenostream_services.platform.access import Tokens

    print(Tokens(_ledger()).create(project, person=person, role=role))


@token.command("list")
def list_tokens() -> None:
    """Each token's id, project and date, and for a personal one its role and person."""
    from phenostream_services.platform.access import Tokens

    for each, created in Tokens(_ledger()).listed():
        print(
            each.token_id,
            each.project,
            f"{datetime.fromtimestamp(created):%Y-%m-%d}",
            *filter(None, (each.role, each.person)),
        )


@token.command("revoke")
def revoke_token(token_id: str) -> None:
    """Stop a token from working, within five seconds."""
    from phenostream_services.platform.access import Tokens

    Tokens(_ledger()).revoke(token_id)


@dead.command("list")
def list_dead_letters() -> None:
    """Each one's id, topic, project, run, field and reason."""
    from phenostream_services.platform.schema import dead_letters

    for row in _ledger().rows(dead_letters.select().order_by(dead_letters.c.created)):
        print(row.id, row.topic, row.project or "-", row.run_id or "-", repr(row.field), repr(row.reason))


@dead.command("replay")
def replay_dead_letter(letter_id: str) -> None:
    """Send its field through the route again; or, if it names no field, publish it again as it was."""
    from phenostream_services.platform.bus import open_bus
    from phenostream_services.platform.runs import replay
    from phenostream_services.platform.schema import dead_letters

    ledger = _ledger()
    letter = ledger.row(dead_letters.select().filter_by(id=letter_id))
    if not letter:
        raise InputError(f"no dead letter {letter_id}")
    if letter.run_id:
        replay(ledger, letter)
    else:
        ledger.change(dead_letters.delete().filter_by(id=letter_id))
        open_bus(_config()).publish([(letter.topic, letter.payload)])


@sent.command("list")
def list_deliveries() -> None:
    """Each one's id, state, destination, case and attempts, and the receiver's answer, which may name the patient."""
    from phenostream_services.platform.schema import deliveries

    undelivered = deliveries.select().where(deliveries.c.state.in_(("pending", "rejected")))
    for row in _ledger().rows(undelivered.order_by(deliveries.c.created)):
        print(row.id, row.state, row.destination, row.case_id, row.attempts, repr(row.detail))


@sent.command("retry")
def retry_delivery(delivery_id: str) -> None:
    """Send a rejected one again, as it was."""
    from phenostream_services.clinical.deliveries import retry

    retry(_ledger(), delivery_id, "operator")


def main() -> None:
    # One thread each for the numerical libraries, so that scores match a local run's to the last bit.
    os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    if not find_spec("sqlalchemy") or not find_spec("kafka"):
        print("phenostream-serve: install Phenostream with its `services` extra", file=sys.stderr)
        sys.exit(2)
    from phenostream_services.platform.faults import Refusal

    run(app, "phenostream-serve", Refusal)
