//! Regular expressions, and `replace`, which may take one.

use regex::{Captures, Regex};

use super::{Args, Function, Json, Result, check_size, size};

pub const FUNCTIONS: &[Function] = &[("regex", 2..=2, first), ("regexall", 2..=2, all), ("replace", 3..=3, replace)];

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(&from_re2(pattern)).map_err(|error| {
        // The lines above the last one quote the pattern.
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("the regular expression is not valid: {cause}")
    })
}

/// Go's syntax in Rust's: its `\d`, `\s` and `\w` are ASCII, and more of its punctuation stands for itself.
fn from_re2(pattern: &str) -> String {
    let (mut translated, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        let length = match first {
            '\\' if ["\\p{", "\\P{", "\\x{"].iter().any(|start| rest.starts_with(start)) => through("}"),
            '\\' => rest.chars().nth(1).map(|escaped| 1 + escaped.len_utf8()),
            '[' if in_class => through(":]").filter(|_| rest.starts_with("[:")),
            '[' => ["[^]", "[]"].into_iter().find(|start| rest.starts_with(start)).map(str::len),
            _ => None,
        };
        let token;
        (token, rest) = rest.split_at(length.unwrap_or(first.len_utf8()));
        let is_literal = match token {
            "[" | "&" | "~" => in_class,
            "{" => !rest.starts_with(|c: char| c.is_ascii_digit()),
            _ => false,
        };
        if is_literal {
            translated.push('\\');
        }
        translated.push_str(match token {
            r"\d" => "[[:digit:]]",
            r"\D" => "[[:^digit:]]",
            r"\s" => "[[:space:]]",
            r"\S" => "[[:^space:]]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\b" => r"(?-u:\b)",
            r"\<" | r"\>" => &token[1..],
            _ => token,
        });
        in_class = first == '[' || (in_class && first != ']');
    }
    translated
}

/// A pattern whose groups become the result, so they must all be named or none.
fn capturing(args: &Args) -> Result<Regex> {
    let pattern = compile(&args.text(0)?)?;
    match pattern.capture_names().flatten().count() {
        named if named == 0 || named == pattern.captures_len() - 1 => Ok(pattern),
        _ => Err("the regular expression mixes named and unnamed groups".into()),
    }
}

/// The match itself, a list of its groups, or a map of its named groups.
fn captured(pattern: &Regex, found: &Captures) -> Json {
    let mut groups = found.iter().map(|group| Json::from(group.map(|group| group.as_str())));
    let whole = groups.next().unwrap_or_default();
    match pattern.capture_names().nth(1) {
        None => whole,
        Some(None) => groups.collect(),
        Some(Some(_)) => pattern.capture_names().flatten().zip(groups).collect(),
    }
}

fn first(args: &Args) -> Result {
    let (pattern, text) = (capturing(args)?, args.text(1)?);
    let found = pattern.captures(&text).ok_or("the regular expression does not match the string")?;
    check_size(found.iter().flatten().map(|group| group.len()).sum())?;
    Ok(captured(&pattern, &found))
}

fn all(args: &Args) -> Result {
    let (pattern, text) = (capturing(args)?, args.text(1)?);
    let mut total = 0;
    let matches = pattern.captures_iter(&text).map(|found| {
        check_size(found.iter().flatten().map(|group| group.len()).sum())?;
        let value = captured(&pattern, &found);
        total += size(&value);
        check_size(total).map(|()| value)
    });
    matches.collect()
}

fn replace(args: &Args) -> Result {
    let (text, wanted, replacement) = (args.text(0)?, args.text(1)?, args.text(2)?);
    let Some(pattern) = wanted.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        check_size(text.matches(&*wanted).count().saturating_mul(replacement.len()))?;
        return Ok(text.replace(&*wanted, &replacement).into());
    };
    let pattern = compile(pattern)?;
    // Each `$` may stand for as much as the whole match.
    let groups = replacement.matches('$').count();
    check_size(pattern.find_iter(&text).map(|found| replacement.len() + groups * found.len()).sum())?;
    Ok(pattern.replace_all(&text, &*replacement).into())
}
