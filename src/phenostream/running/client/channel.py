"""Connecting. A token never crosses a network in the clear unless the address says `http://`."""

import json
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from phenostream.data.errors import InputError

DEFAULT_PORT = 50051
_OPTIONS = [
    # Where a name stands for several replicas, use them all.
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),
]


def open_channel(address: str, ca_file: Path | None = None) -> grpc.Channel:
    """`HOST:PORT` uses TLS unless the host is this computer; `https://` and `http://` say which."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port or (443 if url.scheme == "https" else DEFAULT_PORT)
        if not host or url.scheme not in ("", "http", "https"):
            raise ValueError("it is not HOST:PORT, http://HOST:PORT or https://HOST:PORT")
        roots = ca_file.read_bytes() if ca_file else None
    except (ValueError, OSError) as error:
        raise InputError(f"cannot connect to {address}: {error}") from error
    local = host in ("localhost", "127.0.0.1", "::1")
    target = f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    options = [*_OPTIONS, ("grpc.enable_http_proxy", int(not local))]
    if url.scheme == "http" or (local and not url.scheme):
        return grpc.insecure_channel(target, options)
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(roots), options)
