//! Noticing that a write-only secret has changed, without keeping it or anything that could be guessed against.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, bail};
use stackfleet_schemas::{Field, Json, secret::SealKey};

use super::Ledger;
use crate::model::digest;

pub struct FingerprintKey {
    key: [u8; 32],
    /// Leads each fingerprint, to tell a changed secret from a changed key.
    id: String,
}

/// For a field of the object `id` that cannot be read back. Only a secret needs the key.
pub fn of(key: &FingerprintKey, id: &str, field: &Field, value: &Json) -> String {
    if field.secret { key.fingerprint(id, field.name, value) } else { digest(&field.comparable(value)) }
}

impl FingerprintKey {
    pub fn from_text(text: &str) -> Self {
        let key = blake3::derive_key("stackfleet fingerprint key 1", text.trim().as_bytes());
        Self { key, id: blake3::hash(&key).to_hex()[..8].to_owned() }
    }

    /// The key at `path`. If there is none, a new one, which is stored only if it is to be `kept`.
    pub fn load(path: &Path, kept: bool) -> anyhow::Result<Self> {
        match fs::read_to_string(path) {
            Ok(text) if text.trim().len() < 32 => bail!("{} is too short for a fingerprint key", path.display()),
            Ok(text) => Ok(Self::from_text(&text)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let text = SealKey::generate().seed()?;
                if !kept {
                    return Ok(Self::from_text(&text));
                }
                match write_new_private(path, &text) {
                    // Another run got there first.
                    Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => Self::load(path, false),
                    written => written
                        .map(|()| Self::from_text(&text))
                        .with_context(|| format!("cannot write {}", path.display())),
                }
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The object's ID salts it, so that equal passwords do not look equal.
    pub fn fingerprint(&self, id: &str, field: &str, secret: &Json) -> String {
        let message = stackfleet_schemas::json!([id, field, secret]).to_string();
        format!("{}:{}", self.id, &blake3::keyed_hash(&self.key, message.as_bytes()).to_hex()[..32])
    }

    /// False for a fingerprint that another key made.
    pub fn made(&self, fingerprint: &str) -> bool {
        fingerprint.split_once(':').is_none_or(|(key, _)| key == self.id)
    }

    pub fn refuse_other_key(&self, ledger: &Ledger, path: &Path) -> anyhow::Result<()> {
        if ledger.entries.values().flat_map(|entry| entry.fingerprints.values()).any(|each| !self.made(each)) {
            bail!(
                "the ledger's secrets were fingerprinted with a key that is not at {}, so a changed password cannot be told \
                 from an unchanged one. Copy the key there from the machine that applied last, or set `fingerprint_key_file`; \
                 if it is lost, --rekey sends each password once more and starts over with this machine's key",
                path.display()
            );
        }
        Ok(())
    }

    /// Seals the secrets in a saved plan.
    pub fn seal_key(&self) -> SealKey {
        SealKey::from_bytes(blake3::derive_key("stackfleet saved plan 1", &self.key))
    }
}

/// Writes a whole file that only its owner can read, and never over another.
pub fn write_new_private(path: &Path, text: &str) -> std::io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    Ok(file.persist_noclobber(&path).map(drop)?)
}
