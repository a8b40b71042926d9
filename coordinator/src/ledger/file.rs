//! A ledger in the config's folder: a line per write, tidied into a line per entry when a run ends.

use std::{
    collections::BTreeMap,
    fs::{self, File, TryLockError},
    io::{BufWriter, ErrorKind, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use stackfleet_schemas::{Address, subject::token};
use tokio_util::sync::CancellationToken;

use super::{
    Ledger, Record, Store, Writer, held_by,
    history::{PastRun, RunFolder},
};
use crate::load::Origin;

const ENDING: &str = ".ledger.jsonl";

pub struct FileStore {
    pub folder: PathBuf,
}

impl FileStore {
    fn path(&self, stack: &str) -> PathBuf {
        let is_plain = !stack.starts_with('.') && stack.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
        self.folder.join(format!("{}{ENDING}", if is_plain { stack.to_owned() } else { token(stack) }))
    }

    fn history(&self, stack: &str) -> RunFolder {
        RunFolder(self.folder.join(format!(".{}.runs", token(stack))))
    }

    /// A renamed folder or stack must not start afresh beside the ledger that owns its objects.
    pub fn refuse_stray_ledger(&self, origin: &Origin) -> anyhow::Result<()> {
        if self.path(&origin.stack).exists() {
            return Ok(());
        }
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !path.to_string_lossy().ends_with(ENDING) {
                continue;
            }
            let (other, _) = read(&path, |_, _| {})?;
            if other.header.as_ref().is_some_and(|header| header.file.is_none()) {
                other.refuse_part_of_folder(origin)?;
            }
            if let Some(header) = other.binding().filter(|header| origin.file.is_none() || header.file == origin.file)
                && !origin.varies
            {
                bail!(
                    "this config's stack is `{}`, but {} says that it was applied as `{}`; {}, or move that ledger away",
                    origin.stack,
                    path.display(),
                    header.stack,
                    origin.how_to_name(&header.stack)
                );
            }
        }
        Ok(())
    }
}

/// The ledger, and whether its file has anything to tidy. `each` sees every record, with its line.
fn read(path: &Path, mut each: impl FnMut(&Record, &[u8])) -> anyhow::Result<(Ledger, bool)> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let mut ledger = Ledger::default();
    let mut lines = 0;
    for (number, line) in
        bytes.split_inclusive(|byte| *byte == b'\n').enumerate().filter(|(_, line)| !line.trim_ascii().is_empty())
    {
        match Record::parse(line) {
            Ok(record) => {
                each(&record, line);
                ledger.apply(record);
            }
            // A write that a crash cut short was never acted on.
            Err(error) if !line.ends_with(b"\n") && error.downcast_ref().is_some_and(serde_json::Error::is_eof) => {}
            Err(error) => {
                // A newer format is the thing to say, even if its header comes later in the journal.
                let newer = bytes.split(|byte| *byte == b'\n').try_for_each(Record::refuse_newer_header).err();
                let error = newer.unwrap_or(error);
                return Err(error.context(format!("cannot read line {} of the ledger {}", number + 1, path.display())));
            }
        }
        lines += 1;
    }
    let untidy = !bytes.is_empty() && (lines != ledger.entries.len() + 1 || !bytes.ends_with(b"\n"));
    Ok((ledger.packed(), untidy))
}

#[async_trait]
impl Store for FileStore {
    async fn read_even_if_moved(&self, stack: &str) -> anyhow::Result<Ledger> {
        Ok(read(&self.path(stack), |_, _| {})?.0)
    }

    async fn runs(&self, stack: &str) -> anyhow::Result<Vec<PastRun>> {
        self.history(stack).runs()
    }

    async fn lock_even_if_moved(&self, stack: &str, holder: String) -> anyhow::Result<(Ledger, Box<dyn Writer>)> {
        let path = self.path(stack);
        let lock = Lock::take(self.folder.join(format!(".{}.lock", token(stack))), stack, &holder)?;
        let mut latest = Latest::default();
        let (ledger, untidy) = read(&path, |record, line| latest.note(record, line))?;
        let mut writer = FileWriter { path, latest, journal: None, history: self.history(stack), _lock: lock };
        if untidy {
            writer.tidy()?;
        }
        Ok((ledger, Box::new(writer)))
    }
}

