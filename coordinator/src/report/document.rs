//! `--report FILE`: a plan or a run as Markdown or as one HTML page.

use std::{fs, path::PathBuf, str::FromStr};

use anyhow::Context;
use minijinja::{Environment, value::Serde};
use stackfleet_schemas::{Json, json};

use super::{Outcome, printable, text};

#[derive(Clone)]
pub struct Document {
    path: PathBuf,
    /// The name's ending turns HTML escaping on or off.
    template: (&'static str, &'static str),
}

impl FromStr for Document {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let template = match text.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
            Some("html" | "htm") => ("report.html", include_str!("report.html")),
            Some("md" | "markdown") => ("report.md", include_str!("report.md")),
            _ => return Err("the file's name must end in .html or .md"),
        };
        Ok(Self { path: text.into(), template })
    }
}

impl Document {
    pub(super) fn write(&self, outcome: &Outcome<'_>) -> anyhow::Result<()> {
        let mut data = outcome.json();
        data["headline"] = outcome.headline().into();
        for (document, change) in
            data["changes"].as_array_mut().into_iter().flatten().zip(outcome.plan.changes.values())
        {
            document["symbol"] = json!(text::symbol(change.action).0);
            document["fields"] = change.fields.iter().map(text::field_line).collect::<Json>();
        }
        let mut environment = Environment::new();
        // With no line break in it, a name cannot close the Markdown's fence.
        environment.add_filter("line", |text: &str| printable(text));
        let page = environment.render_named_str(self.template.0, self.template.1, Serde(data))?;
        fs::write(&self.path, page + "\n").with_context(|| format!("cannot write {}", self.path.display()))
    }
}
