//! A folder of `.tf` files, parsed and sorted by what its blocks declare.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use hcl_edit::{
    Span as _,
    expr::Expression,
    structure::{Attribute, Block, Body, Structure},
};
use itertools::Itertools;

use super::error::{Result, bail, ensure};
use crate::{
    diagnostic::{Diagnostic, Sources, Span},
    load::data,
    model::limits::MOST_VALUES,
};

/// A piece of syntax, and the file that it is in.
pub struct InFile<T> {
    pub file: usize,
    pub syntax: T,
}

impl<T> InFile<T> {
    pub fn span(&self, part: &impl hcl_edit::Span) -> Span {
        let range = part.span().unwrap_or_default();
        Span { file: self.file, start: range.start, end: range.end }
    }
}

pub type Declaration = InFile<Block>;

impl Declaration {
    /// The block's type and labels.
    pub fn header(&self) -> Span {
        let start = self.span(&self.syntax.ident);
        Span { end: self.syntax.labels.last().and_then(|label| label.span()).map_or(start.end, |it| it.end), ..start }
    }

    pub fn argument(&self, name: &str) -> Option<&Expression> {
        self.syntax.body.get_attribute(name).map(|attribute| &attribute.value)
    }

    /// One of the language's own words would be overlooked as an argument if it is a block, and the other way round.
    pub fn check_form(&self, structure: &Structure) -> Result<()> {
        #[rustfmt::skip]
        const BLOCKS: [&str; 8] = [
            "backend", "cloud", "content", "lifecycle", "precondition", "provisioner", "required_providers", "validation",
        ];
        let name = name_of(structure);
        let is_block = BLOCKS.contains(&name.as_str());
        let form = if is_block { "a block, so it takes no `=`" } else { "an argument, so it needs `=`" };
        ensure!(structure.is_block() == is_block, self.span(name) => "`{}` is {form}", name.as_str());
        Ok(())
    }

    /// Refuses what `body`, which is this block's or one inside it, has besides the `allowed` names.
    pub fn allow_only(&self, body: &Body, allowed: &[&str]) -> Result<()> {
        body.iter()
            .filter(|each| allowed.contains(&name_of(each).as_str()))
            .try_for_each(|each| self.check_form(each))?;
        let Some(stray) = body.iter().map(name_of).find(|name| !allowed.contains(&name.as_str())) else {
            return Ok(());
        };
        let error = Diagnostic::new(self.span(stray), format!("`{}` is not supported here", stray.as_str()));
        Err(error
            .help(format!("this block takes {}", allowed.join(", ")))
            .suggest(stray, allowed.iter().copied())
            .into())
    }
}

pub fn name_of(structure: &Structure) -> &hcl_edit::Decorated<hcl_edit::Ident> {
    match structure {
        Structure::Attribute(attribute) => &attribute.key,
        Structure::Block(block) => &block.ident,
    }
}

pub enum Named {
    Local(Box<InFile<Attribute>>),
    Block(Rc<Declaration>),
}

#[derive(Default)]
pub struct Source {
    /// By how expressions name them: `var.x`, `local.x`, `module.x`, `data.type.x` and `type.x`; and `output.x`.
    pub named: BTreeMap<Vec<String>, Named>,
    /// `terraform`, `provider`, `moved` and `import`.
    pub others: Vec<Declaration>,
}

impl Named {
    pub fn span(&self) -> Span {
        match self {
            Self::Local(local) => local.span(&local.syntax.key),
            Self::Block(block) => block.header(),
        }
    }
}

/// The files of the module in `folder`. As for OpenTofu, `x.tofu` stands in for `x.tf`.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let is_source = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_shadowed = name.ends_with(".tf") && path.with_extension("tofu").exists();
        [".tf", ".tofu", ".tf.json", ".tofu.json"].iter().any(|ending| name.ends_with(ending))
            && !name.starts_with('.')
            && !is_shadowed
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_source).sorted().collect()
}

pub fn read(path: &Path, sources: &mut Sources) -> Result<usize> {
    let text = data::read_text(path).map_err(|error| format!("{error:#}"))?;
    Ok(sources.add(path.strip_prefix(".").unwrap_or(path).display().to_string(), text))
}

