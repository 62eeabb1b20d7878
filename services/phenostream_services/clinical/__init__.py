"""Results for a clinical lab. The endpoints run in the gateway, and the deliveries in the collector.

Patient identifiers stay in the ledger and in what is delivered: nothing here logs them, or puts them in a key.
"""
