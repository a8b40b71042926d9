//! Values that must not be seen, and how they travel.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use nkeys::XKey;
use serde::{Deserialize, Serialize};

use crate::Json;

/// A value that cannot be printed or serialized by accident.
#[derive(Clone, PartialEq)]
pub struct Secret(Json);

impl Secret {
    pub fn new(value: Json) -> Self {
        Self(value)
    }

    pub fn expose(&self) -> &Json {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

/// `message` with what it quotes of `secrets` hidden. It may have been refolded or cut, so each word goes on its own.
/// A secret of many words, such as a script, would hide every short word of the message, so there those stay.
pub fn redact<'s>(message: &str, secrets: impl IntoIterator<Item = &'s Json>) -> String {
    secrets.into_iter().fold(message.to_owned(), |message, secret| match secret {
        Json::Object(entries) => redact(&message, entries.values()),
        secret => {
            let text = crate::plain(secret);
            let words: Vec<&str> = text.split(|c: char| c.is_whitespace() || "\\'\"".contains(c)).collect();
            let shortest = if words.len() > 8 { 8 } else { 1 };
            words
                .iter()
                .filter(|word| word.len() >= shortest)
                .fold(message, |message, word| message.replace(word, "***"))
        }
    })
}

/// Whether a key of a free-form map, such as a node's `driver_info`, holds a secret. Ironic masks the same ones.
pub fn names_a_secret(key: &str) -> bool {
    const PARTS: [&str; 7] = ["passw", "passphrase", "_pass", "secret", "token", "community", "private_key"];
    let key = key.to_lowercase();
    PARTS.iter().any(|part| key.contains(part)) || key.ends_with("_key")
}

/// A secret that only the holder of one key can open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    /// A key used once, since a NaCl box needs a sender.
    sender: String,
    contents: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SealError {
    #[error("not a sealing key; `stackfleet keygen` makes one")]
    BadKey,
    #[error(
        "a secret was sealed to another key; the coordinator's `seal_to` must be the public half of `seal_key_file`"
    )]
    WrongKey,
}

/// The public half of a [`SealKey`].
#[derive(Clone)]
pub struct Recipient(XKey);

impl Recipient {
    pub fn parse(public_key: &str) -> Result<Self, SealError> {
        XKey::from_public_key(public_key.trim()).map(Self).map_err(|_| SealError::BadKey)
    }

    pub fn seal(&self, secret: &Secret) -> Result<Sealed, SealError> {
        let sender = XKey::new();
        let contents = sender.seal(secret.0.to_string().as_bytes(), &self.0).map_err(|_| SealError::BadKey)?;
        Ok(Sealed { sender: sender.public_key(), contents: BASE64_STANDARD.encode(contents) })
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.public_key())
    }
}

#[derive(Clone)]
pub struct SealKey(XKey);

impl SealKey {
    pub fn generate() -> Self {
        Self(XKey::new())
    }

    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(XKey::new_from_raw(bytes))
    }

    pub fn parse(seed: &str) -> Result<Self, SealError> {
        XKey::from_seed(seed.trim()).map(Self).map_err(|_| SealError::BadKey)
    }

    pub fn seed(&self) -> Result<String, SealError> {
        self.0.seed().map_err(|_| SealError::BadKey)
    }

    pub fn recipient(&self) -> Recipient {
        Recipient(self.0.clone())
    }

    pub fn open(&self, sealed: &Sealed) -> Result<Secret, SealError> {
        let open = || {
            let sender = XKey::from_public_key(&sealed.sender).ok()?;
            let clear = self.0.open(&BASE64_STANDARD.decode(&sealed.contents).ok()?, &sender).ok()?;
            serde_json::from_slice(&clear).ok()
        };
        open().map(Secret).ok_or(SealError::WrongKey)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_opens_a_secret() {
        let (key, secret) = (SealKey::generate(), Secret::new("hunter2".into()));
        let sealed = Recipient::parse(&key.recipient().to_string()).unwrap().seal(&secret).unwrap();
        assert_eq!(SealKey::parse(&key.seed().unwrap()).unwrap().open(&sealed).unwrap(), secret);
        assert!(SealKey::generate().open(&sealed).is_err());
        assert!(!format!("{sealed:?} {secret:?}").contains("hunter2"));
    }
}
