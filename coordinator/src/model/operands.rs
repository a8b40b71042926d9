//! A CSV cell is text. Jinja makes 44 of `"4" * 2` and finds `"4" > 8` true, so such an expression is refused.

use minijinja::{
    Environment, Error, ErrorKind, Value,
    machinery::{Instruction, Instructions},
};

/// No template can spell these as a filter.
const BESIDE_NUMBER: &str = "$beside_number";
const BESIDE_DIGITS: &str = "$beside_digits";

pub fn add_checks(environment: &mut Environment<'_>) {
    environment.add_filter(BESIDE_NUMBER, |left, right| check(left, right, Value::is_number));
    environment.add_filter(BESIDE_DIGITS, |left, right| {
        check(left, right, |other| other.is_number() || other.as_str().is_some_and(|text| text.parse::<i64>().is_ok()))
    });
}

/// Gives the operands back, in the order that puts them on the stack as they were.
fn check(left: Value, right: Value, is_numeric: impl Fn(&Value) -> bool) -> Result<Vec<Value>, Error> {
    let is_number = |text: &&str| text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit());
    let is_doubtful = |one: &Value, other| one.as_str().filter(is_number).is_some() && is_numeric(other);
    if is_doubtful(&left, &right) || is_doubtful(&right, &left) {
        let advice =
            "a number here is text, as every CSV cell is; add `| int` or `| float` to it, or join texts with `~`";
        return Err(Error::new(ErrorKind::InvalidOperation, advice));
    }
    Ok(vec![right, left])
}

/// Operators cannot be redefined, so each that matters jumps to a check after the program's end, and back.
pub fn guard(program: &mut Instructions<'_>) {
    let end = program.add(Instruction::Jump(u32::MAX));
    for at in 0..end {
        let Some(operator) = program.get(at).cloned() else { continue };
        let check = match operator {
            Instruction::Eq | Instruction::Ne | Instruction::CompareAndPreserve(_) => BESIDE_NUMBER,
            Instruction::Add | Instruction::Mul => BESIDE_DIGITS,
            Instruction::Lt | Instruction::Lte | Instruction::Gt | Instruction::Gte => BESIDE_DIGITS,
            _ => continue,
        };
        let line = program.get_line(at).and_then(|line| line.try_into().ok()).unwrap_or_default();
        let detour = program.add_with_line(Instruction::ApplyFilter(check, Some(2), !0), line);
        for next in [Instruction::UnpackList(2), operator, Instruction::Jump(at + 1)] {
            program.add(next);
        }
        program.get_mut(at).into_iter().for_each(|instruction| *instruction = Instruction::Jump(detour));
    }
}
