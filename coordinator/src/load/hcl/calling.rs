//! `module` blocks.

use std::{collections::BTreeSet, rc::Rc};

use itertools::Itertools;
use stackfleet_schemas::Address;

use super::{
    error::{Error, Result, bail, ensure},
    eval::Scope,
    meta,
    module::{Caller, Module},
    source::{self, Declaration, Source, name_of},
    value::{Object, Value},
};
use crate::diagnostic::Diagnostic;

const META_ARGUMENTS: [&str; 6] = ["source", "version", "count", "for_each", "depends_on", "providers"];
const DEEPEST: usize = 32;

/// Our own text for stackhpc/tofu-openstack-config, with that module's inputs, outputs and addresses.
const OPENSTACK_CONFIG: &str = include_str!("openstack_config.tf");

/// How a module instance was called.
pub struct Call {
    pub parent: Rc<Module>,
    pub block: Rc<Declaration>,
    /// The parent's, with this instance's `count` or `each`.
    pub scope: Scope,
    pub is_built_in: bool,
    /// What `depends_on` says, here and in the calls above.
    pub needs: BTreeSet<Address>,
}

pub fn instances(parent: &Rc<Module>, name: &str, block: &Rc<Declaration>) -> Result<Value> {
    let (folder, source) = find(parent, block)?;
    let callers = || std::iter::successors(Some(parent), |module| module.call().map(|call| &call.parent));
    ensure!(callers().all(|caller| Some(&caller.folder) != folder.as_ref()), "this module calls itself");
    ensure!(callers().count() <= DEEPEST, "modules call each other more than {DEEPEST} deep");
    let variables = ["var".to_owned()];
    for given in block.syntax.body.iter() {
        let name = name_of(given);
        if given.is_block() || !(META_ARGUMENTS.contains(&name.as_str()) || source.block("var", name).is_some()) {
            let error = Diagnostic::new(block.span(name), format!("the module has no input `{}`", name.as_str()));
            return Err(error.suggest(name, source.under(&variables).map(|(name, _)| name[0].as_str())).into());
        }
    }

    let scope = parent.scope(block.file);
    let mut needs = meta::depends_on(&scope, block)?;
    needs.extend(parent.call().into_iter().flat_map(|call| call.needs.iter().cloned()));
    meta::repeat(&scope, block, &parent.address.join("module").join(name), |scope, address| {
        let is_built_in = folder.is_none();
        let call = Call { parent: parent.clone(), block: block.clone(), scope, is_built_in, needs: needs.clone() };
        let folder = folder.clone().unwrap_or_default();
        let module = Module::new(&parent.run, source.clone(), address, folder, Caller::Block(call));
        parent.run.modules.borrow_mut().push(module.clone());
        Ok(Value::Object(Rc::new(Outputs(module))))
    })
}

/// The module's folder, unless it is built in, and its blocks.
fn find(parent: &Module, block: &Declaration) -> Result<(Option<String>, Rc<Source>)> {
    let written = block.argument("source").ok_or("a module needs `source`")?;
    let place = block.span(written);
    let Some(location) = written.as_str() else { bail!(place => "`source` must be a plain string") };
    let run = &parent.run;
    let (folder, source) = if location.starts_with("./") || location.starts_with("../") {
        let folder = joined(&parent.folder, location);
        let is_known = run.parsed.borrow().contains_key(&folder);
        ensure!(is_known || !source::files(&run.path.join(&folder)).is_empty(), place => "{folder} has no .tf file");
        (Some(folder.clone()), run.source(&folder))
    } else if is_openstack_config(location) {
        let source = run.parse_once("", |source, sources| {
            let file = sources.add("(built-in module)".to_owned(), OPENSTACK_CONFIG.to_owned());
            source.add_text(file, sources)
        });
        (None, source)
    } else {
        let error = Diagnostic::new(place, "this module is not supported: nothing is downloaded");
        return Err(error.help("copy it beside the config, and give its folder as `./name`").into());
    };
    Ok((folder, source.ok_or_else(|| Error::from("the module cannot be read").at(place))?))
}

fn is_openstack_config(location: &str) -> bool {
    let path = location.split('?').next().unwrap_or_default();
    path.split_once("stackhpc/tofu-openstack-config")
        .is_some_and(|(_, rest)| matches!(rest.trim_start_matches(".git").trim_matches('/'), "" | "modules/openstack"))
}

fn joined(base: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in base.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

/// A module instance as its caller sees it.
struct Outputs(Rc<Module>);

impl Object for Outputs {
    fn get(&self, name: &str) -> Result<Value> {
        if self.0.source.block("output", name).is_none() {
            let error = Diagnostic::new(None, format!("`{}` has no output `{name}`", self.0.address));
            return Err(error.suggest(name, self.names()?.iter().map(String::as_str)).into());
        }
        self.0.value(&["output".to_owned(), name.to_owned()])
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(self.0.source.under(&["output".to_owned()]).map(|(name, _)| name.concat()).collect())
    }

    fn addresses(&self) -> Result<Vec<Address>> {
        let blocks = self.0.source.named.keys().filter(|path| !["var", "local", "output"].contains(&path[0].as_str()));
        blocks.map(|path| meta::addresses(&self.0.value(path)?)).flatten_ok().collect()
    }
}
