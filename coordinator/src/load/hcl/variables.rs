//! Input variables: where their values come from, and what a `variable` block asks of them.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use itertools::Itertools;
use stackfleet_schemas::{Json, JsonMap};

use super::{
    Run,
    constraint::Constraint,
    error::{Error, Result, bail},
    eval::Scope,
    meta,
    module::{Caller, Module},
    source::{self, Declaration, InFile, Source, name_of},
    value::{Object, Value},
};
use crate::{
    diagnostic::{Diagnostic, Span},
    load::Variables,
};

/// The root module's values.
pub type Given = BTreeMap<String, Input>;

pub enum Input {
    /// From the environment or `--var`: a string, unless the variable's type is a collection.
    Text(String),
    Written(Value, Span),
}

/// In Terraform's order, the later winning: the environment, the files that are read unasked, then the flags.
pub fn given(run: &Run, source: &Source, variables: &Variables) -> Result<Given> {
    let from_environment = env::vars_os().filter_map(|(name, value)| {
        Some((name.to_str()?.strip_prefix("TF_VAR_")?.to_owned(), Input::Text(value.into_string().ok()?)))
    });
    let mut given: Given = from_environment.collect();
    for path in automatic_files(&run.path).iter().chain(&variables.files) {
        for (name, value, span) in read(run, path)? {
            if source.block("var", &name).is_none() {
                run.notices.borrow_mut().insert((span, format!("no variable `{name}` is declared, so it is not used")));
            }
            given.insert(name, Input::Written(value, span));
        }
    }
    for (name, value) in &variables.values {
        if source.block("var", name).is_none() {
            bail!("--var {name}: the config declares no such variable");
        }
        given.insert(name.clone(), Input::Text(value.clone()));
    }
    Ok(given)
}

fn automatic_files(folder: &Path) -> Vec<PathBuf> {
    let listed = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_automatic = |path: &PathBuf| path.to_string_lossy().trim_end_matches(".json").ends_with(".auto.tfvars");
    let usual = ["terraform.tfvars", "terraform.tfvars.json"].map(|name| folder.join(name));
    usual.into_iter().filter(|path| path.exists()).chain(listed.filter(is_automatic).sorted()).collect()
}

fn read(run: &Run, path: &Path) -> Result<Vec<(String, Value, Span)>> {
    let file = source::read(path, &mut run.sources.borrow_mut())?;
    let mut sources = run.sources.borrow_mut();
    sources.conceal(file);
    if path.extension().is_some_and(|ending| ending == "json") {
        let values: JsonMap = serde_json::from_str(sources.text(file))
            .map_err(|error| format!("{}, line {}: expected a JSON object", path.display(), error.line()))?;
        let assignment = |(name, value): (String, Json)| {
            let start = sources.text(file).find(&format!("\"{name}\"")).unwrap_or_default();
            (name, value.into(), Span { file, start, end: start + 1 })
        };
        return Ok(values.into_iter().map(assignment).collect());
    }
    let values = InFile { file, syntax: source::parse(file, &sources)? };
    let assignment = |structure| {
        let span = values.span(name_of(structure));
        let Some(attribute) = structure.as_attribute() else { bail!(span => "expected `name = value`") };
        Ok((attribute.key.as_str().to_owned(), Scope::new(&run.machine, Some(file)).eval(&attribute.value)?, span))
    };
    values.syntax.iter().map(assignment).collect()
}

pub fn value(module: &Rc<Module>, name: &str, block: &Declaration) -> Result<Value> {
    block.allow_only(&block.syntax.body, &["type", "default", "description", "sensitive", "nullable", "validation"])?;
    let plain = Scope::new(&module.run.machine, Some(block.file));
    let constraint = block.argument("type").map_or(Ok(Constraint::Any), |ty| Constraint::parse(ty, &plain))?;
    let is_nullable = block.argument("nullable").is_none() || meta::flag(&plain, block.argument("nullable"))?;
    let secret = meta::flag(&plain, block.argument("sensitive"))?;

    let given = match &module.caller {
        Caller::Block(call) => match call.block.syntax.body.get_attribute(name) {
            Some(argument) => Some((call.scope.eval(&argument.value)?, call.block.span(&argument.key))),
            None => None,
        },
        Caller::CommandLine(given) => match given.get(name) {
            Some(Input::Written(value, span)) => Some((value.clone(), *span)),
            Some(Input::Text(text)) if constraint.is_primitive() => Some((Value::of(text.as_str()), block.header())),
            Some(Input::Text(text)) => {
                let parsed = plain.eval_text(text).map_err(|error| error.hidden_if(secret));
                Some((parsed.map_err(|error| error.within(format!("the value given for `{name}`")))?, block.header()))
            }
            None => None,
        },
    };
    let (value, place) = match (given.filter(|(value, _)| is_nullable || !value.is_null()), block.argument("default")) {
        (Some(given), _) => given,
        (None, Some(default)) => (plain.eval(default)?, block.header()),
        (None, None) => return Err(missing(module, name, block).into()),
    };

    let converted = constraint.convert(&value.secret_if(secret).within_limits()?, module.stands_at().is_some());
    let value = converted.map_err(|error| error.within(format!("the variable `{name}`")).at(place))?;
    validate(module, name, block, &value).map_err(|mut error| {
        if place != block.header() && !error.fatal {
            let rule = error.diagnostic.span.replace(place).filter(|_| module.stands_at().is_none());
            *error.diagnostic = error.diagnostic.clone().also(rule, "the rule");
        }
        error
    })?;
    Ok(value)
}

fn validate(module: &Rc<Module>, name: &str, block: &Declaration, value: &Value) -> Result<()> {
    let scope = module.scope(block.file).with("var", Value::Object(Rc::new(Validating::new(module, name, value))));
    for rule in block.syntax.body.get_blocks("validation") {
        let condition = rule.body.get_attribute("condition").map(|condition| scope.eval(&condition.value));
        if condition.transpose()?.is_some_and(|condition| condition.is_later()) {
            let notice = "this validation is not checked: its value is known only after the apply".to_owned();
            module.run.notices.borrow_mut().insert((block.span(&rule.ident), notice));
        } else {
            meta::check(&scope, block, [rule].into_iter())?;
        }
    }
    Ok(())
}

/// `var` inside a variable's own validation, where that variable is not finished yet.
struct Validating {
    module: Rc<Module>,
    name: String,
    value: Value,
}

impl Validating {
    fn new(module: &Rc<Module>, name: &str, value: &Value) -> Self {
        Self { module: module.clone(), name: name.to_owned(), value: value.clone() }
    }
}

impl Object for Validating {
    fn get(&self, name: &str) -> Result<Value> {
        if name == self.name { Ok(self.value.clone()) } else { self.module.value(&["var".to_owned(), name.to_owned()]) }
    }

    fn names(&self) -> Result<Vec<String>> {
        Err(Error::from("`var` must be followed by a name"))
    }
}

fn missing(module: &Module, name: &str, block: &Declaration) -> Diagnostic {
    match module.call() {
        Some(call) => Diagnostic::new(call.block.header(), format!("the module needs a value for `{name}`")),
        None => Diagnostic::new(block.header(), format!("the variable `{name}` has no value"))
            .help(format!("give it one in terraform.tfvars, with --var or --var-file, or as TF_VAR_{name}")),
    }
}
