//! `for` expressions.

use std::collections::BTreeMap;

use hcl_edit::{
    Decorated, Ident,
    expr::{Expression, ForExpr},
};

use super::{Scope, budget::STEPS_PER_TURN, key_text};
use crate::load::hcl::{
    error::{Error, Result, bail},
    later::{Later, Residue},
    value::{Marks, Value},
};
use crate::model::limits::Tally;

/// `for key, value in collection`, of an expression or of a template.
pub(super) struct Head<'a> {
    pub key: Option<&'a Decorated<Ident>>,
    pub value: &'a Decorated<Ident>,
    pub collection: &'a Expression,
}

/// What one turn of a loop gives. Where the condition is open, so is whether its mistakes count.
struct Turn {
    condition: Value,
    key: Result<Value>,
    value: Result<Value>,
}

/// Each element with its key: a list's position, a map's key, or a set's element once more.
pub fn elements(collection: &Value) -> Result<Vec<(Value, Value)>> {
    Ok(match (collection.bare(), collection.items()) {
        (Value::Set(_), Some(items)) => items.into_iter().map(|item| (item.clone(), item)).collect(),
        (_, Some(items)) => (0..).map(Value::of).zip(items).collect(),
        (Value::Map(_) | Value::Object(_), _) => {
            collection.entries()?.into_iter().map(|(key, item)| (Value::of(key), item)).collect()
        }
        _ => bail!("{}", collection.mismatch("a list, a set or a map")),
    })
}

impl Scope {
    fn bind(&self, head: &Head<'_>, (key, value): (Value, Value)) -> Self {
        self.with(head.key.map_or("", |name| name.as_str()), key).with(head.value, value)
    }

    /// A scope for each element of `collection`.
    pub(super) fn turns(&self, head: &Head<'_>, collection: &Value) -> Result<impl Iterator<Item = Self>> {
        let elements = self.looped_over(collection).map_err(|error| error.at(self.span(head.collection)))?;
        Ok(elements.into_iter().map(move |element| self.bind(head, element)))
    }

    /// The elements of `collection`, once a turn for each is paid for.
    pub fn looped_over(&self, collection: &Value) -> Result<Vec<(Value, Value)>> {
        let elements = elements(collection)?;
        self.budget().take_steps(elements.len() * STEPS_PER_TURN)?;
        Ok(elements)
    }

    /// For a collection that is not known yet: the scope of any one turn, and the text of the head.
    pub(super) fn any_turn(
        &self,
        head: &Head<'_>,
        collection: &Value,
        residue: &mut Residue,
    ) -> Result<(Self, String)> {
        let [key, value] = ["k", "v"].map(|letter| format!("{letter}{}", self.depth));
        let scope = self.bind(head, (Later::variable(&key), Later::variable(&value)));
        Ok((scope, format!("for {key}, {value} in {}", residue.write(collection)?)))
    }

    pub(super) fn comprehension(&self, repetition: &ForExpr) -> Result<Value> {
        let intro = &repetition.intro;
        let head = Head { key: intro.key_var.as_ref(), value: &intro.value_var, collection: &intro.collection_expr };
        let (collection, mut residue) = (self.eval(head.collection)?, Residue::default());
        if collection.is_later() {
            let (scope, head) = self.any_turn(&head, &collection, &mut residue)?;
            let condition = residue.write_branch(scope.condition(repetition))?;
            let [key, value] = scope.turn(repetition, Value::NULL).write(&mut residue)?;
            return residue.finish(spell(repetition, &head, [&condition, &key, &value]));
        }

        let (mut turns, mut marks) = (Vec::new(), Marks::default());
        let mut tally = Tally::default();
        collection.open(&mut marks);
        for scope in self.turns(&head, &collection)? {
            let condition = scope.condition(repetition)?;
            if condition.open(&mut marks).is_later() || condition.flag()? {
                turns.push(scope.turn(repetition, condition).counted(&mut tally)?);
            }
        }
        let secret = marks.secret;
        let is_open = |turn: &Turn| turn.condition.is_later() || turn.key.as_ref().is_ok_and(Value::is_later);
        let result = match turns.iter().any(is_open) {
            true => defer_turns(repetition, turns),
            false if repetition.key_expr.is_some() => gather(turns, repetition.grouping, secret),
            false => turns.into_iter().map(|turn| turn.value).collect::<Result<Vec<_>>>().map(Value::list),
        };
        Ok(result?.marked(marks))
    }

    fn condition(&self, repetition: &ForExpr) -> Result<Value> {
        repetition.cond.as_ref().map_or(Ok(Value::of(true)), |condition| self.eval(&condition.expr))
    }

    fn turn(&self, repetition: &ForExpr, condition: Value) -> Turn {
        let key = repetition.key_expr.as_ref().map_or(Ok(Value::NULL), |key| self.eval(key));
        Turn { condition, key, value: self.eval(&repetition.value_expr) }
    }
}

impl Turn {
    fn counted(self, tally: &mut Tally) -> Result<Self> {
        let mut count = |part: Result<Value>| match part {
            Ok(value) if value.is_null() => Ok(Ok(value)),
            Ok(value) => value.counted(tally).map(Ok),
            Err(error) if error.fatal && !error.awaits_cloud => Err(error),
            failed => Ok(failed),
        };
        Ok(Self { condition: self.condition, key: count(self.key)?, value: count(self.value)? })
    }

    fn write(self, residue: &mut Residue) -> Result<[String; 2]> {
        Ok([residue.write_branch(self.key)?, residue.write_branch(self.value)?])
    }
}

fn spell(repetition: &ForExpr, head: &str, [condition, key, value]: [&str; 3]) -> String {
    match (&repetition.key_expr, repetition.grouping) {
        (None, _) => format!("[{head} : {value} if {condition}]"),
        (_, false) => format!("{{{head} : {key} => {value} if {condition}}}"),
        (_, true) => format!("{{{head} : {key} => {value}... if {condition}}}"),
    }
}

/// The elements are known, but not which of them stay or under which keys.
fn defer_turns(repetition: &ForExpr, turns: Vec<Turn>) -> Result<Value> {
    let mut residue = Residue::default();
    let mut rows = Vec::new();
    for turn in turns {
        let condition = residue.write(&turn.condition)?;
        let [key, value] = turn.write(&mut residue)?;
        rows.push(format!("{condition} ? [{key}, {value}] : null"));
    }
    let head = format!("for row in [{}]", rows.join(", "));
    residue.finish(spell(repetition, &head, ["row != null", "row[0]", "row[1]"]))
}

fn gather(turns: Vec<Turn>, grouping: bool, secret: bool) -> Result<Value> {
    let (mut groups, mut marks) = (BTreeMap::<String, Vec<Value>>::new(), Marks { secret, ..Marks::default() });
    for turn in turns {
        let key = key_text(&turn.key?, &mut marks)?;
        if !grouping && groups.contains_key(&key) {
            let error = Error::from(format!("two elements have the key `{key}`; `...` after the value groups them"));
            return Err(error.hidden_if(marks.secret));
        }
        groups.entry(key).or_default().push(turn.value?);
    }
    let entry =
        |(key, mut group): (String, Vec<Value>)| (key, if grouping { Value::list(group) } else { group.remove(0) });
    Ok(Value::map(groups.into_iter().map(entry)).marked(marks))
}
