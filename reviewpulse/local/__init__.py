"""Real Kafka and Redis on this machine's loopback, with no Docker and no root."""

from reviewpulse.local.cache import cache_dir, java_home, kafka_classpath, redis_executable
from reviewpulse.local.kafka import KafkaServer
from reviewpulse.local.ports import free_port
from reviewpulse.local.redis import RedisServer
from reviewpulse.local.services import Services

__all__ = [
    "KafkaServer",
    "RedisServer",
    "Services",
    "cache_dir",
    "free_port",
    "java_home",
    "kafka_classpath",
    "redis_executable",
]
