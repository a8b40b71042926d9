//! Strings with `${ }` and `%{ }`, whether in a config or in a file of their own.

use std::rc::Rc;

use hcl_edit::template::{Directive, Element, ForDirective, IfDirective, Template};
use itertools::Itertools;

use super::{Scope, loops::Head, whitespace::trimmed};
use crate::load::hcl::{
    error::{Error, Result, bail, ensure},
    later::Residue,
    value::{Marks, Value, gathered},
};

const LONGEST_TEXT: usize = 16 << 20;

impl Scope {
    /// One interpolation and nothing else keeps its type.
    pub(super) fn template(&self, template: &Template, indent: Option<usize>) -> Result<Value> {
        match template.as_single_element() {
            Some(Element::Interpolation(lone)) => self.eval(&lone.expr),
            _ => self.text(&trimmed(template, indent)),
        }
    }

    /// A template from elsewhere, which sees only `variables`. Errors call it `name`.
    pub fn render(&self, name: &str, source: &Value, variables: &Value) -> Result<Value> {
        let mut marks = Marks::default();
        let Some(text) = source.open(&mut marks).text() else { bail!("{}", source.mismatch("a template")) };
        let line = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        let parsed = self.machine.templates.borrow().get(&text).cloned();
        let template = match parsed {
            Some(template) => template,
            None => Rc::new(hcl_edit::parser::parse_template(&text).map_err(|error| {
                Error::from(format!("{name}, line {}: {}", error.location().line(), error.message()))
            })?),
        };
        self.machine.templates.borrow_mut().insert(text.clone(), template.clone());

        // No file has this number; it only makes errors carry their offset.
        let inner = Self { globals: None, bindings: None, file: Some(usize::MAX), ..self.clone() };
        let inner = variables.entries()?.into_iter().fold(inner, |scope, (name, value)| scope.with(&name, value));
        let rendered = inner.template(&template, None).map_err(|mut error| match error.diagnostic.span {
            // A template that includes itself would otherwise be named ten thousand times.
            Some(span) if span.file == usize::MAX && !error.diagnostic.message.starts_with(name) => {
                error.diagnostic.span = None;
                error.within(format!("{name}, line {}", line(span.start))).hidden_if(marks.secret)
            }
            _ => {
                error.diagnostic.span.take_if(|span| span.file == usize::MAX);
                error
            }
        });
        Ok(rendered?.marked(marks))
    }

    fn text(&self, template: &Template) -> Result<Value> {
        let part = |element: &Element| match element {
            Element::Literal(text) => self.budget().take_steps(text.len() / 64).map(|()| Value::of(text.as_str())),
            Element::Interpolation(interpolation) => match self.eval(&interpolation.expr)? {
                value if value.is_later() || (matches!(value.bare(), Value::Scalar(_)) && !value.is_null()) => {
                    Ok(value)
                }
                value => bail!(self.span(&interpolation.expr) => "{}", value.mismatch("something to put in a string")),
            },
            Element::Directive(directive) => match &**directive {
                Directive::If(choice) => self.if_directive(choice),
                Directive::For(repetition) => self.for_directive(repetition),
            },
        };
        join(&gathered(template.iter().map(part))?)
    }

    fn if_directive(&self, IfDirective { if_expr, else_expr, .. }: &IfDirective) -> Result<Value> {
        self.choose(
            &if_expr.cond_expr,
            || self.text(&if_expr.template),
            || else_expr.as_ref().map_or(Ok(Value::of("")), |it| self.text(&it.template)),
        )
    }

    fn for_directive(&self, ForDirective { for_expr, .. }: &ForDirective) -> Result<Value> {
        let head =
            Head { key: for_expr.key_var.as_ref(), value: &for_expr.value_var, collection: &for_expr.collection_expr };
        let body = |scope: &Self| scope.text(&for_expr.template);
        let collection = self.eval(head.collection)?;
        if collection.is_later() {
            let mut residue = Residue::default();
            let (scope, head) = self.any_turn(&head, &collection, &mut residue)?;
            let body = residue.write_branch(body(&scope))?;
            return residue.finish(format!("join(\"\", [{head} : {body}])"));
        }
        let mut marks = Marks::default();
        collection.open(&mut marks);
        Ok(join(&gathered(self.turns(&head, &collection)?.map(|scope| body(&scope)))?)?.marked(marks))
    }
}

fn join(parts: &[Value]) -> Result<Value> {
    if parts.iter().any(Value::is_later) {
        let mut residue = Residue::default();
        let written: Vec<String> = parts.iter().map(|part| residue.write(part)).try_collect()?;
        // The empty string keeps a lone part from keeping its type.
        return residue.finish(format!("\"${{{}}}${{\"\"}}\"", written.join("}${")));
    }
    let (mut text, mut marks) = (String::new(), Marks::default());
    for part in parts {
        text.extend(part.open(&mut marks).text());
        ensure!(text.len() <= LONGEST_TEXT, "this string is longer than {} MiB", LONGEST_TEXT >> 20);
    }
    Ok(Value::of(text).marked(marks))
}
