//! The HTTP client, trusting what the profile says for Keystone and every other service alike.

use std::{error::Error, fs, time::Duration};

use anyhow::Context;
use reqwest::{Certificate, Identity, redirect};

use super::Profile;

/// Below Apache's five seconds: a write on a connection that the server is closing has an unknown outcome.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

pub fn http_client(profile: &Profile, timeout: Duration) -> anyhow::Result<reqwest::Client> {
    let read = |option: &str| {
        let contents = |path| fs::read(path).with_context(|| format!("cannot read `{option}` file {path}"));
        profile.get(option).map(contents).transpose()
    };
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("stackfleet/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(timeout.min(Duration::from_secs(10)))
        .pool_idle_timeout(IDLE_CONNECTION)
        // A redirect would carry the token to another host.
        .redirect(redirect::Policy::none());
    if profile.flag("verify") == Some(false) || profile.flag("insecure") == Some(true) {
        builder = builder.tls_danger_accept_invalid_certs(true);
    } else if let Some(bundle) = read("cacert")? {
        let authorities = Certificate::from_pem_bundle(&bundle).ok().filter(|found| !found.is_empty());
        builder = builder.tls_certs_only(authorities.context("the `cacert` file holds no PEM certificate")?);
    }
    if let Some(certificate) = read("cert")? {
        let pem = [certificate, read("key")?.unwrap_or_default()].join(&b'\n');
        builder = builder
            .identity(Identity::from_pem(&pem).context("`cert` and `key` are not a PEM certificate and its key")?);
    }
    builder.build().context("cannot set up TLS")
}

/// Whether a connection failed because we do not trust the server.
pub fn is_untrusted(error: &(dyn Error + 'static)) -> bool {
    let inner = match error.downcast_ref::<std::io::Error>() {
        // An `io::Error` reports its payload's source, not its payload.
        Some(io) => io.get_ref().map(|payload| payload as &(dyn Error + 'static)),
        None => error.source(),
    };
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))) || inner.is_some_and(is_untrusted)
}
