//! Text. A character is a grapheme cluster, as in Terraform.

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use super::{Args, Function, Json, MANY, Result, check_size};

pub const FUNCTIONS: &[Function] = &[
    ("chomp", 1..=1, |args| Ok(args.text(0)?.trim_end_matches(['\r', '\n']).into())),
    ("endswith", 2..=2, |args| with_part(args, |text, part| text.ends_with(part).into())),
    ("indent", 2..=2, indent),
    ("join", 2..=MANY, join),
    ("lower", 1..=1, |args| Ok(args.text(0)?.chars().map(|c| recase(c, c.to_lowercase())).collect::<String>().into())),
    ("split", 2..=2, split),
    ("startswith", 2..=2, |args| with_part(args, |text, part| text.starts_with(part).into())),
    ("strcontains", 2..=2, |args| with_part(args, |text, part| text.contains(part).into())),
    ("strrev", 1..=1, |args| Ok(args.text(0)?.graphemes(true).rev().collect::<String>().into())),
    ("substr", 3..=3, substring),
    ("title", 1..=1, title),
    ("trim", 2..=2, |args| with_part(args, |text, part| text.trim_matches(|c| part.contains(c)).into())),
    ("trimprefix", 2..=2, |args| with_part(args, |text, part| text.strip_prefix(part).unwrap_or(text).into())),
    ("trimspace", 1..=1, |args| Ok(args.text(0)?.trim().into())),
    ("trimsuffix", 2..=2, |args| with_part(args, |text, part| text.strip_suffix(part).unwrap_or(text).into())),
    ("upper", 1..=1, |args| Ok(args.text(0)?.chars().map(|c| recase(c, c.to_uppercase())).collect::<String>().into())),
];

fn with_part(args: &Args, function: impl Fn(&str, &str) -> Json) -> Result {
    Ok(function(&args.text(0)?, &args.text(1)?))
}

/// Terraform changes case letter for letter, so `ß` stays as it is.
fn recase(letter: char, changed: impl Iterator<Item = char>) -> char {
    changed.exactly_one().unwrap_or(letter)
}

fn indent(args: &Args) -> Result {
    let (width, text) = (args.count(0)?, args.text(1)?);
    check_size(width.saturating_mul(text.matches('\n').count() + 1))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(width))).into())
}

fn join(args: &Args) -> Result {
    let (separator, parts) = (args.text(0)?, args.rest(1, Args::texts)?.concat());
    check_size(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.join(&separator).into())
}

fn split(args: &Args) -> Result {
    let (separator, text) = (args.text(0)?, args.text(1)?);
    check_size(text.matches(&*separator).count() * size_of::<Json>())?;
    Ok(match separator.is_empty() {
        true => text.chars().map(String::from).collect(),
        false => text.split(&*separator).collect(),
    })
}

fn substring(args: &Args) -> Result {
    let (text, offset, length) = (args.text(0)?, args.integer(1)?, args.integer(2)?);
    let start = if offset < 0 { (offset + text.graphemes(true).count() as i128).max(0) } else { offset };
    // A negative length takes all the rest.
    let [start, length] = [start, length].map(|count| usize::try_from(count).unwrap_or(usize::MAX));
    Ok(text.graphemes(true).skip(start).take(length).collect::<String>().into())
}

fn title(args: &Args) -> Result {
    let text = args.text(0)?;
    let ends_word = |c: char| c.is_whitespace() || (c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
    let letters = std::iter::once(' ').chain(text.chars()).tuple_windows();
    let titled = letters.map(|(before, c)| if ends_word(before) { recase(c, c.to_uppercase()) } else { c });
    Ok(titled.collect::<String>().into())
}
