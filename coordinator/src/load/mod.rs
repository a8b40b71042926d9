//! Step one: files to the desired state, with every mistake reported in one pass.

mod choice;
mod circles;
mod conflicts;
mod controls;
mod csv;
pub mod data;
mod expand;
pub mod hcl;
mod implied;
mod keys;
mod link;
mod lower;
pub mod node;
mod probe;
mod render;
pub mod schema;
#[cfg(test)]
pub mod tests;
mod values;
#[cfg(test)]
mod variants;
mod vars;
pub mod yaml;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, kinds};

use self::{
    expand::Expander,
    keys::Keys,
    lower::Lowering,
    node::{Key, Node, Value},
    vars::Override,
};
use crate::{
    diagnostic::{Diagnostic, Sources},
    model::{Desired, Terms, expression::is_template},
};

/// OpenStack's own files often sit beside a config.
const NOT_CONFIG: [&str; 3] = ["clouds", "secure", "clouds-public"];
const LONGEST_STACK_NAME: usize = 60;

#[derive(Default, clap::Args)]
pub struct Variables {
    /// Set a variable that the config declares
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub values: Vec<(String, String)>,
    /// Set variables from a YAML or JSON file, or for HCL from a .tfvars or JSON file
    #[arg(long = "var-file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

/// Which config this is.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub stack: String,
    pub folder: PathBuf,
    /// Set when the config is one file of `folder`, not all of it.
    pub file: Option<String>,
    /// The stack's name comes from a variable, so that one config serves several stacks.
    pub varies: bool,
    /// The config names its stack; otherwise its path does.
    #[serde(default)]
    pub is_named: bool,
    #[serde(default)]
    pub is_hcl: bool,
}

impl Origin {
    /// Advice on giving the config the stack `name`.
    pub fn how_to_name(&self, name: &str) -> String {
        if self.is_hcl {
            format!("add `locals {{ stackfleet_stack = {name:?} }}`")
        } else {
            format!("set `stack: {name}`")
        }
    }
}

pub struct Config {
    pub origin: Origin,
    pub desired: Desired,
    pub sources: Sources,
    /// The files with everything written out.
    documents: Vec<Node>,
    /// What the files say to no effect.
    pub notices: Vec<String>,
    /// Where Terraform keeps its own record of the config's objects.
    pub foreign_state: Option<String>,
    /// Attributes of data sources that decide what it declares. Until they are known, `desired` is only a part.
    pub awaits: BTreeSet<(Address, String)>,
}

impl Config {
    /// Frees what only [`render`](Self::render) needs.
    pub fn forget_documents(&mut self) {
        self.documents = Vec::new();
    }

    /// A config that no longer has its files.
    pub fn saved(origin: Origin, desired: Desired) -> Self {
        let (sources, documents, notices, awaits) = Default::default();
        Self { origin, desired, sources, documents, notices, awaits, foreign_state: None }
    }
}

pub fn load(path: &Path, variables: &Variables) -> anyhow::Result<Config> {
    load_knowing(path, variables, &hcl::Facts::new())
}

pub fn load_knowing(path: &Path, variables: &Variables, facts: &hcl::Facts) -> anyhow::Result<Config> {
    let mut loader = Loader::default();
    let (mut origin, files) = locate(path, variables)?;
    if let Some(folder) = choice::hcl_folder(path, &files) {
        return hcl::load(folder, locate(folder, variables)?.0, variables, facts);
    }
    ensure!(!files.is_empty(), "{} has no .yaml, .yml or .tf file", origin.folder.display());
    let documents = loader.parse(&files);
    origin.varies = documents
        .iter()
        .filter_map(|document| document.get("stack"))
        .any(|name| name.text().is_none_or(|text| is_template(&text)));
    let overrides = loader.overrides(variables);
    // Without a whole file, its entries would be reported as missing everywhere else.
    let documents =
        if loader.errors.is_empty() { loader.expand(documents, overrides, &origin.folder) } else { Vec::new() };
    if let Some(stack) = loader.stack_name(&documents) {
        origin = Origin { stack, is_named: true, ..origin };
    }
    let desired = loader.lower(&documents, &origin.folder);
    let unread = (!hcl::files(path).is_empty()).then(|| {
        "the .tf files here are not read, since there is a YAML config; give one as the path to read them".to_owned()
    });
    if loader.errors.is_empty() {
        Ok(Config {
            sources: loader.sources,
            documents,
            notices: unread.into_iter().collect(),
            ..Config::saved(origin, desired)
        })
    } else {
        loader.errors.extend(unread.map(|why| Diagnostic::new(None, why)));
        Err(loader.sources.render(loader.errors).into())
    }
}

/// The stack that `folder` would be as a whole, as far as its files say so plainly.
pub fn stack_of_folder(folder: &Path) -> Option<String> {
    let (origin, files) = locate(folder, &Variables::default()).ok()?;
    if files.is_empty() && hcl::files(folder).is_empty() {
        return None;
    }
    let naming = files.into_iter().filter(|file| data::read_text(file).is_ok_and(|text| text.contains("stack")));
    let documents = Loader::default().parse(&naming.collect_vec());
    Some(documents.iter().find_map(|document| document.get("stack")?.text()).unwrap_or(origin.stack))
}

