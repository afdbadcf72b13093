"""TLS files for a server on loopback."""

import trustme
from cryptography.hazmat.primitives import serialization


def write_certificates(folder):
    """ca.pem, and one key with its certificate: as client.pem, and for Java as server.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "client.pem")
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(key + issued.cert_chain_pems[0].bytes())
    return folder
