//! Evaluates HCL expressions as far as they are known. The rest becomes a [`Later`](super::later::Later).

mod budget;
mod calls;
mod loops;
mod operators;
mod partial;
mod settling;
mod template;
mod traversal;
mod whitespace;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use hcl_edit::{
    expr::{Expression, Object as ObjectLiteral, ObjectKey},
    template::Template,
};
use stackfleet_schemas::{Address, Json};

pub use self::{
    budget::{Budget, Census},
    loops::elements,
    partial::set_of,
    settling::Facts,
};
use super::{
    error::{Result, bail},
    later::Residue,
    value::{Marks, Object, Value, gathered},
};
use crate::{
    diagnostic::Span,
    model::limits::{self, Tally},
};

/// Expressions inside one another, counted across the blocks that they refer to.
const DEEPEST: usize = 10_000;
/// Evaluation follows references by recursion, and the parser needs this much of the stack at any depth.
const STACK_MARGIN: usize = 4 << 20;
const STACK_GROWTH: usize = 16 << 20;

/// What all scopes of one config share.
#[derive(Default)]
pub struct Machine {
    /// What paths are relative to. There is none during the apply.
    folder: Option<PathBuf>,
    pub budget: Budget,
    nesting: Cell<usize>,
    /// The depth of the outermost binding that the current expression has read.
    outermost_read: Cell<usize>,
    facts: Facts,
    data_sources: RefCell<HashSet<Address>>,
    /// The facts that were lacking.
    pub awaits: RefCell<BTreeSet<(Address, String)>>,
    templates: RefCell<HashMap<String, Rc<Template>>>,
}

impl Machine {
    pub fn new(folder: &Path, facts: Facts) -> Rc<Self> {
        Rc::new(Self { folder: Some(folder.to_owned()), facts, ..Self::default() })
    }
}

struct Binding {
    name: String,
    value: Value,
    outer: Option<Rc<Binding>>,
}

/// The results, by their place in a module, of expressions that come out the same for every instance of a block.
pub type Invariants = Rc<RefCell<HashMap<Span, Value>>>;

#[derive(Clone)]
pub struct Scope {
    machine: Rc<Machine>,
    /// The module's names: `var`, `local`, resource types and so on.
    globals: Option<(Rc<dyn Object>, Invariants)>,
    /// The file that expressions are from, if it is one that errors can point into.
    file: Option<usize>,
    bindings: Option<Rc<Binding>>,
    depth: usize,
}

impl Scope {
    pub fn new(machine: &Rc<Machine>, file: Option<usize>) -> Self {
        Self { machine: machine.clone(), globals: None, file, bindings: None, depth: 0 }
    }

    /// With functions, but no names and no files.
    pub fn detached() -> Self {
        Self::new(&Rc::default(), None)
    }

    pub fn among(self, globals: Rc<dyn Object>, invariants: Invariants) -> Self {
        Self { globals: Some((globals, invariants)), ..self }
    }

    pub fn with(&self, name: &str, value: Value) -> Self {
        let binding = Binding { name: name.to_owned(), value, outer: self.bindings.clone() };
        Self { bindings: Some(Rc::new(binding)), depth: self.depth + 1, ..self.clone() }
    }

    pub fn span(&self, syntax: &impl hcl_edit::Span) -> Option<Span> {
        let range = syntax.span()?;
        Some(Span { file: self.file?, start: range.start, end: range.end })
    }

    pub fn eval_text(&self, source: &str) -> Result<Value> {
        let expression = hcl_edit::parser::parse_expr(source).map_err(|error| error.message().to_owned())?;
        Self { file: None, ..self.clone() }.eval(&expression)
    }

    pub fn eval(&self, expression: &Expression) -> Result<Value> {
        let Machine { budget, nesting, .. } = &*self.machine;
        nesting.set(nesting.get() + 1);
        let value = budget.take_steps(1).and_then(|()| {
            if nesting.get() > DEEPEST {
                return Err(budget.end(format!("references and expressions are nested more than {DEEPEST} deep")));
            }
            let value = stacker::maybe_grow(STACK_MARGIN, STACK_GROWTH, || self.eval_once(expression))?;
            // Text is copied wherever it goes.
            if let Value::Scalar(Json::String(text)) = value.bare() {
                budget.take_steps(limits::text(text.len()) - 1)?;
            }
            Ok(value)
        });
        nesting.set(nesting.get() - 1);
        value.map_err(|error| error.at(self.span(expression)))
    }

    pub fn budget(&self) -> &Budget {
        &self.machine.budget
    }

