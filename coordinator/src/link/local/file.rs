//! A local file. Its ID is its path as declared, and only a digest of its text is read back, since that may be secret.

use std::{
    fs::{self, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::Context;
use stackfleet_schemas::{Fields, Json, Object, fields, kinds::local::permission_bits};

pub fn read(folder: &Path, name: &str) -> anyhow::Result<Option<Object>> {
    let path = folder.join(name);
    let read =
        || std::io::Result::Ok((fs::metadata(&path)?.permissions().mode() & 0o777, blake3::hash(&fs::read(&path)?)));
    let (mode, digest) = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    Ok(Some(Object::new(
        name,
        fields([("filename", name), ("file_permission", &format!("{mode:04o}")), ("content_digest", &digest.to_hex())]),
    )))
}

/// A reader sees the old file or the new one, never half of it.
pub fn write(folder: &Path, given: &Fields, current: Option<&Object>) -> anyhow::Result<Object> {
    let name =
        current.map(|file| file.id.as_str()).or(given.get("filename").and_then(Json::as_str)).unwrap_or_default();
    let secret = given.get("sensitive_content");
    let kept = current.map(|file| file.get("file_permission")).filter(|_| secret.is_none());
    let mode = given.get("file_permission").or(kept).and_then(permission_bits).unwrap_or(if secret.is_some() {
        0o600
    } else {
        0o644
    });
    let replace = || {
        let path = folder.join(name);
        let parent = path.parent().context("it has no folder")?;
        fs::create_dir_all(parent)?;
        let mut draft = tempfile::NamedTempFile::new_in(parent)?;
        draft.write_all(secret.or(given.get("content")).and_then(Json::as_str).unwrap_or_default().as_bytes())?;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        anyhow::Ok(draft.persist(&path)?)
    };
    replace().with_context(|| format!("cannot write {name}"))?;
    read(folder, name)?.with_context(|| format!("{name} vanished"))
}

pub fn delete(folder: &Path, name: &str) -> anyhow::Result<()> {
    match fs::remove_file(folder.join(name)) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot delete {name}"))
        }
        _ => Ok(()),
    }
}
