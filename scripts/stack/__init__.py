"""Kafka, S3, PostgreSQL and the services as processes on this computer, for development and tests."""
