//! `format` and `formatlist`.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};
use unicode_segmentation::UnicodeSegmentation;

use super::{
    Args, Function, Json, MANY, Result,
    args::integer_of,
    check_size,
    convert::{flag_of, number_of, text_of, type_of},
    encoding::json_text,
};

pub const FUNCTIONS: &[Function] = &[
    ("format", 1..=MANY, |args| Ok(format(&args.text(0)?, &args.values.iter().skip(1).collect_vec())?.into())),
    ("formatlist", 1..=MANY, format_list),
];

/// Flags, width, precision, the argument's position, and the letter.
static VERB: LazyLock<std::result::Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"(?s)%([-+#0 ]*)([0-9]+)?(?:\.([0-9]*))?(?:\[([0-9]+)\])?(.?)"));

/// The largest width or precision.
const WIDEST: usize = 10_000;

fn format_list(args: &Args) -> Result {
    let (template, values) = (args.text(0)?, args.values.get(1..).unwrap_or_default());
    let rows = match values.iter().filter_map(Json::as_array).map(Vec::len).all_equal_value() {
        Ok(length) => length,
        Err(None) => 1,
        Err(Some((one, other))) => return Err(format!("the lists differ in length: {one} and {other}")),
    };
    let mut total = 0;
    let lines = (0..rows).map(|row| {
        let line = format(&template, &values.iter().map(|value| value.get(row).unwrap_or(value)).collect_vec())?;
        total += line.len();
        check_size(total).map(|()| line)
    });
    lines.collect()
}

fn format(template: &str, values: &[&Json]) -> Result<String> {
    let mut text = String::new();
    let (mut copied, mut next, mut used) = (0, 1, 0);
    for found in VERB.as_ref().map_err(ToString::to_string)?.captures_iter(template) {
        let whole = found.get_match();
        text.push_str(&template[copied..whole.start()]);
        copied = whole.end();
        if whole.as_str() == "%%" {
            text.push('%');
            continue;
        }
        let verb = Verb::parse(&found)?;
        let position = verb.position.unwrap_or(next);
        let value = position.checked_sub(1).and_then(|at| values.get(at));
        let value = value.ok_or_else(|| format!("`{}` has no value {position} to format", whole.as_str()))?;
        let written = verb.write(value).ok_or_else(|| format!("`{}` cannot format {}", whole.as_str(), type_of(value)));
        text.push_str(&written?);
        check_size(text.len())?;
        (next, used) = (position + 1, used.max(position));
    }
    if used < values.len() {
        return Err(format!("the format uses {used} of the {} values", values.len()));
    }
    Ok(text + &template[copied..])
}

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    fn parse(found: &Captures<'a>) -> Result<Self> {
        let part = |group| found.get(group).map(|part| part.as_str());
        let count = |group| {
            let count = part(group).map(|digits| format!("0{digits}").parse().ok().filter(|count| *count <= WIDEST));
            count.map(|count| count.ok_or_else(|| format!("a number in a verb must be at most {WIDEST}"))).transpose()
        };
        let letter = part(5).and_then(|letter| letter.chars().next()).filter(|c| "vtbdoxXeEfgGsq".contains(*c));
        Ok(Self {
            flags: part(1).unwrap_or_default(),
            width: count(2)?.unwrap_or(0),
            precision: count(3)?,
            position: count(4)?,
            letter: letter.ok_or("the format has a `%` that starts no verb; `%%` is a percent sign")?,
        })
    }

    /// `None` if the value has the wrong type.
    fn write(&self, value: &Json) -> Option<String> {
        Some(match (self.letter, value) {
            ('v', Json::String(text)) if !self.flags.contains('#') => self.pad(text),
            ('v', Json::Number(number)) if !self.flags.contains('#') => {
                let number = number.as_f64()?;
                self.pad(&format!("{}{}", if number < 0.0 { "-" } else { "" }, general(number.abs(), None)))
            }
            ('v', _) => self.pad(&json_text(value)),
            ('t', _) => flag_of(value)?.to_string(),
            ('s', _) => self.pad(&self.cut(&text_of(value)?)),
            ('q', _) => self.pad(&json_text(&self.cut(&text_of(value)?).into())),
            ('b' | 'd' | 'o' | 'x' | 'X', _) => self.integer(integer_of(value)?),
            _ => self.float(number_of(value)?),
        })
    }

    fn integer(&self, value: i128) -> String {
        let (size, width) = (value.unsigned_abs(), self.precision.unwrap_or(0));
        let (prefix, digits) = match self.letter {
            'b' => ("0b", format!("{size:0width$b}")),
            'o' => ("0", format!("{size:0width$o}")),
            'x' => ("0x", format!("{size:0width$x}")),
            'X' => ("0X", format!("{size:0width$X}")),
            _ => ("", format!("{size:0width$}")),
        };
        self.signed(value < 0, if self.flags.contains('#') { prefix } else { "" }, &digits)
    }

    fn float(&self, value: f64) -> String {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let digits = match self.letter {
            'f' => format!("{size:.precision$}"),
            'e' | 'E' => with_exponent(&format!("{size:.precision$e}")),
            _ => general(size, self.precision),
        };
        self.signed(value < 0.0, "", &if self.letter.is_uppercase() { digits.to_uppercase() } else { digits })
    }

    fn signed(&self, negative: bool, prefix: &str, digits: &str) -> String {
        let sign = if negative { Some("-") } else { ["+", " "].into_iter().find(|sign| self.flags.contains(sign)) };
        let lead = format!("{}{prefix}", sign.unwrap_or_default());
        if self.flags.contains('0') && !self.flags.contains('-') {
            return format!("{lead}{digits:0>width$}", width = self.width.saturating_sub(lead.len()));
        }
        self.pad_with(" ", &(lead + digits))
    }

    fn cut(&self, text: &str) -> String {
        text.graphemes(true).take(self.precision.filter(|most| *most > 0).unwrap_or(usize::MAX)).collect()
    }

    fn pad(&self, text: &str) -> String {
        self.pad_with(if self.flags.contains('0') { "0" } else { " " }, text)
    }

    fn pad_with(&self, filler: &str, text: &str) -> String {
        let padding = filler.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        if self.flags.contains('-') { format!("{text}{padding}") } else { format!("{padding}{text}") }
    }
}

/// Rust's `1.5e3` as Go writes it: `1.5e+03`.
fn with_exponent(scientific: &str) -> String {
    let (digits, exponent) = split_exponent(scientific);
    format!("{digits}e{exponent:+03}")
}

fn split_exponent(scientific: &str) -> (&str, i32) {
    scientific.split_once('e').map_or((scientific, 0), |(digits, exponent)| (digits, exponent.parse().unwrap_or(0)))
}

/// Go's `%g`: an exponent only for the very large and the very small.
fn general(size: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let rounded = precision.and_then(|digits| format!("{size:.*e}", digits - 1).parse().ok()).unwrap_or(size);
    let scientific = format!("{rounded:e}");
    match (-4..precision.unwrap_or(6) as i32).contains(&split_exponent(&scientific).1) {
        true => rounded.to_string(),
        false => with_exponent(&scientific),
    }
}
