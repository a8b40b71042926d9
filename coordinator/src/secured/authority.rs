//! The fleet's own certificate authority, which signs its NATS servers and nothing else.

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::{Duration, OffsetDateTime};

const LIFETIME: Duration = Duration::days(3650);

pub struct Authority(KeyPair);

pub fn new_key() -> anyhow::Result<String> {
    Ok(KeyPair::generate()?.serialize_pem())
}

fn subject(name: &str, hosts: Vec<String>) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    let now = OffsetDateTime::now_utc();
    // Another machine's clock may be behind.
    (params.not_before, params.not_after) = (now - Duration::DAY, now + LIFETIME);
    Ok(params)
}

impl Authority {
    pub fn new(key: &str) -> anyhow::Result<Self> {
        Ok(Self(KeyPair::from_pem(key)?))
    }

    fn params() -> anyhow::Result<CertificateParams> {
        let mut params = subject("stackfleet authority", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(params)
    }

    pub fn certificate(&self) -> anyhow::Result<String> {
        Ok(Self::params()?.self_signed(&self.0)?.pem())
    }

    /// For a server, which is also the client of its cluster's others.
    pub fn certify(&self, host: &str, key: &str) -> anyhow::Result<String> {
        let mut params = subject("stackfleet NATS server", vec![host.to_owned()])?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        Ok(params.signed_by(&KeyPair::from_pem(key)?, &Issuer::new(Self::params()?, &self.0))?.pem())
    }
}
