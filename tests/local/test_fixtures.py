import redis
from kafka import KafkaAdminClient


def test_the_stack_has_real_services_and_names_of_its_own(stack):
    settings = stack.settings
    with redis.from_url(settings.redis) as client:
        assert client.keys(f"{settings.prefix}*") == []
    with KafkaAdminClient(bootstrap_servers=settings.kafka) as admin:
        assert settings.topic not in admin.list_topics()
    assert stack.env["REVIEWPULSE_TOPIC"] == settings.topic
