"""What every service stands on: settings, bus, object store, ledger, worker loop, access and metrics."""
