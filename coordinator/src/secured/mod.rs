//! A secured fleet's files: a folder for each NATS server and each role, to be copied to where it runs.

mod accounts;
mod authority;
mod roles;
mod server;

use std::{
    fs::{self, DirBuilder},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use stackfleet_schemas::{json, message::Place, secret::SealKey};

pub use self::server::Server;
use self::{
    authority::Authority,
    roles::{Holdings, Role},
};
use crate::ledger::fingerprint::write_new_private;

/// What several folders get a copy of.
struct Shared {
    urls: String,
    replicas: usize,
    certificate: String,
    seal_key: String,
    seal_to: String,
    fingerprint_key: String,
}

/// Keys that are there are kept. All else is written anew.
pub fn generate(folder: &Path, servers: &[Server], places: &[Place]) -> anyhow::Result<()> {
    ensure!(matches!(servers.len(), 1 | 3), "give --server once, or three times for a cluster");
    if let Some(socket) = servers.iter().flat_map(Server::sockets).duplicates().next().filter(|_| servers.len() > 1) {
        anyhow::bail!("--server: {socket} is used twice; servers on one host need HOST:PORT:CLUSTER_PORT");
    }
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))?;

    let keys = folder.join("authority");
    ensure!(
        keys.exists() || !folder.join("nats-1").exists(),
        "{} is missing, and a new one would lock out the fleet that was made with it; put it back",
        keys.display()
    );
    let authority = opened(&keys.join("ca.key"), authority::new_key, Authority::new)?;
    let new_seed = || Ok(SealKey::generate().seed()?);
    let seal_key = opened(&keys.join("seal.key"), new_seed, |seed| Ok(SealKey::parse(seed)?))?;
    let shared = Shared {
        urls: servers.iter().map(Server::url).join(","),
        replicas: servers.len(),
        certificate: authority.certificate()?,
        seal_key: seal_key.seed()?,
        seal_to: seal_key.recipient().to_string(),
        fingerprint_key: kept(&keys.join("fingerprint.key"), new_seed)?,
    };

    let roles = roles::all(&places.iter().unique().cloned().collect_vec());
    let users = roles.iter().map(|role| anyhow::Ok((role, write_role(&folder.join(&role.folder), role, &shared)?)));
    let accounts = accounts::accounts(&users.collect::<Result<Vec<_>, _>>()?);
    for (number, server) in (1..).zip(servers) {
        let name = format!("nats-{number}");
        let folder = folder.join(&name);
        let certificate =
            opened(&folder.join("server.key"), authority::new_key, |key| authority.certify(&server.host, key))?;
        rewrite(&folder.join("server.crt"), &certificate)?;
        rewrite(&folder.join("ca.crt"), &shared.certificate)?;
        rewrite(&folder.join("nats-server.conf"), &format!("{:#}\n", server.configuration(&name, servers, &accounts)))?;
    }
    Ok(())
}

/// Returns the role's public key.
fn write_role(folder: &Path, role: &Role, shared: &Shared) -> anyhow::Result<String> {
    let new_user = || Ok(nkeys::KeyPair::new_user().seed()?);
    let user = opened(&folder.join("nats.key"), new_user, |seed| Ok(nkeys::KeyPair::from_seed(seed)?))?;
    rewrite(&folder.join("ca.crt"), &shared.certificate)?;

    let mut settings = vec![
        ("nats", json!(shared.urls)),
        ("nats_credentials_file", json!("nats.key")),
        ("nats_ca_file", json!("ca.crt")),
    ];
    let mut hand_over = |setting, name: &str, key: &str| {
        settings.push((setting, json!(name)));
        let path = folder.join(name);
        ensure!(
            kept(&path, || Ok(key.to_owned()))? == key,
            "{} is not the key in authority/; remove it",
            path.display()
        );
        Ok(())
    };
    match &role.holds {
        Holdings::Nothing => {}
        Holdings::Planner => hand_over("fingerprint_key_file", "fingerprint.key", &shared.fingerprint_key)?,
        Holdings::Operator => {
            hand_over("fingerprint_key_file", "fingerprint.key", &shared.fingerprint_key)?;
            settings.extend([("seal_to", json!(shared.seal_to)), ("replicas", json!(shared.replicas))]);
        }
        Holdings::Agent(place) => {
            hand_over("seal_key_file", "seal.key", &shared.seal_key)?;
            settings.extend([("cloud", json!(place.cloud)), ("region", json!(place.region))]);
        }
    }
    // TOML writes strings and numbers as JSON does.
    let settings = settings.iter().map(|(name, value)| format!("{name} = {value}\n")).join("");
    rewrite(&folder.join("settings.toml"), &settings)?;
    Ok(user.public_key())
}

/// What the file holds, after it has been made if there was none.
fn kept(path: &Path, make: impl FnOnce() -> anyhow::Result<String>) -> anyhow::Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let text = make()?.trim().to_owned();
            write_new_private(path, &text).with_context(|| format!("cannot write {}", path.display()))?;
            Ok(text)
        }
        read => Ok(read.with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned()),
    }
}

fn opened<T>(
    path: &Path,
    make: impl FnOnce() -> anyhow::Result<String>,
    open: impl FnOnce(&str) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    open(&kept(path, make)?).with_context(|| format!("cannot use the key {}", path.display()))
}

fn rewrite(path: &Path, text: &str) -> anyhow::Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
