//! `--report FILE`: a plan or a run as Markdown or as one HTML page. And a past run for a terminal.

use std::{collections::HashMap, fs, path::PathBuf, str::FromStr};

use anyhow::Context;
use stackfleet_schemas::Json;

use super::{account::Account, html, markdown};

#[derive(Clone)]
pub struct Document {
    path: PathBuf,
    is_html: bool,
}

impl FromStr for Document {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_html = match text.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
            Some("html" | "htm") => true,
            Some("md" | "markdown") => false,
            _ => return Err("the file's name must end in .html or .md"),
        };
        let path = PathBuf::from(text);
        // Better now than after the apply.
        match path.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir()) {
            true => Ok(Self { path, is_html }),
            false => Err("its folder does not exist"),
        }
    }
}

impl Document {
    /// `account` is not made unless there is a document to write.
    pub fn write_all(documents: &[Self], account: impl FnOnce() -> Json) -> anyhow::Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let account = Account::read(account())?;
        documents.iter().try_for_each(|Self { path, is_html }| {
            let text = if *is_html { html::render(&account)? } else { markdown::render(&account) };
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        })
    }

    /// Every change, with each cause of failure written out once.
    pub fn as_text(account: &Json) -> anyhow::Result<String> {
        let account = Account::read(account.clone())?;
        let causes = account.causes();
        let repeats = causes.iter().flat_map(|it| it.failed[1..].iter().map(|entry| (&entry.address, it.failed[0])));
        let repeats: HashMap<_, _> = repeats.collect();
        let mut lines = vec![account.headline.clone()];
        for entry in &account.changes {
            lines.push(entry.title());
            lines.extend(entry.fields.iter().map(|field| format!("    {field}")));
            let trouble = match (repeats.get(&entry.address), &entry.error) {
                (Some(first), _) => vec![format!("in the same way as {}", first.address)],
                (None, Some(error)) => error.lines().map(str::to_owned).collect(),
                (None, None) => entry.because.iter().map(|cause| format!("skipped because of {cause}")).collect(),
            };
            lines.extend(entry.alerts().chain(trouble).map(|line| format!("!   {line}")));
        }
        lines.extend(account.warnings.iter().map(|warning| format!("! {warning}")));
        lines.extend(account.drift.iter().map(|each| format!("! drift in {}: {}", each.address, each.text)));
        Ok(lines.join("\n") + "\n")
    }
}
