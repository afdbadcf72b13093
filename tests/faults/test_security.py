"""Against servers that demand TLS, logins and rights."""

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from reviewpulse.errors import ServiceError
from reviewpulse.kafka import connect_admin, ensure_topic, find_or_create_topic
from reviewpulse.local import KafkaServer, RedisServer, free_port
from reviewpulse.settings import Settings
from tests.certificates import write_certificates
from tests.live import assert_exact, changed, consume_until_idle, eventually, send, some_messages

PASSWORD = "hunter2-secret"
_LOGIN = "listener.name.sasl_ssl.{}.sasl.jaas.config"
_MODULE = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def login(tmp_path_factory, certificates):
    """Settings for a user of a broker that has only 'admin' as its superuser."""
    ports = {name: free_port() for name in ("SASL_SSL", "PLAINTEXT", "CONTROLLER")}
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("admin", "guest"))
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        _LOGIN.format("plain"): f"{_MODULE}.plain.PlainLoginModule required {users};",
        _LOGIN.format("scram-sha-512"): f"{_MODULE}.scram.ScramLoginModule required;",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "server.pem",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:admin;User:ANONYMOUS",
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=admin,password={PASSWORD}]"]
    server = KafkaServer(
        tmp_path_factory.mktemp("kafka"),
        ports["SASL_SSL"],
        properties,
        controller_port=ports["CONTROLLER"],
        format_arguments=scram,
    ).start()

    def settings_for(settings: Settings, user="admin", mechanism="PLAIN", **options):
        secure = {"security_protocol": "SASL_SSL", "ssl_cafile": str(certificates / "ca.pem")}
        secure |= {"sasl_mechanism": mechanism, "sasl_plain_username": user, "sasl_plain_password": PASSWORD}
        return changed(settings, kafka=server.address, kafka_options=secure | options)

    yield settings_for
    server.kill()


@pytest.fixture
def managed_redis(tmp_path, certificates, stack):
    """TLS only, a volatile policy, and a user held to our prefix, without CONFIG and the like."""
    port, pem = free_port(), str(certificates / "server.pem")
    arguments = (
        f"--port 0 --tls-port {port} --tls-auth-clients no --maxmemory-policy volatile-lru --user default off"
    )
    arguments += f" --user shop on >{PASSWORD} ~{stack.settings.prefix}:* +@all -@dangerous +info"
    with RedisServer(
        tmp_path / "redis", port, [*arguments.split(), "--tls-cert-file", pem, "--tls-key-file", pem]
    ):
        yield f"rediss://shop:{PASSWORD}@127.0.0.1:{port}?ssl_ca_certs={certificates / 'ca.pem'}"


def variables(settings):
    options = {f"REVIEWPULSE_KAFKA_OPTIONS__{name.upper()}": v for name, v in settings.kafka_options.items()}
    return options | {"REVIEWPULSE_KAFKA": settings.kafka, "REVIEWPULSE_REDIS": settings.redis}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_tls_and_logins_work_and_no_secret_is_logged(stack, login, managed_redis, mechanism):
    settings = changed(login(stack.settings, mechanism=mechanism), redis=managed_redis)
    send(settings, [*some_messages(100), b"rubbish"])
    result = stack.run("consume", "--until-idle", "--verbose", env=variables(settings))
    assert_exact(settings)
    assert '"logger":"kafka' in result.stderr
    assert PASSWORD not in result.stdout + result.stderr


def test_a_wrong_password_or_an_unknown_certificate_is_named(stack, login, managed_redis):
    cases = [
        (
            login(stack.settings, sasl_plain_password=f"{PASSWORD}!"),
            "Kafka at .* refused the user name or password",
        ),
        (login(stack.settings, ssl_cafile=None), "certificate verify failed"),
        (
            changed(stack.settings, redis=managed_redis.replace("@", "x@")),
            "Redis at .* refused the user name",
        ),
        (changed(stack.settings, redis=managed_redis.partition("?")[0]), "certificate verify failed"),
    ]
    for settings, words in cases:
        with pytest.raises(ServiceError, match=words) as caught:
            consume_until_idle(settings)
        assert PASSWORD not in str(caught.value)


def test_each_missing_right_is_named_at_the_start(stack, login):
    owner, guest = login(stack.settings), login(stack.settings, "guest")
    topic, letters, group = owner.topic, owner.dead_letter_topic, owner.group

    def expect(words):
        def is_named():
            with pytest.raises(ServiceError) as caught:
                consume_until_idle(guest)
            return words in str(caught.value)

        eventually(is_named, 20)

    def grant(operation, kind, name):
        pattern = ResourcePattern(ResourceType[kind], name)
        admin.create_acls([ACL("User:guest", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)])

    with connect_admin(owner) as admin:
        expect(f"DESCRIBE on the topic '{topic}'")
        grant("DESCRIBE", "TOPIC", topic)
        expect(f"'{topic}' doesn't exist, and this Kafka user lacks the right to CREATE")
        ensure_topic(owner)
        expect(f"READ on the topic '{topic}'")
        grant("READ", "TOPIC", topic)
        expect(f"READ on the group '{group}'")
        grant("DESCRIBE", "GROUP", group)
        expect(f"READ on the group '{group}'")
        grant("READ", "GROUP", group)
        send(owner, [*some_messages(100), b"rubbish"])
        grant("DESCRIBE", "TOPIC", letters)
        find_or_create_topic(admin, letters, 1, {})
        expect(f"WRITE on the topic '{letters}'")
        grant("WRITE", "TOPIC", letters)
    eventually(lambda: consume_until_idle(guest))
    assert_exact(owner)
