//! `{{ }}` expressions.

use std::{collections::HashSet, net::IpAddr, sync::LazyLock};

use ipnet::IpNet;
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value,
    machinery::{self, CodeGenerator, Token, tokenize},
    syntax::SyntaxConfig,
    value::{Serde, ValueKind},
};
use serde::{Deserialize, Serialize};
use stackfleet_schemas::Json;

use super::limits::{self, Tally};
use super::operands;

/// Steps that one expression may take, where 64 bytes that it makes are a step too: enough for a loop over a hundred
/// thousand servers.
const FUEL: u64 = 3_000_000;

/// Operators in one `{{ }}` or `{% %}`, and `elif`s in one template. Each takes the parser a level deeper.
const LONGEST_CHAIN: usize = 500;

/// What expressions have taken so far.
#[derive(Default)]
pub struct Spent {
    pub values: Tally,
    pub steps: u64,
}

/// The planner and the executor never look inside.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Expression {
    Template(String),
    Hcl(String),
}

impl Expression {
    pub fn evaluate(&self, inputs: &Json) -> Result<Json, String> {
        match self {
            Self::Template(source) => render(source, Serde(inputs).into()),
            Self::Hcl(source) => crate::load::hcl::evaluate(source, inputs),
        }
    }
}

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    // An empty CSV cell must not become the word "none" in a name.
    environment.set_formatter(|output, state, value| match value.is_none() {
        true => Err(Error::new(
            ErrorKind::InvalidOperation,
            "a value in this text is empty; give it one, or use `| default('', true)`",
        )),
        false => minijinja::escape_formatter(output, state, value),
    });
    operands::add_checks(&mut environment);
    environment.set_fuel(Some(FUEL));
    // Shell scripts are full of `${#`, so comments get delimiters that no script has.
    let syntax = SyntaxConfig::builder()
        .comment_delimiters("{#-#", "#-#}")
        .keep_trailing_newline(true)
        .trim_blocks(true)
        .build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.add_function("cidrsubnet", |prefix: Value, bits: u8, number: u128| {
        on_prefix(prefix, |net| cidrsubnet(net, bits, number))
    });
    environment.add_function("cidrhost", |prefix: Value, number: i128| on_prefix(prefix, |net| cidrhost(net, number)));
    environment
});

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

fn refuse_long_chains(source: &str) -> Result<(), String> {
    // Most are short, and are evaluated once for each row.
    if source.len() <= LONGEST_CHAIN {
        return Ok(());
    }
    let (mut operators, mut branches) = (0, 0);
    for (token, _) in tokenize(source, false, ENVIRONMENT.syntax().clone()).map_while(Result::ok) {
        match token {
            Token::VariableStart | Token::BlockStart => operators = 0,
            Token::Ident("elif") => branches += 1,
            Token::Ident("not" | "if" | "and" | "or" | "in" | "is") => operators += 1,
            // What a long list or mapping is made of.
            Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) => {}
            Token::Comma
            | Token::Colon
            | Token::BraceOpen
            | Token::BraceClose
            | Token::BracketClose
            | Token::ParenClose => {}
            _ => operators += 1,
        }
        if operators.max(branches) > LONGEST_CHAIN {
            return Err(format!("an expression has over {LONGEST_CHAIN} operators or branches; split it up"));
        }
    }
    Ok(())
}

/// The names that `source` takes from its surroundings.
pub fn variables(source: &str) -> Result<HashSet<String>, String> {
    refuse_long_chains(source)?;
    Ok(ENVIRONMENT.template_from_str(source).map_err(|error| describe(&error))?.undeclared_variables(false))
}

/// The same, each with the attributes that follow it, as in `item.name`.
pub fn variable_paths(source: &str) -> Result<HashSet<String>, String> {
    refuse_long_chains(source)?;
    Ok(ENVIRONMENT.template_from_str(source).map_err(|error| describe(&error))?.undeclared_variables(true))
}

pub fn is_builtin(name: &str) -> bool {
    ENVIRONMENT.globals().any(|(global, _)| global == name)
}

pub fn environment() -> &'static Environment<'static> {
    &ENVIRONMENT
}

pub fn render(source: &str, scope: Value) -> Result<Json, String> {
    render_in(&ENVIRONMENT, source, scope)
}

pub fn render_in(environment: &Environment<'_>, source: &str, scope: Value) -> Result<Json, String> {
    render_counting(environment, source, scope, &mut Spent::default())
}

