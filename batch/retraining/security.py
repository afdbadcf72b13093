"""The TLS and SASL settings, which are kafka-python's, as properties of the Java client that Spark uses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from kafka import KafkaConsumer

from reviewpulse.errors import UsageError
from reviewpulse.kafka import client_config
from reviewpulse.settings import Settings

_LOGIN_MODULES = {
    "PLAIN": "plain.PlainLoginModule",
    "SCRAM-SHA-256": "scram.ScramLoginModule",
    "SCRAM-SHA-512": "scram.ScramLoginModule",
}
# To go on without one of these would be to connect less safely than was asked for.
_UNTRANSLATED = ("ssl_crlfile", "ssl_ciphers", "proxy_url", "socks5_proxy")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def java_properties(settings: Settings) -> dict[str, str]:
    """Certificates and keys go as text, so that executors need no files."""
    options = client_config(settings, KafkaConsumer)
    if unknown := [name for name in _UNTRANSLATED if options.get(name)]:
        raise UsageError(f"Spark's Kafka source can't honour the Kafka option '{unknown[0]}'.")
    protocol = options.get("security_protocol", "PLAINTEXT")
    properties = {
        "bootstrap.servers": settings.kafka,
        "security.protocol": protocol,
        "isolation.level": "read_committed",
        "allow.auto.create.topics": "false",
        # Spark neither joins the group nor commits, but a name of its own might not be allowed.
        "group.id": settings.group,
    }
    if "SSL" in protocol:
        try:
            properties |= _tls(options)
        except (ValueError, TypeError) as error:
            raise UsageError(f"Can't read Kafka's certificates or key: {str(error).rstrip('.')}.") from None
    if "SASL" in protocol:
        properties |= _login(options)
    return properties


def _tls(options: Mapping[str, Any]) -> dict[str, str]:
    properties = {}
    if not options.get("ssl_check_hostname", True):
        properties["ssl.endpoint.identification.algorithm"] = ""
    if authorities := options.get("ssl_cafile"):
        properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": _chain(authorities)}
    if certificate := options.get("ssl_certfile"):
        password = str(options["ssl_password"]).encode() if options.get("ssl_password") else None
        key = serialization.load_pem_private_key(
            Path(options.get("ssl_keyfile") or certificate).read_bytes(), password
        )
        properties |= {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.certificate.chain": _chain(certificate),
            # Java reads no other layout.
            "ssl.keystore.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        }
    return properties


def _chain(path: str) -> str:
    certificates = x509.load_pem_x509_certificates(Path(path).read_bytes())
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates).decode()


def _login(options: Mapping[str, Any]) -> dict[str, str]:
    mechanism = options.get("sasl_mechanism")
    if mechanism not in _LOGIN_MODULES:
        raise UsageError(f"`retrain` logs in to Kafka with {', '.join(_LOGIN_MODULES)}, not {mechanism}.")
    user, password = (
        str(options.get(f"sasl_plain_{name}", "")).translate(_ESCAPES) for name in ("username", "password")
    )
    module = f"org.apache.kafka.common.security.{_LOGIN_MODULES[mechanism]}"
    return {
        "sasl.mechanism": mechanism,
        "sasl.jaas.config": f'{module} required username="{user}" password="{password}";',
    }
