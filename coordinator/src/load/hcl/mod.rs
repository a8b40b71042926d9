//! Terraform's language as a front end: a folder of `.tf` files to the same model as YAML.
//!
//! Blocks are evaluated on demand, as expressions refer to them. Each resource leaves a [`Draft`](draft::Draft), which
//! [`mapping`] rewrites in our kinds' terms and [`lower`] turns into a resource.

mod calling;
mod constraint;
mod draft;
mod error;
mod eval;
mod functions;
mod history;
mod instance;
mod later;
mod lower;
mod mapping;
mod meta;
mod module;
mod provider;
mod resource;
mod source;
mod stack;
mod state;
#[cfg(test)]
mod tests;
mod value;
mod variables;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet, HashMap},
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::anyhow;
use itertools::Itertools;

use self::{
    draft::Draft,
    error::Result,
    eval::{Census, Machine},
    meta::Repetition,
    module::Module,
    source::{Named, Source},
    value::Value,
};
pub use self::{
    eval::Facts,
    later::evaluate,
    mapping::{kind_of_type, type_names},
    source::files,
};
use super::{Config, Origin, Variables};
use crate::{
    diagnostic::{Diagnostic, Sources, Span},
    model::Desired,
};

/// For the parser, and for walking what it makes. Evaluation adds more as it needs it.
const STACK: usize = 32 << 20;

/// One reading of a config.
struct Run {
    /// The root module's folder, as it was given.
    path: PathBuf,
    stack: RefCell<String>,
    workspace: Option<String>,
    /// A block whose provider has no `provider` block, and so logs in by the environment.
    unconfigured: Cell<Option<Span>>,
    machine: Rc<Machine>,
    sources: RefCell<Sources>,
    /// By `path.module`. A module that cannot be parsed is `None`.
    parsed: RefCell<HashMap<String, Option<Rc<Source>>>>,
    /// Every instance so far, each after its caller.
    modules: RefCell<Vec<Rc<Module>>>,
    /// What is being evaluated, each for the sake of the one before.
    evaluating: RefCell<Vec<stackfleet_schemas::Address>>,
    drafts: RefCell<Vec<Draft>>,
    errors: RefCell<BTreeSet<Diagnostic>>,
    notices: RefCell<BTreeSet<(Span, String)>>,
}

pub fn load(path: &Path, origin: Origin, variables: &Variables, facts: &Facts) -> anyhow::Result<Config> {
    // Not on a thread of its own: the rest of the run could not reuse the memory that it frees.
    let reading = AssertUnwindSafe(|| read(path, origin, variables, facts));
    stacker::grow(STACK, || catch_unwind(reading)).map_err(|_| anyhow!("cannot evaluate the config"))?
}

fn read(path: &Path, mut origin: Origin, variables: &Variables, facts: &Facts) -> anyhow::Result<Config> {
    origin.is_hcl = true;
    let run = Rc::new(Run {
        path: path.to_owned(),
        stack: origin.stack.clone().into(),
        workspace: stack::workspace(path),
        unconfigured: Cell::default(),
        machine: Machine::new(&origin.folder, facts.clone()),
        sources: RefCell::default(),
        parsed: RefCell::default(),
        modules: RefCell::default(),
        evaluating: RefCell::default(),
        drafts: RefCell::default(),
        errors: RefCell::default(),
        notices: RefCell::default(),
    });
    let mut foreign_state = None;
    let desired = run.source(".").and_then(|source| {
        foreign_state = run.attempt(state::find(&run, &source))?;
        let given = run.attempt(variables::given(&run, &source, variables))?;
        let root = Module::root(&run, source, given);
        run.modules.borrow_mut().push(root.clone());
        origin = run.attempt(stack::named(&root, origin.clone()))?;
        run.stack.replace(origin.stack.clone());
        run.desired(&root, &origin.folder)
    });
    run.modules.take().iter().for_each(|module| module.forget());
    let (sources, errors) = (run.sources.take(), run.errors.take());
    let Some(desired) = desired.filter(|_| errors.is_empty()) else {
        // All instances of a block tend to make the same mistake.
        let errors = errors.into_iter().dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        return Err(sources.render(errors.collect()).into());
    };
    let notices = run.notices.take().into_iter().map(|(span, text)| (text, span)).into_group_map();
    let notices = notices.into_iter().sorted_by_key(|(_, places)| places[0]).map(|(text, places)| {
        let others = if places.len() > 1 { format!(" and {} more", places.len() - 1) } else { String::new() };
        format!("{}{others}: {text}", sources.place(places[0]))
    });
    Ok(Config {
        notices: notices.collect(),
        origin,
        desired,
        sources,
        foreign_state,
        awaits: run.machine.awaits.take(),
        documents: Vec::new(),
    })
}

