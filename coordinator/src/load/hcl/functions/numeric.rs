//! Arithmetic.

use super::{Args, Function, MANY, Result, convert::number};

pub const FUNCTIONS: &[Function] = &[
    ("abs", 1..=1, |args| number(args.number(0)?.abs())),
    ("ceil", 1..=1, |args| number(args.number(0)?.ceil())),
    ("floor", 1..=1, |args| number(args.number(0)?.floor())),
    ("log", 2..=2, |args| number(args.number(0)?.ln() / args.number(1)?.ln())),
    ("max", 1..=MANY, |args| number(args.rest(0, Args::number)?.into_iter().fold(f64::MIN, f64::max))),
    ("min", 1..=MANY, |args| number(args.rest(0, Args::number)?.into_iter().fold(f64::MAX, f64::min))),
    ("parseint", 2..=2, parse_integer),
    ("pow", 2..=2, |args| number(args.number(0)?.powf(args.number(1)?))),
    ("range", 1..=3, range),
    ("signum", 1..=1, |args| Ok((args.integer(0)?.signum() as i64).into())),
    ("sum", 1..=1, sum),
];

/// Terraform's own limit.
const LONGEST_RANGE: usize = 1024;

fn parse_integer(args: &Args) -> Result {
    let digits = args.read(0, "a string", |value| value.as_str())?;
    let base = args.count(1)?;
    if !(2..=36).contains(&base) {
        return Err("the base must be from 2 to 36".into());
    }
    let parsed = i128::from_str_radix(digits, base as u32).ok().and_then(serde_json::Number::from_i128);
    parsed.map(Into::into).ok_or_else(|| format!("the string is not a 64-bit integer in base {base}"))
}

fn range(args: &Args) -> Result {
    let (start, end) = match args.values.len() {
        1 => (0.0, args.number(0)?),
        _ => (args.number(0)?, args.number(1)?),
    };
    let step = match args.values.len() {
        3 => args.number(2)?,
        _ if end < start => -1.0,
        _ => 1.0,
    };
    let steps = ((end - start) / step).ceil();
    if step == 0.0 || (end - start) * step < 0.0 {
        return Err("the step must lead from the start to the end".into());
    }
    if steps > LONGEST_RANGE as f64 {
        return Err(format!("a range has at most {LONGEST_RANGE} numbers"));
    }
    (0..steps as usize).map(|at| number(start + step * at as f64)).collect()
}

fn sum(args: &Args) -> Result {
    number(args.numbers(0)?.into_iter().reduce(|sum, each| sum + each).ok_or("the list is empty")?)
}
