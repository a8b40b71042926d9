//! Function calls: those that need the evaluator, and the way to the library for the rest.

use hcl_edit::expr::{FuncArgs, FuncCall};
use itertools::Itertools;
use stackfleet_schemas::Json;

use super::{Scope, partial};
use crate::load::hcl::{
    error::{Error, Result, bail, ensure},
    functions,
    later::{self, Residue, defer},
    value::{Marks, Value, gathered},
};
use crate::model::limits::Tally;

const GIVE_SETS: [&str; 5] = ["toset", "setunion", "setintersection", "setsubtract", "fileset"];

impl Scope {
    pub(super) fn call(&self, call: &FuncCall) -> Result<Value> {
        let name = call.name.namespace.iter().chain([&call.name.name]).map(|part| part.as_str()).join("::");
        match name.as_str() {
            "try" => return self.first_to_succeed(&call.args),
            "can" => return self.succeeds(&call.args),
            _ => {}
        }
        let arguments = call.args.iter().map(|argument| self.eval(argument));
        let is_constant_time = partial::CONSTANT_TIME.contains(&name.as_str()) && call.args.len() <= 3;
        let mut arguments: Vec<Value> = if is_constant_time { arguments.try_collect()? } else { gathered(arguments)? };
        let mut spread = "";
        if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
            match last.items() {
                Some(items) => arguments.extend(items),
                None if last.is_later() => (_, spread) = (arguments.push(last), "..."),
                None => bail!("{}", last.mismatch("a list before `...`")),
            }
        }
        if arguments.is_empty() {
            // Such as `uuid()`, which differs for each instance.
            self.note_read(0);
        }
        match (name.as_str(), arguments.as_slice()) {
            (later::FAIL, [message]) => Err(message.text().unwrap_or_default().into()),
            ("sensitive", [value]) => Ok(value.clone().secret_if(true)),
            ("nonsensitive", [value]) => {
                let mut marks = Marks::default();
                Ok(value.open(&mut marks).clone().marked(Marks { secret: false, ..marks }))
            }
            ("issensitive", [value]) => Ok(Value::of(value.all_marks().secret)),
            ("templatestring", [source, variables]) => self.render("the template", source, variables),
            ("templatefile", [path, variables]) => {
                let source = self.library("file", std::slice::from_ref(path), "")?;
                self.render(&path.text().unwrap_or_default(), &source, variables)
            }
            ("sensitive" | "nonsensitive" | "issensitive", _) => bail!("`{name}` takes one argument"),
            ("templatestring" | "templatefile", _) => bail!("`{name}` takes a template and a map of variables"),
            _ if functions::exists(&name) => self.library(&name, &arguments, spread),
            _ => Err(Error::from(format!("there is no function `{name}`")).fatal()),
        }
    }

    fn library(&self, name: &str, arguments: &[Value], spread: &str) -> Result<Value> {
        let compute = |arguments: &[Json]| {
            let folder = self.machine.folder.as_deref().unwrap_or(".".as_ref());
            functions::call(name, arguments, folder)
                .unwrap_or(Ok(Json::Null))
                .map_err(|error| format!("`{name}`: {error}"))
        };
        if spread.is_empty()
            && let Some(result) = partial::call(name, arguments, compute)
        {
            return result;
        }
        let whole = Value::list(arguments.iter().cloned());
        let Some(Json::Array(known)) = whole.known() else {
            ensure!(!name.starts_with("file"), "a file's path must be known before the cloud is read");
            return defer(&arguments.iter().collect_vec(), |text| format!("{name}({}{spread})", text.join(", ")));
        };
        let marks = whole.all_marks();
        let result = match Value::from(compute(&known).map_err(|error| Error::from(error).hidden_if(marks.secret))?) {
            Value::List(items) if GIVE_SETS.contains(&name) => Value::Set(items),
            other => other,
        };
        let mut size = Tally::default();
        let result = result.counted(&mut size)?;
        self.budget().take_steps(size.count())?;
        Ok(result.marked(marks))
    }

    fn first_to_succeed(&self, arguments: &FuncArgs) -> Result<Value> {
        let mut last = Error::from("`try` needs an argument");
        for (at, argument) in arguments.iter().enumerate() {
            match self.eval(argument) {
                Ok(value) if may_yet_fail(&value) => {
                    let mut residue = Residue::default();
                    let outcomes = arguments.iter().skip(at + 1).map(|argument| self.eval(argument));
                    let written: Vec<String> =
                        [Ok(value)].into_iter().chain(outcomes).map(|each| residue.write_branch(each)).try_collect()?;
                    return residue.finish(format!("try({})", written.join(", ")));
                }
                Err(error) if !error.fatal => last = error,
                outcome => return outcome,
            }
        }
        Err(last)
    }

    fn succeeds(&self, arguments: &FuncArgs) -> Result<Value> {
        let argument = arguments.iter().exactly_one().map_err(|_| "`can` takes one argument")?;
        match self.eval(argument) {
            Ok(value) if may_yet_fail(&value) => defer(&[&value], |text| format!("can({})", text[0])),
            Err(error) if error.fatal => Err(error),
            outcome => Ok(Value::of(outcome.is_ok())),
        }
    }
}

fn may_yet_fail(value: &Value) -> bool {
    matches!(value.bare(), Value::Later(later) if later.as_attribute().is_none())
}