impl Run {
    /// The value, after noting why there is none.
    fn attempt<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.borrow_mut().extend((!error.awaits_cloud).then_some(*error.diagnostic))).ok()
    }

    fn source(&self, folder: &str) -> Option<Rc<Source>> {
        self.parse_once(folder, |source, sources| {
            let files = files(&self.path.join(folder).components().collect::<PathBuf>());
            files.iter().flat_map(|file| source.add_file(file, sources)).collect()
        })
    }

    fn parse_once(&self, key: &str, add: impl Fn(&mut Source, &mut Sources) -> Vec<Diagnostic>) -> Option<Rc<Source>> {
        let parse = || {
            let mut source = Source::default();
            let errors = add(&mut source, &mut self.sources.borrow_mut());
            // Without a whole file, its blocks would be reported as missing everywhere else.
            let whole = errors.is_empty().then(|| Rc::new(source));
            self.errors.borrow_mut().extend(errors);
            whole
        };
        self.parsed.borrow_mut().entry(key.to_owned()).or_insert_with(parse).clone()
    }

    /// `None` once a limit has been passed. Other mistakes are noted, and the rest is still checked.
    fn evaluate(&self, module: &Rc<Module>, path: &[String]) -> Option<()> {
        self.attempt(module.value(path));
        (!self.machine.budget.is_spent()).then_some(())
    }

    /// Makes the modules' instances level by level. What each level would make is counted first, so that counts which
    /// multiply are refused before they fill the memory.
    fn call_modules(&self) -> Option<()> {
        let (mut census, mut done) = (Census::default(), 0);
        loop {
            let level = self.modules.borrow()[done..].to_vec();
            if level.is_empty() {
                return Some(());
            }
            done += level.len();
            let mut calls = Vec::new();
            for module in &level {
                for (path, named) in &module.source.named {
                    let Named::Block(block) = named else { continue };
                    if matches!(path[0].as_str(), "var" | "output") {
                        continue;
                    }
                    let counted = match Repetition::of(&module.scope(block.file), block) {
                        Ok(repetition) => census.add(repetition.instances(), path[0] == "module").map_err(Into::into),
                        Err(error) if self.machine.budget.is_spent() => Err(error),
                        // It comes up again when the block is evaluated.
                        Err(_) => Ok(()),
                    };
                    self.attempt(counted.map_err(|error| error.at(module.stands_at().unwrap_or(block.header()))))?;
                    calls.extend((path[0] == "module").then_some((module, path)));
                }
            }
            calls.into_iter().try_for_each(|(module, path)| self.evaluate(module, path))?;
        }
    }

    fn desired(&self, root: &Rc<Module>, folder: &Path) -> Option<Desired> {
        self.call_modules()?;
        let modules = self.modules.borrow().clone();
        for (module, path) in modules.iter().flat_map(|module| module.source.named.keys().map(move |it| (module, it))) {
            self.evaluate(module, path)?;
        }
        let login = self.attempt(provider::login(&modules));
        let prefix = ["output".to_owned()];
        let output = |(name, named): (&[String], &Named)| -> Option<(String, (Span, Value))> {
            Some((name.concat(), (named.span(), root.value(&[&prefix, name].concat()).ok()?)))
        };
        let outputs: BTreeMap<_, _> = root.source.under(&prefix).filter_map(output).collect();

        let mut drafts = self.drafts.take();
        if self.errors.borrow().is_empty() && self.machine.awaits.borrow().is_empty() {
            self.attempt(history::apply(&modules, &mut drafts));
        }
        modules.iter().for_each(|module| module.forget_all_but_outputs());
        let mut errors = Vec::new();
        let desired = lower::lower(drafts, outputs, folder, &mut errors);
        self.errors.borrow_mut().extend(errors);
        Some(Desired { login: login?, ..desired })
    }
}