/// The kernel lets go of it when the process ends, however that happens.
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    fn take(path: PathBuf, stack: &str, holder: &str) -> anyhow::Result<Self> {
        loop {
            let opened = File::options().create(true).truncate(false).write(true).open(&path);
            let mut file = opened.with_context(|| format!("cannot create {}", path.display()))?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    // A holder that started at the same moment has yet to write its name.
                    std::thread::sleep(Duration::from_millis(100));
                    let holder = fs::read_to_string(&path).ok().filter(|holder| !holder.is_empty());
                    return Err(held_by(stack, holder.as_deref().unwrap_or("a run that is just starting")));
                }
                locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
            }
            // The last holder may have removed the file between our opening and locking it.
            if fs::metadata(&path).is_ok_and(|now| file.metadata().is_ok_and(|ours| ours.ino() == now.ino())) {
                let named = file.set_len(0).and_then(|()| file.write_all(holder.as_bytes()));
                named.with_context(|| format!("cannot write {}", path.display()))?;
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file left behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}

/// The last line of each entry, and under `None` of the header. They take a fraction of the entries' own memory.
#[derive(Default)]
struct Latest(BTreeMap<Option<Address>, Box<[u8]>>);

impl Latest {
    fn note(&mut self, record: &Record, line: &[u8]) {
        match record {
            Record::Header(_) => self.0.insert(None, line.trim_ascii().into()),
            Record::Put(entry) => self.0.insert(Some(entry.address.clone()), line.trim_ascii().into()),
            Record::Remove(address) => self.0.remove(&Some(address.clone())),
        };
    }
}

struct FileWriter {
    path: PathBuf,
    latest: Latest,
    journal: Option<File>,
    history: RunFolder,
    _lock: Lock,
}

fn lines(records: impl IntoIterator<Item = impl std::borrow::Borrow<Record>>) -> serde_json::Result<Vec<u8>> {
    records.into_iter().try_fold(Vec::new(), |mut bytes, record| {
        serde_json::to_writer(&mut bytes, record.borrow())?;
        bytes.push(b'\n');
        Ok(bytes)
    })
}

/// A tidy ledger file.
pub fn contents(ledger: &Ledger) -> serde_json::Result<Vec<u8>> {
    let header = ledger.header.clone().map(Record::Header);
    lines(header.into_iter().chain(ledger.entries.values().cloned().map(Record::Put)))
}

impl FileWriter {
    fn sync_folder(&self) -> std::io::Result<()> {
        self.path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }

    fn append(&mut self, records: &[Record]) -> anyhow::Result<()> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let journal = File::options().create(true).append(true).open(&self.path)?;
                self.sync_folder()?;
                self.journal.insert(journal)
            }
        };
        let lines = lines(records)?;
        journal.write_all(&lines)?;
        journal.sync_data()?;
        records
            .iter()
            .zip(lines.split(|byte| *byte == b'\n'))
            .for_each(|(record, line)| self.latest.note(record, line));
        Ok(())
    }

    fn tidy(&mut self) -> anyhow::Result<()> {
        let draft = self.path.with_extension("tmp");
        let replace = || {
            let mut file = BufWriter::new(File::create(&draft)?);
            self.latest.0.values().try_for_each(|line| file.write_all(line).and_then(|()| file.write_all(b"\n")))?;
            file.into_inner()?.sync_all()?;
            fs::rename(&draft, &self.path)?;
            self.sync_folder()
        };
        // On a full disk, half a draft would only take up more of it.
        replace()
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .with_context(|| format!("cannot rewrite the ledger {}", self.path.display()))
    }
}

#[async_trait]
impl Writer for FileWriter {
    fn epoch(&self) -> u64 {
        0
    }

    fn lost(&self) -> CancellationToken {
        CancellationToken::new()
    }

    async fn commit(&mut self, records: Vec<Record>) -> anyhow::Result<()> {
        self.append(&records).with_context(|| format!("cannot write the ledger {}", self.path.display()))
    }

    async fn last_write(&self) -> Option<SystemTime> {
        fs::metadata(&self.path).ok()?.modified().ok()
    }

    async fn remember(&mut self, run: PastRun) -> anyhow::Result<()> {
        self.history.add(run).with_context(|| format!("cannot write to {}", self.history.0.display()))
    }

    async fn release(mut self: Box<Self>) -> anyhow::Result<()> {
        if self.journal.take().is_some() { self.tidy() } else { Ok(()) }
    }
}
