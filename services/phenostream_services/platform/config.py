"""The services' settings, from environment variables that start with `PHENOSTREAM_`."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

GRPC_PORTS = {"all": 50051, "gateway": 50051, "tiling": 50052, "detection": 50053, "novelty": 50054, "collector": 50055}


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PHENOSTREAM_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.local/share/phenostream").expanduser()
    host: str = "127.0.0.1"
    grpc_port: int | None = None
    http_port: int = 8080
    metrics_port: int | None = None
    threads: int | None = Field(default=None, ge=1)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    ca_file: Path | None = None
    service_token: SecretStr | None = None
    novelty_address: str = f"127.0.0.1:{GRPC_PORTS['novelty']}"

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
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_session_seconds: float = 10
    kafka_poll_seconds: float = 300

    fields_in_flight: int = Field(default=32, ge=1)
    max_backlog: int = 20_000
    max_field_bytes: int = 2 * 2**30
    max_model_bytes: int = 512 * 2**20
    field_seconds: float = 1800
    resend_seconds: float = 120


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
