//! One cloud's settings, from clouds.yaml and its companions or from `OS_*`.

use std::{
    collections::BTreeMap,
    env, fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use itertools::Itertools;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

/// The name of a cloud that only `OS_*` describes.
const UNNAMED: &str = "default";

/// What the environment may add to a named cloud. Anything else left there by an openrc could change the scope.
const FROM_ENVIRONMENT: [&str; 3] = ["password", "application_credential_secret", "cacert"];

pub struct Profile {
    pub name: String,
    options: Options,
}

/// Options by name, with those under `auth` beside the rest. All are read as text, so `007` stays a password.
#[derive(Default)]
struct Options(BTreeMap<String, String>);

#[derive(Default, Deserialize)]
struct CloudsFile {
    #[serde(default, alias = "public-clouds")]
    clouds: BTreeMap<String, Options>,
}

impl Profile {
    /// Loads the cloud `name`, or without one the cloud that `OS_*` and `given` describe. What is `given` wins.
    pub fn load_with(name: Option<&str>, given: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let has_address = ["auth_url", "baremetal_endpoint_override"].iter().any(|option| given.contains_key(*option));
        let mut profile = Self::load(name, has_address)?;
        // An ID would otherwise win over the name that was given.
        let is_overruled = |option: &str| {
            option.replace("tenant_", "project_").strip_suffix("_id").is_some_and(|stem| {
                given.contains_key(&format!("{stem}_name")) || given.contains_key(&format!("{stem}name"))
            })
        };
        profile.options.0.retain(|option, _| !is_overruled(option));
        profile.options.0.extend(given.clone());
        if has_address && profile.get("auth_url").is_none() {
            profile.options.0.entry("auth_type".to_owned()).or_insert("none".to_owned());
        }
        Ok(profile)
    }

    fn load(name: Option<&str>, has_address: bool) -> anyhow::Result<Self> {
        let environment: BTreeMap<String, String> = env::vars_os()
            .filter_map(|(key, value)| {
                Some((key.to_str()?.strip_prefix("OS_")?.to_lowercase(), value.into_string().ok()?))
            })
            .filter(|(_, value)| !value.is_empty())
            .collect();
        if name.is_none() && (has_address || ["auth_url", "endpoint"].iter().any(|key| environment.contains_key(*key)))
        {
            return Ok(Self { name: UNNAMED.to_owned(), options: Options(environment) });
        }

        let Some(path) = find("clouds", "OS_CLIENT_CONFIG_FILE")? else {
            let step = match name {
                Some(name) => format!("to describe the cloud `{name}`, or unset OS_CLOUD and source an openrc"),
                None => "and set OS_CLOUD, or source an openrc".to_owned(),
            };
            bail!("no OpenStack credentials: put a clouds.yaml here or in ~/.config/openstack {step}");
        };
        let mut clouds = read(&path)?.clouds;
        let known = clouds.keys().join(", ");
        let name = match name {
            Some(name) => name.to_owned(),
            None => bail!("choose a cloud with --os-cloud or OS_CLOUD; {} has: {known}", path.display()),
        };
        let own = clouds.remove(&name).with_context(|| {
            format!("{} has no cloud `{name}`; set --os-cloud or OS_CLOUD to one of: {known}", path.display())
        })?;

        let mut options: BTreeMap<_, _> =
            environment.into_iter().filter(|(key, _)| FROM_ENVIRONMENT.contains(&key.as_str())).collect();
        if let Some(vendor) = own.0.get("profile").or(own.0.get("cloud")) {
            options.extend(companion("clouds-public", "OS_CLIENT_VENDOR_FILE", vendor)?.0);
        }
        options.extend(own.0);
        options.extend(companion("secure", "OS_CLIENT_SECURE_FILE", &name)?.0);
        Ok(Self { name, options: Options(options) })
    }

    pub fn get(&self, option: &str) -> Option<&str> {
        self.options.0.get(option).map(String::as_str)
    }

    pub fn first(&self, options: &[&str]) -> Option<&str> {
        options.iter().find_map(|option| self.get(option))
    }

    /// `None` also for a word that is neither, so that a typing mistake never turns off a check.
    pub fn flag(&self, option: &str) -> Option<bool> {
        match self.get(option)?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    #[cfg(test)]
    pub fn from_yaml(yaml: &str) -> Self {
        Self { name: "test".into(), options: serde_saphyr::from_str(yaml).unwrap() }
    }
}

/// Searches where the `openstack` client does.
fn find(stem: &str, variable: &str) -> anyhow::Result<Option<PathBuf>> {
    if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
        return Ok(Some(path.into()));
    }
    let user = etcetera::BaseStrategy::config_dir(&etcetera::choose_base_strategy()?).join("openstack");
    let folders = [PathBuf::from("."), user, PathBuf::from("/etc/openstack")];
    let paths = folders.iter().cartesian_product(["yaml", "yml", "json"]);
    Ok(paths.map(|(folder, ending)| folder.join(format!("{stem}.{ending}"))).find(|path| path.is_file()))
}

fn companion(stem: &str, variable: &str, cloud: &str) -> anyhow::Result<Options> {
    let file = find(stem, variable)?.map(|path| read(&path)).transpose()?;
    Ok(file.and_then(|mut file| file.clouds.remove(cloud)).unwrap_or_default())
}

fn read(path: &Path) -> anyhow::Result<CloudsFile> {
    let context = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(path).with_context(context)?;
    // A snippet of this file could show a password.
    let file: Option<CloudsFile> =
        serde_saphyr::from_str_with_options(&text, serde_saphyr::options! { with_snippet: false })
            .with_context(context)?;
    Ok(file.unwrap_or_default())
}

impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Options {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a cloud's options")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let key = key.replace('-', "_");
            if key == "auth" {
                self.0.extend(map.next_value::<Self>()?.0);
            } else if is_used(&key) {
                self.0.extend(map.next_value::<Option<String>>()?.map(|value| (key, value)));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}

/// clouds.yaml also holds other tools' options, of any shape.
fn is_used(option: &str) -> bool {
    const WHOLE: &[&str] = &[
        "profile",
        "endpoint",
        "cloud",
        "username",
        "password",
        "token",
        "system_scope",
        "default_domain",
        "verify",
        "insecure",
        "cacert",
        "cert",
        "key",
    ];
    #[rustfmt::skip]
    const ENDINGS: &[&str] = &[
        "_id", "_name", "_url", "_type", "_secret", "interface", "_endpoint_override",
        "_username", "_password", "_wait_timeout", "_api_version", "_default_microversion",
    ];
    WHOLE.contains(&option) || ENDINGS.iter().any(|ending| option.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_as_written_and_foreign_options_are_skipped() {
        let profile = Profile::from_yaml("auth: {password: 007, username: 24.10}\nregions: [{name: a}]\nverify: False");
        assert_eq!(profile.get("password"), Some("007"));
        assert_eq!(profile.get("username"), Some("24.10"));
        assert_eq!(profile.flag("verify"), Some(false));
    }

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        let profile = Profile::from_yaml(
            "\u{feff}---\r\nauth:\r\n  password: 'é 1'\r\n\r\nverify: \"NO\"\r\ninsecure: flase\r\n",
        );
        assert_eq!(profile.get("password"), Some("é 1"));
        assert_eq!((profile.flag("verify"), profile.flag("insecure")), (Some(false), None));
    }
}
