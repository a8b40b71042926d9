//! Reaching NATS, and never across a network in the clear.

use std::{net::IpAddr, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use async_nats::{ConnectErrorKind, ConnectOptions, Event, ServerAddr, ServerError, jetstream};
use tokio::sync::broadcast;

use super::Nats;

pub struct NatsOptions {
    pub url: String,
    /// A `.creds` file, or an NKey seed.
    pub credentials_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// Copies of each stream and bucket that this process creates.
    pub replicas: Option<usize>,
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

impl NatsOptions {
    fn servers(&self) -> anyhow::Result<Vec<ServerAddr>> {
        let servers = self.url.split(',').map(|url| url.trim().parse());
        let servers: Vec<ServerAddr> = servers.collect::<Result<_, _>>().context("the NATS address is not a URL")?;
        let logs_in = self.credentials_file.is_some() || servers.first().is_some_and(ServerAddr::has_user_pass);
        for server in servers.iter().filter(|server| !is_loopback(server.host())) {
            let lacking = [
                (!self.is_encrypted(server)).then_some("TLS (a tls:// address, or `nats_ca_file`)"),
                (!logs_in).then_some("credentials (`nats_credentials_file`)"),
            ];
            let lacking = itertools::join(lacking.into_iter().flatten(), " and ");
            ensure!(
                lacking.is_empty(),
                "NATS at {} is not on loopback, so it needs {lacking}: whoever can publish a task acts as the cloud's \
                 admin. `stackfleet fleet generate` makes a secured fleet's files",
                server.host()
            );
        }
        Ok(servers)
    }

    fn is_encrypted(&self, server: &ServerAddr) -> bool {
        server.tls_required() || self.ca_file.is_some()
    }

    fn log_in(&self, mut connect: ConnectOptions, first: Option<&ServerAddr>) -> anyhow::Result<ConnectOptions> {
        match first.map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => {
                connect = connect.user_and_password(user.to_owned(), password.to_owned())
            }
            Some((Some(token), None)) => connect = connect.token(token.to_owned()),
            _ => {}
        }
        let Some(path) = &self.credentials_file else { return Ok(connect) };
        let read = || match std::fs::read_to_string(path)?.trim() {
            seed if seed.starts_with("SU") => Ok(connect.nkey(seed.to_owned())),
            credentials => connect.credentials(credentials),
        };
        read().with_context(|| format!("cannot read the NATS credentials {}", path.display()))
    }
}

impl Nats {
    pub async fn connect(options: &NatsOptions) -> anyhow::Result<Self> {
        let servers = options.servers()?;
        let refusals = broadcast::Sender::new(16);
        let sender = refusals.clone();
        let connect = ConnectOptions::new().name("stackfleet").event_callback(move |event| {
            if let Event::ServerError(ServerError::Other(error)) = event
                && error.starts_with("Permissions Violation")
            {
                drop(sender.send(error));
            }
            async {}
        });
        let mut connect = options.log_in(connect, servers.first())?;
        if let Some(path) = &options.ca_file {
            ensure!(path.is_file(), "cannot read the NATS authority {}: no such file", path.display());
            connect = connect.add_root_certificates(path.clone()).require_tls(true);
        }
        if !servers.iter().all(|server| options.is_encrypted(server)) {
            // A server on loopback may name its cluster's others, which are not.
            connect = connect.ignore_discovered_servers();
        }
        // Not the URL itself, which may hold a password.
        let hosts = itertools::join(servers.iter().map(|server| format!("{}:{}", server.host(), server.port())), ", ");
        let client = connect.connect(servers).await.map_err(|error| {
            let step = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "set `nats_credentials_file` to a credential of this fleet"
                }
                ConnectErrorKind::Tls => "set `nats_ca_file` to the authority of its certificate",
                _ => "start `nats-server --jetstream` there, or correct `nats`; without it, commands run in process",
            };
            anyhow!("cannot reach NATS at {hosts}: {error}; {step}")
        })?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, replicas: options.replicas, refusals })
    }

    /// NATS answers a message that the credential does not allow with an error on the side, and `work` would only
    /// time out. This ends it at the first such error for a subject that contains `about`.
    pub async fn unless_refused<T>(
        &self,
        about: &str,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<T> {
        let mut refusals = self.refusals.subscribe();
        let refused = async {
            loop {
                if let Ok(refusal) = refusals.recv().await
                    && refusal.contains(about)
                {
                    return Err(anyhow!("this NATS credential's role does not allow that ({refusal})"));
                }
            }
        };
        tokio::select! { result = work => result, error = refused => error }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str, credentials: bool, authority: bool) -> String {
        let file = |given: bool| given.then(PathBuf::new);
        let options = NatsOptions {
            url: url.into(),
            credentials_file: file(credentials),
            ca_file: file(authority),
            replicas: None,
        };
        options.servers().err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn loopback_needs_nothing() {
        assert_eq!(refusal("localhost,nats://127.0.0.2:1,nats://[::1]:4222", false, false), "");
    }

    #[test]
    fn any_other_address_needs_tls_and_credentials() {
        assert!(refusal("127.0.0.1,localhost.example.org", false, false).contains("`nats_ca_file`) and credentials"));
        assert!(refusal("nats://192.0.2.1", true, false).contains("needs TLS"));
        assert!(refusal("tls://nats.example.org", false, false).contains("needs credentials"));
        assert!(!refusal("nats://ada:hunter2@nats.example.org", false, false).contains("hunter2"));
        assert_eq!(refusal("tls://ada:hunter2@nats.example.org", false, false), "");
        assert_eq!(refusal("nats://nats.example.org", true, true), "");
    }
}
