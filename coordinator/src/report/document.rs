//! `--report FILE`: a plan or a run as Markdown or as one HTML page.

use std::{fs, path::PathBuf, str::FromStr};

use anyhow::Context;
use minijinja::{Environment, value::Serde};
use stackfleet_schemas::{Json, json};

use super::{Outcome, printable, text};

/// A name, whose ending turns HTML escaping on or off, and a source.
type Template = (&'static str, &'static str);

const MARKDOWN: Template = ("report.md", include_str!("report.md"));

#[derive(Clone)]
pub struct Document {
    path: PathBuf,
    template: Template,
}

impl FromStr for Document {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let template = match text.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).as_deref() {
            Some("html" | "htm") => ("report.html", include_str!("report.html")),
            Some("md" | "markdown") => MARKDOWN,
            _ => return Err("the file's name must end in .html or .md"),
        };
        Ok(Self { path: text.into(), template })
    }
}

impl Outcome<'_> {
    /// All that a document is made from. Past runs are stored as this, so it may gain keys but not lose any.
    pub fn account(&self) -> Json {
        let mut account = self.json();
        account["headline"] = self.headline().into();
        for (document, change) in
            account["changes"].as_array_mut().into_iter().flatten().zip(self.plan.changes.values())
        {
            document["symbol"] = json!(text::symbol(change.action).0);
            document["fields"] = change.fields.iter().map(text::field_line).collect::<Json>();
        }
        account
    }
}

impl Document {
    pub fn write(&self, account: &Json) -> anyhow::Result<()> {
        let page = render(self.template, account)?;
        fs::write(&self.path, page + "\n").with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// The Markdown without its fence.
    pub fn as_text(account: &Json) -> anyhow::Result<String> {
        Ok(render(MARKDOWN, account)?.trim_start_matches("```diff\n# ").trim_end_matches("```").to_owned())
    }
}

fn render((name, source): Template, account: &Json) -> anyhow::Result<String> {
    let mut environment = Environment::new();
    // With no line break in it, a name cannot close the Markdown's fence.
    environment.add_filter("line", |text: &str| printable(text));
    Ok(environment.render_named_str(name, source, Serde(account))?)
}
