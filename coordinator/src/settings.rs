//! How this process runs: a file, then the environment, then flags.

use std::{
    env,
    net::SocketAddr,
    num::NonZero,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use config::{Config, Environment, File, FileFormat, Value, ValueKind};
use etcetera::BaseStrategy;
use serde::Deserialize;
use stackfleet_agents::{fleet::NatsOptions, openstack::Tuning};

const KEYS: [&str; 14] = [
    "nats",
    "nats_credentials_file",
    "nats_ca_file",
    "replicas",
    "cloud",
    "region",
    "parallelism",
    "request_timeout",
    "settle_time",
    "read_lag",
    "seal_to",
    "seal_key_file",
    "fingerprint_key_file",
    "metrics_listen",
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    nats: Option<String>,
    nats_credentials_file: Option<PathBuf>,
    nats_ca_file: Option<PathBuf>,
    replicas: Option<NonZero<u8>>,
    pub cloud: Option<String>,
    pub region: Option<String>,
    parallelism: NonZero<u16>,
    request_timeout: NonZero<u32>,
    settle_time: u32,
    read_lag: u32,
    pub seal_to: Option<String>,
    pub seal_key_file: Option<PathBuf>,
    pub fingerprint_key_file: PathBuf,
    pub metrics_listen: Option<SocketAddr>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Flags {
    /// Read settings from this file [default: ~/.config/stackfleet/settings.toml]
    #[arg(long, global = true, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Work through the fleet on this NATS, not in this process
    #[arg(long, global = true, value_name = "URL")]
    nats: Option<String>,
    /// The cloud's name in clouds.yaml
    #[arg(long, global = true, value_name = "NAME")]
    os_cloud: Option<String>,
    /// The region of entries that name none
    #[arg(long, global = true, value_name = "NAME")]
    os_region_name: Option<String>,
    /// Calls at once, per service [default: 8]
    #[arg(long, global = true, value_name = "N")]
    parallelism: Option<NonZero<u16>>,
}

/// A path in a file is relative to that file, so that a role's folder works wherever it is copied to.
fn read_file(path: &Path) -> anyhow::Result<Config> {
    let file = Config::builder().add_source(File::from(path).format(FileFormat::Toml)).build()?;
    for key in KEYS {
        // The library would read `24.10` as the name "24.1", and round a count.
        let is_inexact = |value: Value| match value.kind {
            ValueKind::Float(number) => number.fract() != 0.0 || matches!(key, "cloud" | "region"),
            _ => false,
        };
        let is_exact = !file.get(key).is_ok_and(is_inexact);
        ensure!(is_exact, "`{key}` in {} takes no decimal point; put a name in quotes", path.display());
    }
    let mut resolved = Config::builder().add_source(file.clone());
    for key in KEYS.into_iter().filter(|key| key.ends_with("_file")) {
        let named = file.get_string(key).ok().map(|named| path.with_file_name("").join(named));
        resolved = resolved.set_override_option(key, named.as_deref().and_then(Path::to_str))?;
    }
    Ok(resolved.build()?)
}

impl Settings {
    pub fn load(flags: &Flags) -> anyhow::Result<Self> {
        let home = etcetera::choose_base_strategy()?;
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let named = flags.settings.clone().or(variable("STACKFLEET_SETTINGS").map(PathBuf::from));
        let usual =
            [PathBuf::from("/etc/stackfleet/settings.toml"), home.config_dir().join("stackfleet/settings.toml")];
        let paths = named.map_or_else(|| usual.into_iter().filter(|path| path.is_file()).collect(), |path| vec![path]);
        let files = paths.iter().map(|path| read_file(path)).collect::<Result<Vec<_>, _>>();
        let files = files.context("cannot read the settings")?;
        let openstack = [("cloud", "OS_CLOUD"), ("region", "OS_REGION_NAME")].map(|(key, name)| (key, name.to_owned()));
        let own = KEYS.map(|key| (key, format!("STACKFLEET_{}", key.to_uppercase())));
        let environment =
            openstack.into_iter().chain(own).filter_map(|(key, name)| Some((key.to_owned(), variable(&name)?)));

        let builder = Config::builder()
            .set_default("parallelism", 8)?
            .set_default("request_timeout", 120)?
            .set_default("settle_time", 30)?
            .set_default("read_lag", 2)?
            .set_default("fingerprint_key_file", home.data_dir().join("stackfleet/fingerprint.key").to_str())?
            .add_source(files)
            .add_source(Environment::default().source(Some(environment.collect())))
            .set_override_option("nats", flags.nats.clone())?
            .set_override_option("cloud", flags.os_cloud.clone())?
            .set_override_option("region", flags.os_region_name.clone())?
            .set_override_option("parallelism", flags.parallelism.map(NonZero::get))?;
        builder.build().and_then(Config::try_deserialize).context("cannot read the settings")
    }

    /// `None` runs the agents in this process.
    pub fn nats(&self) -> Option<NatsOptions> {
        let url = self.nats.clone().filter(|url| !url.is_empty())?;
        Some(NatsOptions {
            url,
            credentials_file: self.nats_credentials_file.clone(),
            ca_file: self.nats_ca_file.clone(),
            replicas: self.replicas.map(|count| count.get().into()),
        })
    }

    pub fn tuning(&self) -> Tuning {
        Tuning {
            parallelism: self.parallelism.get().into(),
            request_timeout: Duration::from_secs(self.request_timeout.get().into()),
            settle_time: Duration::from_secs(self.settle_time.into()),
            read_lag: Duration::from_secs(self.read_lag.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> anyhow::Result<Config> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        read_file(file.path())
    }

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        let file = read("\u{feff}region = '24.10'\r\n\r\nparallelism = \"4\"\r\nsettle_time = 5.0\r\n").unwrap();
        assert_eq!(file.get_string("region").unwrap(), "24.10");
        assert_eq!([file.get_int("parallelism").unwrap(), file.get_int("settle_time").unwrap()], [4, 5]);
    }

    #[test]
    fn a_number_that_would_change_is_refused() {
        for text in ["region = 24.10", "cloud = 2.0", "parallelism = 2.5"] {
            assert!(read(text).unwrap_err().to_string().contains("takes no decimal point"), "{text}");
        }
    }
}