pub fn parse(file: usize, sources: &Sources) -> Result<Body> {
    // The parser has no limit on size, and each of these takes it hundreds of bytes.
    let parts = sources.text(file).bytes().filter(|byte| matches!(byte, b'\n' | b',')).count();
    ensure!(parts <= MOST_VALUES, Span { file, start: 0, end: 0 } => "the file has more than {MOST_VALUES} lines and commas");
    hcl_edit::parser::parse_body(sources.text(file)).map_err(|error| {
        let start = error.location().offset();
        Diagnostic::new(Span { file, start, end: start + 1 }, error.message()).into()
    })
}

impl Source {
    pub fn add_file(&mut self, path: &Path, sources: &mut Sources) -> Vec<Diagnostic> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        if path.extension().is_some_and(|ending| ending == "json") {
            return vec![Diagnostic::new(None, format!("{}: JSON syntax is not supported", path.display()))];
        }
        if name == "override" || name.ends_with("_override") {
            return vec![Diagnostic::new(None, format!("{}: override files are not supported", path.display()))];
        }
        read(path, sources).map_or_else(|error| vec![*error.diagnostic], |file| self.add_text(file, sources))
    }

    pub fn add_text(&mut self, file: usize, sources: &Sources) -> Vec<Diagnostic> {
        match parse(file, sources) {
            Ok(body) => body.into_iter().filter_map(|each| Some(*self.add(file, each).err()?.diagnostic)).collect(),
            Err(error) => vec![*error.diagnostic],
        }
    }

    fn add(&mut self, file: usize, structure: Structure) -> Result<()> {
        let place = InFile { file, syntax: () }.span(name_of(&structure));
        let Structure::Block(syntax) = structure else { bail!(place => "expected a block, such as `resource`") };
        let labels = syntax.labels.iter().map(|label| label.as_str().to_owned()).collect_vec();
        let (prefix, count) = match syntax.ident.as_str() {
            "resource" => (None, 2),
            "data" => (Some("data"), 2),
            "variable" => (Some("var"), 1),
            "output" => (Some("output"), 1),
            "module" => (Some("module"), 1),
            "provider" => (None, 1),
            "locals" | "terraform" | "moved" | "import" => (None, 0),
            other => bail!(place => "`{other}` blocks are not supported"),
        };
        ensure!(labels.len() == count, place => "a `{}` block takes {count} labels", syntax.ident.as_str());
        if syntax.has_ident("locals") {
            for structure in syntax.body {
                let place = InFile { file, syntax: () }.span(name_of(&structure));
                let Structure::Attribute(syntax) = structure else { bail!(place => "expected `name = value`") };
                self.name(
                    vec!["local".to_owned(), syntax.key.as_str().to_owned()],
                    Named::Local(Box::new(InFile { file, syntax })),
                )?;
            }
        } else if prefix.is_some() || count == 2 {
            let path = prefix.map(str::to_owned).into_iter().chain(labels).collect();
            self.name(path, Named::Block(Rc::new(InFile { file, syntax })))?;
        } else {
            self.others.push(InFile { file, syntax });
        }
        Ok(())
    }

    fn name(&mut self, path: Vec<String>, named: Named) -> Result<()> {
        if let Some(first) = self.named.get(&path) {
            let error = Diagnostic::new(named.span(), format!("`{}` is declared twice", path.join(".")));
            return Err(error.also(first.span(), "first declared here").into());
        }
        self.named.insert(path, named);
        Ok(())
    }

    /// What is declared under `prefix`, by the rest of its name.
    pub fn under<'s>(&'s self, prefix: &'s [String]) -> impl Iterator<Item = (&'s [String], &'s Named)> {
        self.named.range(prefix.to_vec()..).map_while(move |(path, named)| Some((path.strip_prefix(prefix)?, named)))
    }

    pub fn block(&self, prefix: &str, name: &str) -> Option<&Rc<Declaration>> {
        match self.named.get([prefix.to_owned(), name.to_owned()].as_slice())? {
            Named::Block(block) => Some(block),
            Named::Local(_) => None,
        }
    }

    pub fn blocks<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = &'s Declaration> {
        self.others.iter().filter(move |block| block.syntax.has_ident(kind))
    }
}
