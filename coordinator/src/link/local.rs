//! Kinds that run in the coordinator, whichever mode it is in. A file's ID is its path as declared.

use std::{
    fs::{self, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Context;
use stackfleet_schemas::{
    Fields, Json, Object, fields,
    kinds::local::permission_bits,
    message::{Finding, Item, Operation, Outcome, Question, Report, Survey, Task},
    secret::SealKey,
};

use super::{Arrival, Arrivals};

#[derive(Clone)]
pub struct Local {
    /// What paths are relative to.
    pub folder: PathBuf,
    pub seal_key: SealKey,
}

impl Local {
    pub fn survey(&self, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        let read = |question: &Question| {
            let (kind, name) = match question {
                Question::ById(kind, name) => (kind, name.as_str()),
                Question::Matching(kind, pattern) => (kind, pattern.get("filename")?.as_str()?),
                Question::NewestMicroversion(_) | Question::Footing => return None,
            };
            Some(self.read(name).transpose()?.map(|file| Finding::Object(kind, file)))
        };
        survey.questions.iter().filter_map(read).collect()
    }

    pub fn start(&self, task: Task, arrivals: Arrivals) {
        let local = self.clone();
        tokio::task::spawn_blocking(move || {
            let perform = |item: &Item| Report {
                step: item.step,
                outcome: local.perform(item).map_or_else(|error| Outcome::Failed(format!("{error:#}")), Outcome::Done),
            };
            drop(arrivals.send(Arrival::Reports(task.items.iter().map(perform).collect(), None)));
        });
    }

    fn read(&self, name: &str) -> anyhow::Result<Option<Object>> {
        let path = self.folder.join(name);
        let mode = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => {
                metadata.with_context(|| format!("cannot read {}", path.display()))?.permissions().mode() & 0o777
            }
        };
        let mut file = Object::new(name, fields([("filename", name), ("file_permission", &format!("{mode:04o}"))]));
        let content = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        file.fields.insert("content".to_owned(), String::from_utf8_lossy(&content).into());
        Ok(Some(file))
    }

    fn perform(&self, item: &Item) -> anyhow::Result<Object> {
        let mut given = item.fields.clone();
        for (name, sealed) in &item.secrets {
            given.insert(name.clone(), self.seal_key.open(sealed)?.expose().clone());
        }
        let (name, current) = match &item.operation {
            Operation::Create { .. } => (given.get("filename").and_then(Json::as_str).unwrap_or_default(), None),
            Operation::Update(file) => (file.id.as_str(), Some(file)),
            Operation::Delete(file) => {
                return match fs::remove_file(self.folder.join(&file.id)) {
                    Err(error) if error.kind() != ErrorKind::NotFound => {
                        Err(error).with_context(|| format!("cannot delete {}", file.id))
                    }
                    _ => Ok(file.clone()),
                };
            }
        };
        write(&self.folder.join(name), &given, current).with_context(|| format!("cannot write {name}"))?;
        self.read(name)?.with_context(|| format!("{name} vanished"))
    }
}

/// A reader sees the old file or the new one, never half of it.
fn write(path: &Path, given: &Fields, current: Option<&Object>) -> anyhow::Result<()> {
    let secret = given.get("sensitive_content");
    let kept = current.map(|file| file.get("file_permission")).filter(|_| secret.is_none());
    let mode = given.get("file_permission").or(kept).and_then(permission_bits).unwrap_or(if secret.is_some() {
        0o600
    } else {
        0o644
    });
    let Some(content) = secret.or(given.get("content")).and_then(Json::as_str) else {
        return Ok(fs::set_permissions(path, Permissions::from_mode(mode))?);
    };
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content.as_bytes())?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(draft.persist(path).map(drop)?)
}
