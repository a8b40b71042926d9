//! A generated password. Its ID is the password itself, sealed, so the ledger keeps it without showing it.

use anyhow::ensure;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rand::seq::{IndexedRandom, SliceRandom};
use stackfleet_schemas::{
    Fields, Json, Object, fields, message,
    secret::{SealKey, Secret},
};

const SPECIAL: &str = "!@#$%&*()-_=+[]{}<>:?";

pub fn seal_password(key: &SealKey, password: &str) -> anyhow::Result<String> {
    let sealed = key.recipient().seal(&Secret::new(password.into()))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(message::encode(&sealed)?))
}

/// Without the key that sealed it, it is as good as gone.
pub fn read(key: &SealKey, id: &str) -> Option<Object> {
    let sealed = message::decode(&BASE64_URL_SAFE_NO_PAD.decode(id).ok()?).ok()?;
    Some(Object::new(id, fields([("result", key.open(&sealed).ok()?.expose().clone())])))
}

pub fn generate(key: &SealKey, given: &Fields) -> anyhow::Result<Object> {
    let number = |name: &str| given.get(name).and_then(Json::as_u64).unwrap_or_default() as usize;
    let special = given.get("override_special").and_then(Json::as_str).filter(|it| !it.is_empty()).unwrap_or(SPECIAL);
    let classes: [(&str, Vec<char>); 4] = [
        ("upper", ('A'..='Z').collect()),
        ("lower", ('a'..='z').collect()),
        ("numeric", ('0'..='9').collect()),
        ("special", special.chars().collect()),
    ];
    let mut random = rand::rng();
    let (mut password, mut allowed) = (Vec::<char>::new(), Vec::<char>::new());
    for (name, class) in &classes {
        password.extend((0..number(&format!("min_{name}"))).filter_map(|_| class.choose(&mut random)));
        allowed.extend(class.iter().filter(|_| given.get(name) != Some(&Json::Bool(false))));
    }
    password.extend((password.len()..number("length")).filter_map(|_| allowed.choose(&mut random)));
    ensure!(password.len() == number("length"), "no password of that length has what is asked of it");
    password.shuffle(&mut random);
    let password = String::from_iter(password);
    Ok(Object::new(seal_password(key, &password)?, fields([("result", password)])))
}
