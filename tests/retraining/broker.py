"""A broker that demands a client certificate, a login and rights."""

from contextlib import contextmanager

from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from reviewpulse.kafka import connect_admin
from reviewpulse.local import KafkaServer, free_port
from tests.certificates import write_certificates
from tests.live import changed

PASSWORD = 'a "quoted" \\ password;'


@contextmanager
def secured_kafka(folder, settings):
    """Settings for the broker's owner, and for a user who may only read the topic."""
    write_certificates(folder)
    ports = {name: free_port() for name in ("SASL_SSL", "PLAINTEXT", "CONTROLLER")}
    escaped = PASSWORD.replace("\\", "\\\\").replace('"', '\\"').replace("\\", "\\\\")
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="{escaped}";'
        ),
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    server = KafkaServer(
        folder / "kafka", ports["PLAINTEXT"], properties, controller_port=ports["CONTROLLER"]
    )
    server.start()
    options = {
        "security_protocol": "SASL_SSL",
        "ssl_cafile": str(folder / "ca.pem"),
        "ssl_certfile": str(folder / "client.pem"),
        "ssl_keyfile": str(folder / "client.pem"),
        "sasl_mechanism": "PLAIN",
        "sasl_plain_username": "reader",
        "sasl_plain_password": PASSWORD,
    }
    try:
        owner, topic = (
            changed(settings, kafka=server.address),
            ResourcePattern(ResourceType.TOPIC, settings.topic),
        )
        with connect_admin(owner) as admin:
            admin.create_acls([ACL("User:reader", "*", ACLOperation.READ, ACLPermissionType.ALLOW, topic)])
        yield owner, changed(settings, kafka=f"127.0.0.1:{ports['SASL_SSL']}", kafka_options=options)
    finally:
        server.kill()
