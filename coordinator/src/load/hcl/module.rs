//! One instance of a module. Each of its names is evaluated once, when it is first needed.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use itertools::Itertools;
use stackfleet_schemas::{Address, Json};

use super::{
    Run,
    calling::{self, Call},
    error::{Error, Result, bail},
    eval::{Invariants, Scope},
    meta, resource,
    source::{Declaration, Named, Source},
    stack::DEFAULT_WORKSPACE,
    value::{Marks, Object, Value},
    variables::{self, Given},
};
use crate::diagnostic::{Diagnostic, Span};

pub enum Caller {
    CommandLine(Given),
    Block(Call),
}

pub struct Module {
    pub run: Rc<Run>,
    pub source: Rc<Source>,
    pub address: Address,
    /// `path.module`: its folder, from the root module's.
    pub folder: String,
    pub caller: Caller,
    /// `None` while it is being evaluated.
    values: RefCell<HashMap<Vec<String>, Option<Result<Value>>>>,
    invariants: Invariants,
}

impl Module {
    pub fn root(run: &Rc<Run>, source: Rc<Source>, given: Given) -> Rc<Self> {
        Self::new(run, source, Address::default(), ".".to_owned(), Caller::CommandLine(given))
    }

    pub fn new(run: &Rc<Run>, source: Rc<Source>, address: Address, folder: String, caller: Caller) -> Rc<Self> {
        let (values, invariants) = Default::default();
        Rc::new(Self { run: run.clone(), source, address, folder, caller, values, invariants })
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.caller {
            Caller::Block(call) => Some(call),
            Caller::CommandLine(_) => None,
        }
    }

    /// For a module that is built in: the block that calls it, where its mistakes are shown.
    pub fn stands_at(&self) -> Option<Span> {
        self.call().filter(|call| call.is_built_in).map(|call| call.block.header())
    }

    pub fn scope(self: &Rc<Self>, file: usize) -> Scope {
        let names = Rc::new(Names { module: self.clone(), prefix: Vec::new() });
        Scope::new(&self.run.machine, Some(file)).among(names, self.invariants.clone())
    }

    /// The value of what is declared as `path`.
    pub fn value(self: &Rc<Self>, path: &[String]) -> Result<Value> {
        let Some(named) = self.source.named.get(path) else { bail!("there is no `{}`", path.join(".")) };
        self.once(path, || {
            let value = match (named, path[0].as_str()) {
                (Named::Local(local), _) => {
                    self.scope(local.file).eval(&local.syntax.value).and_then(Value::within_limits)
                }
                (Named::Block(block), "var") => variables::value(self, &path[1], block),
                (Named::Block(block), "output") => self.output(block),
                (Named::Block(block), "module") => calling::instances(self, &path[1], block),
                (Named::Block(block), _) => resource::instances(self, path, block),
            };
            // Unlike a collection, text is not shared with where it came from.
            let keep = |value: Value| match value.bare() {
                Value::Scalar(Json::String(text)) if text.len() >= 1024 => self.run.machine.budget.keep(value),
                _ => Ok(value),
            };
            value.and_then(keep).map_err(|error| self.shown_to_caller(error.at(named.span()), named.span().file))
        })
    }

    pub fn once(&self, path: &[String], compute: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if let Some(value) = self.values.borrow().get(path) {
            return value.clone().unwrap_or_else(|| Err(self.circle_from(path).fatal()));
        }
        self.values.borrow_mut().insert(path.to_owned(), None);
        self.run.evaluating.borrow_mut().push(self.address_of(path));
        let value = compute().map_err(Error::fatal);
        self.run.evaluating.borrow_mut().pop();
        self.values.borrow_mut().insert(path.to_owned(), Some(value.clone()));
        value
    }

    /// Its values refer back to it, so they would never be freed: `watch` loads a config again and again.
    pub fn forget(&self) {
        self.values.take();
        self.invariants.take();
    }

    /// Makes room for lowering, which reads only the outputs of a module that a value holds whole.
    pub fn forget_all_but_outputs(&self) {
        self.values.borrow_mut().retain(|path, _| path[0] == "output");
        self.invariants.take();
    }

    fn address_of(&self, path: &[String]) -> Address {
        self.address.parts().iter().cloned().chain(path.iter().map(|part| part.as_str().into())).collect()
    }

    /// `path` is needed while it is being evaluated.
    fn circle_from(&self, path: &[String]) -> Error {
        let (start, evaluating) = (self.address_of(path), self.run.evaluating.borrow());
        let names: Vec<String> = evaluating.iter().skip_while(|each| **each != start).map(Address::to_string).collect();
        crate::load::circles::error(&names).into()
    }

    fn shown_to_caller(&self, mut error: Error, own_file: usize) -> Error {
        if self.stands_at().is_some() && error.diagnostic.span.is_some_and(|span| span.file == own_file) {
            error.diagnostic.span = self.stands_at();
        }
        error
    }

    fn output(self: &Rc<Self>, block: &Declaration) -> Result<Value> {
        block.allow_only(&block.syntax.body, &["value", "description", "sensitive", "depends_on", "precondition"])?;
        let scope = self.scope(block.file);
        meta::check(&scope, block, block.syntax.body.get_blocks("precondition"))?;
        let value = scope.eval(block.argument("value").ok_or("an output needs `value`")?)?.within_limits()?;
        let needs = meta::depends_on(&scope, block)?;
        Ok(value.marked(Marks { secret: meta::flag(&scope, block.argument("sensitive"))?, needs }))
    }
}

/// A name that has been spelled as far as `prefix`, such as `var` or `data.template_file`.
struct Names {
    module: Rc<Module>,
    prefix: Vec<String>,
}

impl Object for Names {
    fn get(&self, name: &str) -> Result<Value> {
        let Self { module, prefix } = self;
        let path = [prefix.as_slice(), &[name.to_owned()]].concat();
        let declared = module.source.under(&path).next().filter(|_| path[0] != "output");
        match (path.iter().map(String::as_str).collect_vec().as_slice(), declared) {
            (_, Some(([], _))) => module.value(&path),
            (["path"], _) => {
                let here = std::path::absolute(&module.run.path).unwrap_or_default();
                let paths = [("module", module.folder.as_str()), ("root", "."), ("cwd", &here.to_string_lossy())];
                Ok(Value::map(paths.map(|(name, path)| (name, Value::of(path)))))
            }
            (["terraform" | "tofu"], _) => {
                let workspace = module.run.workspace.as_deref().unwrap_or(DEFAULT_WORKSPACE);
                Ok(Value::map([("workspace", Value::of(workspace))]))
            }
            ([word @ ("count" | "each" | "self")], _) => {
                Err(Error::from(format!("`{word}` has no meaning here")).fatal())
            }
            (["var" | "local" | "module" | "data"], _) | (_, Some(_)) => {
                Ok(Value::Object(Rc::new(Self { module: module.clone(), prefix: path })))
            }
            _ => {
                let error = Diagnostic::new(None, format!("`{}` is not declared in this module", path.join(".")));
                let others = module.source.under(prefix).map(|(rest, _)| rest[0].as_str());
                Err(Error::from(error.suggest(name, others)).fatal())
            }
        }
    }

    fn names(&self) -> Result<Vec<String>> {
        Err(Error::from(format!("`{}` must be followed by a name", self.prefix.join("."))).fatal())
    }
}
