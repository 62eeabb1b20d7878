"""The services' settings, from environment variables that start with `PHENOSTREAM_`."""

import base64
from pathlib import Path
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_IN_ORDER = ("gateway", "tiling", "detection", "novelty", "collector", "classification", "anomaly")
GRPC_PORTS = {"all": 50051} | {name: port for port, name in enumerate(_IN_ORDER, 50051)}
MOST_CALL_BYTES = 512 * 2**20
"""Of the files in one call to a stage."""


class Destination(BaseModel, frozen=True, extra="forbid"):
    """Where a project's clinical results go."""

    name: str = Field(pattern=r"^[\w-]{1,40}$")
    kind: Literal["fhir", "hl7", "webhook"]
    url: str
    project: str = "default"
    preliminary: bool = False
    timeout: float = Field(default=20, gt=0, le=120)
    authorization: SecretStr | None = None
    secret: SecretStr | None = None
    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""
    assigning_authority: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        url, schemes = urlsplit(self.url), ("mllp", "mllps") if self.kind == "hl7" else ("http", "https")
        if url.scheme not in schemes or not url.hostname or not (url.port or self.kind != "hl7"):
            raise ValueError(f"{self.name} needs a url such as {schemes[1]}://host:port")
        secret = reveal(self.secret) or ""
        if self.kind == "webhook" and len(secret) < 16:
            raise ValueError(f"{self.name} needs a secret of at least 16 characters")
        if secret.startswith("whsec_"):
            base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        if not (reveal(self.authorization) or "").isprintable():
            raise ValueError(f"the authorization of {self.name} is not one line")
        return self


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PHENOSTREAM_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.local/share/phenostream").expanduser()
    host: str = "127.0.0.1"
    grpc_port: int | None = None
    http_port: int = 8080
    metrics_port: int | None = None
    threads: int | None = Field(default=None, ge=1)
    call_workers: int = Field(default=1, ge=1)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    ca_file: Path | None = None
    service_token: SecretStr | None = None
    tiling_address: str = f"127.0.0.1:{GRPC_PORTS['tiling']}"
    detection_address: str = f"127.0.0.1:{GRPC_PORTS['detection']}"
    classification_address: str = f"127.0.0.1:{GRPC_PORTS['classification']}"
    anomaly_address: str = f"127.0.0.1:{GRPC_PORTS['anomaly']}"
    novelty_address: str = f"127.0.0.1:{GRPC_PORTS['novelty']}"
    device: Literal["cpu", "cuda"] = "cpu"
    model_memory_bytes: int = Field(default=2**30, ge=1)

    database_url: SecretStr | None = None

    s3_url: str | None = None
    s3_bucket: str = "phenostream"
    s3_region: str = "us-east-1"
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None

    kafka_servers: str | None = None
    kafka_prefix: str = "phenostream"
    kafka_partitions: int = Field(default=12, ge=1)
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_ca_file: Path | None = None
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_session_seconds: float = 10
    kafka_poll_seconds: float = 300

    fields_in_flight: int = Field(default=32, ge=1)
    max_backlog: int = 20_000
    max_field_bytes: int = 2 * 2**30
    max_model_bytes: int = 512 * 2**20
    max_call_bytes: int = Field(default=256 * 2**20, ge=1, le=MOST_CALL_BYTES)
    field_seconds: float = 1800
    call_seconds: float = 300
    resend_seconds: float = 120

    destinations: tuple[Destination, ...] = ()
    patient_system: str | None = None
    accession_system: str | None = None
    order_system: str | None = None

    @field_validator("destinations")
    @classmethod
    def _distinct(cls, given: tuple[Destination, ...]) -> tuple[Destination, ...]:
        if len({each.name for each in given}) < len(given):
            raise ValueError("each needs a name of its own")
        return given

    @property
    def systems(self) -> dict[str, str]:
        """The lab's own identifier systems, for FHIR."""
        given = {"patient": self.patient_system, "accession": self.accession_system, "order": self.order_system}
        return {kind: system for kind, system in given.items() if system}


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
