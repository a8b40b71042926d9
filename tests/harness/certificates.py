"""A throwaway authority, with what a load balancer's TLS settings refer to."""

import base64
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12


def as_secrets() -> dict[str, dict[str, str]]:
    """The section `secrets`, with a server's `bundle`, its `authority`, and that one's `revocations`."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=lb.example.org")
    start, end = datetime.now(UTC) - timedelta(days=1), datetime.now(UTC) + timedelta(days=9)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, hashes.SHA256())
    revocations = x509.CertificateRevocationListBuilder(name, start, end).sign(key, hashes.SHA256())
    bundle = pkcs12.serialize_key_and_certificates(b"lb", key, certificate, None, serialization.NoEncryption())
    return {
        "bundle": {"payload": base64.b64encode(bundle).decode(), "payload_content_encoding": "base64"},
        "authority": {"payload": certificate.public_bytes(serialization.Encoding.PEM).decode()},
        "revocations": {"payload": revocations.public_bytes(serialization.Encoding.PEM).decode()},
    }
