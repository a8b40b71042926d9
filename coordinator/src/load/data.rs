//! Files that a config is made of, or brings in.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, ensure};

use crate::model::limits::LARGEST_FILE;

/// A file's text, without the byte-order mark that Windows editors add.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(length as u64 <= LARGEST_FILE, "{} is larger than {} MiB", path.display(), LARGEST_FILE >> 20);
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        anyhow!("line {line} of {} is not UTF-8; save the file as UTF-8", path.display())
    })?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// The BLAKE3 digest of a file of any size.
pub fn digest(path: &Path) -> anyhow::Result<String> {
    let hash = || anyhow::Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string());
    hash().with_context(|| format!("cannot read {}", path.display()))
}
