//! A resource between Terraform's terms and ours, with the words that the mapping's rewrites are written in.

use itertools::Itertools;
use stackfleet_schemas::{Address, KindRef, SmallMap, kinds};

use super::{
    error::{Error, Result},
    eval::Scope,
    later::Later,
    value::{Entries, Value},
};
use crate::{
    diagnostic::Span,
    model::{Controls, Search, digest},
};

#[derive(Clone)]
pub struct Argument {
    /// Of its name.
    pub span: Span,
    /// Of each block, where it is written as blocks.
    pub blocks: Vec<Span>,
    pub value: Value,
}

pub type Arguments = SmallMap<String, Argument>;

pub struct Draft {
    pub address: Address,
    pub kind: KindRef,
    /// Terraform's name for it.
    pub type_name: String,
    pub span: Span,
    pub arguments: Arguments,
    pub controls: Controls,
    /// Set for a data source.
    pub search: Option<Search>,
    /// Further resources that the block stands for, at addresses under its own.
    pub parts: Vec<Draft>,
    /// The block is nothing but its parts.
    pub is_only_parts: bool,
    /// Attributes that are no field of the kind.
    pub attributes: Entries,
    pub notices: Vec<(Span, String)>,
    /// For rewrites that are easiest said in HCL.
    scope: Scope,
}

impl Draft {
    pub fn new(address: Address, kind: KindRef, type_name: &str, span: Span, scope: Scope) -> Self {
        Self {
            address,
            kind,
            type_name: type_name.to_owned(),
            span,
            arguments: Arguments::new(),
            controls: Controls::default(),
            search: None,
            parts: Vec::new(),
            is_only_parts: false,
            attributes: Entries::new(),
            notices: Vec::new(),
            scope,
        }
    }

    pub fn become_a(&mut self, kind: &str) -> Result<()> {
        self.kind = kinds::named(kind).ok_or_else(|| format!("there is no kind `{kind}`"))?;
        Ok(())
    }

    pub fn id(&self) -> Value {
        Later::attribute(&self.address, "id")
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.arguments.get(name).map(|argument| &argument.value)
    }

    pub fn take(&mut self, name: &str) -> Option<Argument> {
        self.arguments.remove(name)
    }

    /// Takes a flag that decides what the block stands for.
    pub fn take_flag(&mut self, name: &str) -> Result<bool> {
        self.take(name).map_or(Ok(false), |flag| flag.value.flag().map_err(|error| error.at(flag.span)))
    }

    /// Takes the elements of a list, or nested blocks, each with its place.
    pub fn take_items(&mut self, name: &str) -> Result<Vec<(Span, Value)>> {
        let Some(Argument { span, blocks, value }) = self.take(name) else { return Ok(Vec::new()) };
        let items = value.items().ok_or_else(|| Error::from(value.mismatch("a list")).at(span))?;
        Ok(blocks.into_iter().chain(std::iter::repeat(span)).zip(items).collect())
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.set_at(self.arguments.get(name).map_or(self.span, |argument| argument.span), name, value);
    }

    pub fn set_at(&mut self, span: Span, name: &str, value: Value) {
        if value.is_null() {
            self.take(name);
        } else {
            self.arguments.insert(name.to_owned(), Argument { span, blocks: Vec::new(), value });
        }
    }

    pub fn set_default(&mut self, name: &str, value: Value) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// Evaluates `expression` with `value` as `it`.
    pub fn compute(&self, expression: &str, value: &Value) -> Result<Value> {
        self.scope.with("it", value.clone()).eval_text(expression)
    }

    /// Replaces the argument `from` by `to`, whose value is `expression` of `it`.
    pub fn rewrite(&mut self, from: &str, to: &str, expression: &str) -> Result<()> {
        let Some(argument) = self.take(from) else { return Ok(()) };
        let value = self.compute(expression, &argument.value);
        let value = value.map_err(|error| error.within(format!("`{from}`")).at(argument.span))?;
        self.arguments.extend((!value.is_null()).then(|| (to.to_owned(), Argument { value, ..argument })));
        Ok(())
    }

    /// Puts the arguments of the block `name` beside the others.
    pub fn flatten(&mut self, name: &str) -> Result<()> {
        for (span, block) in self.take_items(name)? {
            block.entries()?.into_iter().for_each(|(name, value)| self.set_at(span, &name, value));
        }
        Ok(())
    }

    /// Drops an argument, and says so.
    pub fn without_effect(&mut self, name: &str) {
        let dropped = self.take(name);
        self.notices.extend(dropped.map(|argument| (argument.span, format!("`{name}` has no effect"))));
    }

    /// Adds a part, whose address is made of the values under `key`, so that reordering blocks changes nothing.
    pub fn add_part(&mut self, kind: &str, span: Span, arguments: Entries, key: &[&str]) -> Result<&mut Self> {
        let spelled = key.iter().filter_map(|name| arguments.get(*name)).filter(|value| !value.is_null());
        let key: Vec<String> = spelled.map(|value| self.spell(value)).try_collect()?;
        let address = self.address.join(if key.is_empty() { kind.to_owned() } else { key.join(",") }.as_str());
        let mut part = Self::new(address, self.kind, &self.type_name, span, self.scope.clone());
        part.become_a(kind)?;
        arguments.into_iter().for_each(|(name, value)| part.set(&name, value));
        let at = self.parts.len();
        self.parts.push(part);
        Ok(&mut self.parts[at])
    }

    fn spell(&self, value: &Value) -> Result<String> {
        Ok(match value.bare() {
            _ if value.all_marks().secret => return Err("a value that identifies an object cannot be sensitive".into()),
            Value::Later(later) => match later.as_attribute() {
                Some((address, _)) if *address == self.address => "self".to_owned(),
                Some((address, "id")) => address.to_string(),
                Some((address, field)) => format!("{address}.{field}"),
                None => digest(&later.term()?),
            },
            _ => value.text().ok_or_else(|| value.mismatch("a string"))?,
        })
    }
}
