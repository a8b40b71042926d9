//! Arithmetic, comparison and logic.

use hcl_edit::expr::{BinaryOp, BinaryOperator as Binary, UnaryOp, UnaryOperator};
use stackfleet_schemas::Json;

use super::Scope;
use crate::load::hcl::{
    error::{Result, ensure},
    later::{Residue, defer},
    value::{Marks, Value},
};

impl Scope {
    pub(super) fn unary(&self, operation: &UnaryOp) -> Result<Value> {
        let (operand, operator) = (self.eval(&operation.expr)?, *operation.operator.value());
        if operand.is_later() {
            return defer(&[&operand], |text| format!("({}{})", operator.as_str(), text[0]));
        }
        let result = match operator {
            UnaryOperator::Not => Value::of(!operand.flag()?),
            UnaryOperator::Neg => calculate(&Value::of(0), Binary::Minus, &operand)?,
        };
        Ok(result.marked(operand.all_marks()))
    }

    pub(super) fn binary(&self, operation: &BinaryOp) -> Result<Value> {
        let (left, operator) = (self.eval(&operation.lhs_expr)?, *operation.operator.value());
        let is_logic = matches!(operator, Binary::And | Binary::Or);
        if is_logic && left.is_later() {
            let mut residue = Residue::default();
            let (left, right) = (residue.write(&left)?, residue.write_branch(self.eval(&operation.rhs_expr))?);
            return residue.finish(format!("({left} {} {right})", operator.as_str()));
        }
        if is_logic && left.flag()? == (operator == Binary::Or) {
            return Ok(Value::of(left.flag()?).marked(left.all_marks()));
        }
        let right = self.eval(&operation.rhs_expr)?;
        let result = match operator {
            Binary::Eq | Binary::NotEq => equal(&left, &right).map(|same| Value::of(same == (operator == Binary::Eq))),
            _ if left.is_later() || right.is_later() => None,
            Binary::And | Binary::Or => Some(Value::of(right.flag()?)),
            _ => Some(calculate(&left, operator, &right)?),
        };
        let Some(result) = result else {
            return defer(&[&left, &right], |text| format!("({} {} {})", text[0], operator.as_str(), text[1]));
        };
        let mut marks = Marks::default();
        for (operand, other) in [(&left, &right), (&right, &left)] {
            // Whether a map is null says nothing of the secrets in it.
            operand.open(&mut marks);
            if !other.is_null() {
                marks.add(&operand.all_marks());
            }
        }
        Ok(result.marked(marks))
    }
}

/// `None` if that is not known yet.
fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left.bare(), right.bare()) {
        (Value::Scalar(left), Value::Scalar(right)) => Some(left == right),
        (Value::Later(later), Value::Scalar(other)) | (Value::Scalar(other), Value::Later(later)) => {
            let is_id = later.as_attribute().is_some_and(|(_, field)| field == "id");
            (is_id && (other.is_null() || other == "")).then_some(false)
        }
        (Value::Scalar(_), _) | (_, Value::Scalar(_)) => Some(false),
        _ => Some(left.known()? == right.known()?),
    }
}

pub fn number(value: &Value) -> Result<f64> {
    let parsed = value.text().and_then(|text| text.parse().ok()).filter(|number: &f64| number.is_finite());
    parsed.ok_or_else(|| value.mismatch("a number").into())
}

fn calculate(left: &Value, operator: Binary, right: &Value) -> Result<Value> {
    let (a, b) = (number(left)?, number(right)?);
    ensure!(b != 0.0 || !matches!(operator, Binary::Div | Binary::Mod), "division by zero");
    // Floating point would round whole numbers above 2^53.
    let whole = |value: &Value| value.text()?.parse::<i64>().ok();
    let exact = |exact: fn(i64, i64) -> Option<i64>| exact(whole(left)?, whole(right)?).map(Json::from);
    let result = match operator {
        Binary::Less => (a < b).into(),
        Binary::LessEq => (a <= b).into(),
        Binary::Greater => (a > b).into(),
        Binary::GreaterEq => (a >= b).into(),
        Binary::Plus => exact(i64::checked_add).unwrap_or((a + b).into()),
        Binary::Minus => exact(i64::checked_sub).unwrap_or((a - b).into()),
        Binary::Mul => exact(i64::checked_mul).unwrap_or((a * b).into()),
        Binary::Mod => exact(i64::checked_rem).unwrap_or((a % b).into()),
        _ => Json::from(a / b),
    };
    ensure!(!result.is_null(), "the result is too large for a number");
    Ok(result.into())
}
