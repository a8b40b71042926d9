//! A stack's past runs, kept beside its ledger. Each is compressed JSON that holds only what its report showed.

use std::{
    fs,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use flate2::{Compression, read::GzDecoder, read::GzEncoder};
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Json, subject::RUNS_KEPT};

const FORMAT: u32 = 1;
/// Under the 1 MiB that NATS allows by default.
const LARGEST: usize = 900 * 1024;
const ENDING: &str = ".json.gz";

#[derive(Clone, Serialize, Deserialize)]
pub struct PastRun {
    format: u32,
    /// In the fleet, its lease's epoch.
    pub id: u64,
    pub command: String,
    /// As the process itself gave it.
    pub who: String,
    /// Seconds since 1970.
    pub started_at: u64,
    pub finished_at: u64,
    pub succeeded: bool,
    /// Changes that were cut from the report to make it fit.
    pub omitted: usize,
    pub report: Json,
}

impl PastRun {
    /// A run that ends now. Its store gives it its ID.
    pub fn new(command: &str, started_at: u64, succeeded: bool, report: Json) -> Self {
        let (command, who, finished_at) = (command.to_owned(), super::this_process(), super::unix_time());
        Self { format: FORMAT, id: 0, command, who, started_at, finished_at, succeeded, omitted: 0, report }
    }

    pub(super) fn pack(mut self, id: u64) -> anyhow::Result<Vec<u8>> {
        self.id = id;
        loop {
            let mut packed = Vec::new();
            GzEncoder::new(&*serde_json::to_vec(&self)?, Compression::fast()).read_to_end(&mut packed)?;
            if packed.len() <= LARGEST {
                return Ok(packed);
            }
            if self.report.as_object_mut().and_then(|report| report.remove("topology")).is_some() {
                continue;
            }
            let changes = self.report["changes"].as_array_mut().filter(|changes| !changes.is_empty());
            let changes = changes.context("its report is too large")?;
            changes.sort_by_key(|change| {
                (change["error"].is_null(), change["data_loss"].is_null(), change["status"] == "done")
            });
            self.omitted += changes.drain(changes.len() / 2..).count();
        }
    }

    pub(super) fn unpack(packed: &[u8]) -> anyhow::Result<Self> {
        let mut text = Vec::new();
        GzDecoder::new(packed).read_to_end(&mut text)?;
        Self::parse(&text)
    }

    pub fn parse(text: &[u8]) -> anyhow::Result<Self> {
        let run: Json = serde_json::from_slice(text)?;
        let format = run["format"].as_u64().context("it names no format")?;
        ensure!(
            format <= FORMAT.into(),
            "it has format {format}, and this release reads up to {FORMAT}; upgrade stackfleet"
        );
        Ok(serde_json::from_value(run)?)
    }
}

/// A folder with a file per run.
pub struct RunFolder(pub PathBuf);

impl RunFolder {
    /// Oldest first.
    fn files(&self) -> anyhow::Result<Vec<(u64, PathBuf)>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", self.0.display()))?,
        };
        let numbered =
            |entry: fs::DirEntry| Some((entry.file_name().to_str()?.strip_suffix(ENDING)?.parse().ok()?, entry.path()));
        let mut files: Vec<_> = entries.flatten().filter_map(numbered).collect();
        files.sort();
        Ok(files)
    }

    pub fn runs(&self) -> anyhow::Result<Vec<PastRun>> {
        self.files()?.iter().map(|(_, path)| read(path)).collect()
    }

    pub fn add(&self, run: PastRun) -> anyhow::Result<()> {
        let files = self.files()?;
        if files.is_empty() {
            fs::create_dir_all(&self.0)?;
            // The ledger beside it is meant to be committed, and this is not.
            fs::write(self.0.join(".gitignore"), "*\n")?;
        }
        let id = files.last().map_or(1, |(last, _)| last.saturating_add(1));
        let draft = self.0.join("draft");
        fs::write(&draft, run.pack(id)?)?;
        fs::rename(draft, self.0.join(format!("{id}{ENDING}")))?;
        // One that a newer release wrote is not ours to remove.
        let surplus = files.iter().rev().skip(RUNS_KEPT - 1).filter(|(_, path)| read(path).is_ok());
        Ok(surplus.into_iter().try_for_each(|(_, path)| fs::remove_file(path))?)
    }
}

fn read(path: &Path) -> anyhow::Result<PastRun> {
    let read = || PastRun::unpack(&fs::read(path)?);
    read().with_context(|| format!("cannot read the run {}", path.display()))
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    fn run(changes: Json) -> PastRun {
        PastRun::new("apply", 0, true, json!({"changes": changes}))
    }

    #[test]
    fn only_the_last_runs_are_kept_and_a_newer_format_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let (history, first) = (RunFolder(folder.path().to_owned()), folder.path().join("1.json.gz"));
        let newer = PastRun { format: FORMAT + 1, ..run(json!([])) }.pack(1).unwrap();
        fs::write(&first, &newer).unwrap();
        (0..RUNS_KEPT + 5).for_each(|_| history.add(run(json!([]))).unwrap());
        assert!(format!("{:#}", history.runs().err().unwrap()).contains("1.json.gz: it has format 2"));
        assert_eq!(fs::read(&first).unwrap(), newer);
        fs::remove_file(first).unwrap();
        let ids: Vec<_> = history.runs().unwrap().iter().map(|run| run.id).collect();
        assert_eq!((ids.len(), ids[0]), (RUNS_KEPT, 7));
    }

    #[test]
    fn a_huge_report_keeps_its_failures() {
        let noise = || (0..100).map(|_| uuid::Uuid::new_v4().to_string()).collect::<String>();
        let changes = (1..=500).map(|n| json!({"id": noise(), "status": if n == 500 { "failed" } else { "done" }}));
        let run = PastRun::unpack(&run(changes.collect()).pack(1).unwrap()).unwrap();
        assert_eq!((run.omitted, &run.report["changes"][0]["status"]), (250, &json!("failed")));
    }
}
