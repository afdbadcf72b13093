"""Kafka to scores to Redis."""