    /// Without this, `element(x[*].id, count.index)` would go through all of `x` for each instance.
    fn eval_once(&self, expression: &Expression) -> Result<Value> {
        let may_be_dear =
            matches!(expression, Expression::Traversal(_) | Expression::FuncCall(_) | Expression::ForExpr(_));
        let (Some((_, invariants)), Some(place), true) =
            (&self.globals, self.span(expression), may_be_dear && self.depth > 0)
        else {
            return self.compute(expression);
        };
        if let Some(value) = invariants.borrow().get(&place) {
            return Ok(value.clone());
        }
        let before = self.machine.outermost_read.replace(usize::MAX);
        let value = self.compute(expression);
        if let (Ok(value), true) = (&value, self.machine.outermost_read.get() > self.depth) {
            invariants.borrow_mut().insert(place, value.clone());
        }
        self.note_read(before);
        value
    }

    fn note_read(&self, depth: usize) {
        self.machine.outermost_read.set(self.machine.outermost_read.get().min(depth));
    }

    fn compute(&self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Null(_) => Ok(Value::NULL),
            Expression::Bool(flag) => Ok(Value::of(*flag.value())),
            Expression::Number(number) => {
                Ok(Value::of(number.as_i64().map(Json::from).or(number.as_f64().map(Json::from))))
            }
            Expression::String(text) => Ok(Value::of(text.as_str())),
            Expression::Array(items) => gathered(items.iter().map(|item| self.eval(item))).map(Value::list),
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(template) => self.template(template, None),
            Expression::HeredocTemplate(heredoc) => self.template(&heredoc.template, heredoc.indent()),
            Expression::Parenthesis(inner) => self.eval(inner.inner()),
            Expression::Variable(name) => self.variable(name),
            Expression::Conditional(choice) => {
                self.choose(&choice.cond_expr, || self.eval(&choice.true_expr), || self.eval(&choice.false_expr))
            }
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => self.traverse(self.eval(&traversal.expr)?, &traversal.operators),
            Expression::UnaryOp(operation) => self.unary(operation),
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(repetition) => self.comprehension(repetition),
        }
    }

    fn variable(&self, name: &str) -> Result<Value> {
        let bindings = std::iter::successors(self.bindings.as_deref(), |binding| binding.outer.as_deref());
        if let Some((outwards, binding)) = bindings.enumerate().find(|(_, binding)| binding.name == name) {
            self.note_read(self.depth - outwards);
            return Ok(binding.value.clone());
        }
        match &self.globals {
            Some((globals, _)) => globals.get(name),
            None => bail!("there is no `{name}` here"),
        }
    }

    fn object(&self, object: &ObjectLiteral) -> Result<Value> {
        self.budget().take_steps(2 * limits::MAPPING)?;
        let mut tally = Tally::default();
        let entry = |(key, value): (&ObjectKey, &hcl_edit::expr::ObjectValue)| {
            let key = match key {
                ObjectKey::Ident(name) => Value::of(name.as_str()),
                ObjectKey::Expression(key) => self.eval(key)?,
            };
            Ok((key.counted(&mut tally)?, self.eval(value.expr())?.counted(&mut tally)?))
        };
        let entries = object.iter().map(entry).collect::<Result<Vec<_>>>()?;
        if entries.iter().any(|(key, _)| key.is_later()) {
            let mut residue = Residue::default();
            let mut write =
                |(key, item): &(Value, Value)| Ok(format!("({}) = {}", residue.write(key)?, residue.write(item)?));
            let source = format!("{{{}}}", entries.iter().map(&mut write).collect::<Result<Vec<_>>>()?.join(", "));
            return residue.finish(source);
        }
        let mut marks = Marks::default();
        let entries = entries.into_iter().map(|(key, item)| Ok((key_text(&key, &mut marks)?, item)));
        Ok(Value::map(entries.collect::<Result<Vec<_>>>()?).marked(marks))
    }

    /// Where the condition is not known yet, both branches are kept.
    fn choose(
        &self,
        condition: &Expression,
        then: impl FnOnce() -> Result<Value>,
        otherwise: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let (value, mut marks) = (self.eval(condition)?, Marks::default());
        if value.is_later() {
            let mut residue = Residue::default();
            let parts = [residue.write(&value)?, residue.write_branch(then())?, residue.write_branch(otherwise())?];
            return residue.finish(format!("({} ? {} : {})", parts[0], parts[1], parts[2]));
        }
        let holds = value.open(&mut marks).flag().map_err(|error| error.at(self.span(condition)))?;
        Ok(if holds { then()? } else { otherwise()? }.marked(marks))
    }
}

fn key_text(key: &Value, marks: &mut Marks) -> Result<String> {
    key.open(marks).text().ok_or_else(|| key.mismatch("a string as the key").into())
}
