"""Reviews to Kafka."""