/// A source that is one expression and nothing else keeps its type; anything else gives text.
pub fn render_counting(
    environment: &Environment<'_>,
    source: &str,
    scope: Value,
    spent: &mut Spent,
) -> Result<Json, String> {
    refuse_long_chains(source)?;
    let (value, steps) = run(environment, source, scope).map_err(|error| {
        // A failure does not say how far it got.
        spent.steps += if error.kind() == ErrorKind::OutOfFuel { u64::from(u32::MAX) } else { 0 };
        describe(&error)
    })?;
    spent.steps += steps;
    if value.is_undefined() {
        return Err("undefined value".to_owned());
    }
    measure(&value, 0, &mut spent.values)?;
    serde_json::to_value(value).map_err(|error| error.to_string())
}

/// The result, and the steps that it took.
fn run(environment: &Environment<'_>, source: &str, scope: Value) -> Result<(Value, u64), Error> {
    let lone = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")).filter(|inner| !inner.contains("{{"));
    // The dash of `{{- x }}` trims white space, and is no minus.
    let lone = lone.map(|inner| inner.strip_prefix("- ").unwrap_or(inner));
    let lone = lone.and_then(|inner| machinery::parse_expr(inner).ok());
    let mut generator = CodeGenerator::new("expression", source);
    match &lone {
        Some(expression) => generator.compile_expr(expression),
        None => generator.compile_stmt(&machinery::parse(source, "template", environment.syntax().clone())?),
    }
    let ((mut program, mut blocks), mut text) = (generator.finish(), String::new());
    blocks.values_mut().chain([&mut program]).for_each(operands::guard);
    let output = &mut machinery::make_string_output(&mut text);
    let (value, state) = machinery::eval(environment, &program, scope, &blocks, output, AutoEscape::None)?;
    let steps = state.fuel_levels().map_or(0, |(consumed, _)| consumed);
    Ok((if lone.is_some() { value.unwrap_or_default() } else { text.into() }, steps))
}

/// A list may be lazy, or hold one list many times over, so a cheap result can be vast once it is written out.
pub fn measure(value: &Value, depth: usize, tally: &mut Tally) -> Result<(), String> {
    limits::check_depth(depth)?;
    let is_map = value.kind() == ValueKind::Map;
    tally.add(if is_map { limits::MAPPING } else { limits::text(value.as_str().map_or(0, str::len)) })?;
    if is_map || matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) {
        for each in value.try_iter().into_iter().flatten() {
            measure(&each, depth + 1, tally)?;
            if is_map {
                measure(&value.get_item(&each).unwrap_or_default(), depth + 1, tally)?;
            }
        }
    }
    Ok(())
}

fn describe(error: &Error) -> String {
    let line =
        error.line().filter(|line| *line > 1).map(|line| format!(" (line {line} of the template)")).unwrap_or_default();
    match error.detail() {
        _ if error.kind() == ErrorKind::OutOfFuel => format!("this expression takes more than {FUEL} steps{line}"),
        Some(detail) => format!("{}: {detail}{line}", error.kind()),
        None => format!("{}{line}", error.kind()),
    }
}

fn on_prefix(prefix: Value, compute: impl Fn(IpNet) -> Result<String, String>) -> Result<Value, Error> {
    // The loader's stand-in for an attribute that is not known yet.
    if prefix.as_object().is_some_and(|object| object.repr() == minijinja::value::ObjectRepr::Plain) {
        return Ok(prefix);
    }
    let network = prefix.as_str().and_then(|text| text.parse().ok()).ok_or_else(|| format!("`{prefix}` is not a CIDR"));
    network.and_then(compute).map(Value::from).map_err(|message| Error::new(ErrorKind::InvalidOperation, message))
}

/// The `number`th of the networks that are `bits` longer than `network`.
pub fn cidrsubnet(network: IpNet, bits: u8, number: u128) -> Result<String, String> {
    let length = network.prefix_len().checked_add(bits).filter(|length| *length <= network.max_prefix_len());
    let length = length.ok_or_else(|| format!("{network} has no room for {bits} more bits"))?;
    if number.checked_shr(bits.into()).unwrap_or(0) != 0 {
        return Err(format!("{number} does not fit in {bits} bits"));
    }
    let offset = number.checked_shl((network.max_prefix_len() - length).into()).unwrap_or(0);
    Ok(format!("{}/{length}", address_in(network, offset)))
}

/// The `number`th address of `network`; a negative number counts from its end.
pub fn cidrhost(network: IpNet, number: i128) -> Result<String, String> {
    let last = u128::MAX.checked_shr(128 - u32::from(network.max_prefix_len() - network.prefix_len())).unwrap_or(0);
    let offset = if number < 0 { last.checked_sub(number.unsigned_abs() - 1) } else { Some(number.unsigned_abs()) };
    let offset =
        offset.filter(|offset| *offset <= last).ok_or_else(|| format!("{network} has no address number {number}"))?;
    Ok(address_in(network, offset).to_string())
}

fn address_in(network: IpNet, offset: u128) -> IpAddr {
    match network.network() {
        IpAddr::V4(base) => IpAddr::V4((base.to_bits() | offset as u32).into()),
        IpAddr::V6(base) => IpAddr::V6((base.to_bits() | offset).into()),
    }
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    fn evaluate(source: &str) -> Result<Json, String> {
        Expression::Template(source.into()).evaluate(&json!({"n": 2}))
    }

    #[test]
    fn a_lone_expression_keeps_its_type() {
        assert_eq!(evaluate("{{ [n, n + 1] }}"), Ok(json!([2, 3])));
        assert_eq!(evaluate("{{ n }}{{ n }} ${#x}\n"), Ok(json!("22 ${#x}\n")));
        assert_eq!(evaluate("{{- n }}"), Ok(json!(2)));
        assert!(evaluate("{{ missing }}").is_err());
    }

    #[test]
    fn digits_in_text_are_never_taken_for_other_than_they_look() {
        let evaluate =
            |source: &str| Expression::Template(source.into()).evaluate(&json!({"a": "4", "b": "10", "w": "ab"}));
        for doubtful in ["a * 2", "2 * a", "a > 8", "a == 4", "a + b", "a < b", "1 < a < 9", "a != 4.0"] {
            for source in [format!("{{{{ {doubtful} }}}}"), format!("{{% if {doubtful} %}}yes{{% endif %}}")] {
                assert!(evaluate(&source).unwrap_err().contains("`| int`"), "{source}");
            }
        }
        let plain = "{{ [a | int * 2, a | int > 8, a == '4', a == b, a ~ b, w + a, w * 2, 1 < a | int < 9, w == 1] }}";
        assert_eq!(evaluate(plain), Ok(json!([8, false, true, false, "410", "ab4", "abab", true, false])));
        let nested =
            "{% macro twice(x) %}{{ x + x }}{% endmacro %}{% for i in range(3) if i > 0 %}{{ twice(i) }}{% endfor %}";
        assert_eq!(evaluate(nested), Ok(json!("24")));
    }

    #[test]
    fn a_chain_that_would_overflow_the_stack_is_refused() {
        for (before, after) in [("", "+1"), ("-", ""), ("", "|int"), ("not ", ""), ("1 if 1 else ", "")] {
            let chain = |length| format!("{{{{ {}n{} }}}}", before.repeat(length), after.repeat(length));
            assert!(evaluate(&chain(100_000)).unwrap_err().contains("over 500 operators"));
            assert!(variables(&chain(100_000)).is_err() && variables(&chain(LONGEST_CHAIN - 1)).is_ok());
            assert!(evaluate(&chain(LONGEST_CHAIN - 1)).is_ok());
        }
        assert!(evaluate(&format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(100_000))).is_err());
        assert!(evaluate(&format!("{{{{ [{}] }}}}", "'a-b', ".repeat(5000))).is_ok());
    }

    #[test]
    fn address_arithmetic_stays_inside_its_network() {
        assert_eq!(evaluate("{{ cidrsubnet('10.0.0.0/16', 8, n) }}"), Ok(json!("10.0.2.0/24")));
        assert_eq!(evaluate("{{ cidrsubnet('fd00::/48', 16, 255) }}"), Ok(json!("fd00:0:0:ff::/64")));
        assert_eq!(evaluate("{{ cidrhost('10.0.0.0/24', -2) }}"), Ok(json!("10.0.0.254")));
        for wrong in
            ["cidrsubnet('10.0.0.0/16', 8, 256)", "cidrsubnet('10.0.0.0/30', 8, 0)", "cidrhost('10.0.0.0/32', 1)"]
        {
            assert!(evaluate(&format!("{{{{ {wrong} }}}}")).is_err(), "{wrong}");
        }
    }
}