fn locate(path: &Path, variables: &Variables) -> anyhow::Result<(Origin, Vec<PathBuf>)> {
    let whole = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    let text = |name: Option<&std::ffi::OsStr>| name.unwrap_or_default().to_string_lossy().into_owned();
    if !whole.is_dir() {
        let folder = whole.parent().unwrap_or(&whole).to_owned();
        return Ok((
            Origin { stack: text(whole.file_stem()), folder, file: Some(text(whole.file_name())), ..Origin::default() },
            vec![path.to_owned()],
        ));
    }
    let var_files = variables.files.iter().filter_map(|file| file.canonicalize().ok()).collect_vec();
    let is_config = |file: &PathBuf| {
        let stem = text(file.file_stem());
        matches!(text(file.extension()).to_lowercase().as_str(), "yaml" | "yml")
            && !(stem.starts_with('.') || stem.ends_with(".vars") || NOT_CONFIG.contains(&stem.as_str()))
            && !file.canonicalize().is_ok_and(|file| var_files.contains(&file))
    };
    let listed: Vec<PathBuf> = fs::read_dir(path)?.map_ok(|entry| entry.path()).try_collect()?;
    let files = listed.into_iter().filter(is_config).sorted().collect_vec();
    Ok((Origin { stack: text(whole.file_name()), folder: whole, ..Origin::default() }, files))
}

#[derive(Default)]
struct Loader {
    sources: Sources,
    errors: Vec<Diagnostic>,
}

impl Loader {
    fn parse(&mut self, files: &[PathBuf]) -> Vec<Node> {
        let mut documents = Vec::new();
        for path in files {
            let parsed =
                data::read_text(path).map_err(|error| Diagnostic::new(None, format!("{error:#}"))).and_then(|text| {
                    let file = self.sources.add(path.strip_prefix(".").unwrap_or(path).display().to_string(), text);
                    yaml::parse(self.sources.text(file), file)
                });
            documents.extend(parsed.map_err(|error| self.errors.push(error)).unwrap_or_default());
        }
        let misshapen = documents.iter().filter(|document| !matches!(document.value, Value::Map(_) | Value::Null));
        self.errors
            .extend(misshapen.filter_map(|document| document.error("expected a mapping at the top of the file")));
        documents
    }

    fn overrides(&mut self, variables: &Variables) -> Vec<Override> {
        let documents = self.parse(&variables.files);
        let from_files =
            documents.iter().flat_map(Node::entries).map(|(key, node)| Override::File(key.clone(), node.clone()));
        from_files
            .chain(variables.values.iter().map(|(name, value)| Override::Flag(name.clone(), value.clone())))
            .collect()
    }

    fn expand(&mut self, mut documents: Vec<Node>, overrides: Vec<Override>, folder: &Path) -> Vec<Node> {
        let mut declared = Vec::new();
        let mut stack_names = Vec::new();
        for document in &mut documents {
            let Value::Map(entries) = &mut document.value else { continue };
            for (_, vars) in entries.extract_if(.., |(key, _)| key.text == "vars") {
                match vars.value {
                    Value::Map(variables) => declared.extend(variables),
                    Value::Null => {}
                    _ => self.errors.extend(vars.error("`vars` takes a mapping from name to value")),
                }
            }
            // Keys that start with `x-` only hold anchors.
            entries.retain(|(key, _)| !key.text.starts_with("x-"));
            // It names the whole config, so a file's `for_each` does not repeat it.
            stack_names.extend(entries.extract_if(.., |(key, _)| key.text == "stack"));
        }
        documents.extend(
            stack_names.into_iter().map(|(key, name)| Node { span: key.span, value: Value::Map(vec![(key, name)]) }),
        );

        let mut expander = Expander::new(folder, &mut self.errors);
        vars::define(&mut expander, declared, overrides);
        expander.documents(documents)
    }

    fn stack_name(&mut self, documents: &[Node]) -> Option<String> {
        let mut given = documents.iter().filter_map(|document| document.get("stack"));
        let first = given.next()?;
        for other in given.filter(|other| other.text() != first.text()) {
            self.errors
                .push(Diagnostic::new(other.span, "the config has two stack names").also(first.span, "the other one"));
        }
        let name = first.text().filter(|name| (1..=LONGEST_STACK_NAME).contains(&name.len()));
        if name.is_none() {
            self.errors.extend(first.error(format!("`stack` takes a name of up to {LONGEST_STACK_NAME} bytes")));
        }
        name
    }

    fn lower(&mut self, documents: &[Node], folder: &Path) -> Desired {
        let keys = Arc::new(Keys::collect(documents, &mut self.errors));
        let mut lowering =
            Lowering { folder, digests: BTreeMap::new(), keys, resources: BTreeMap::new(), errors: &mut self.errors };
        let mut outputs = Terms::new();
        for (key, node) in documents.iter().flat_map(Node::entries).filter(|(key, _)| key.text != "stack") {
            if key.text == "outputs" {
                lowering.outputs(node, &mut outputs);
            } else if !lowering.section(None, key, node) {
                lowering.errors.push(unknown_section(key));
            }
        }
        Desired { resources: link::link(lowering.resources, &mut self.errors), outputs, ..Desired::default() }
    }
}

fn unknown_section(key: &Key) -> Diagnostic {
    let sections = kinds::sections(None).iter().map(|(_, placement)| placement.section);
    Diagnostic::new(key.span, format!("there is no section `{}`", key.text))
        .help("a key that only holds anchors starts with `x-`")
        .suggest(&key.text, sections.chain(["stack", "vars", "outputs", "for_each"]))
}
