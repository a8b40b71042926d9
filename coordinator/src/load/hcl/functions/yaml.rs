//! `yamldecode`, and a `yamlencode` that writes what Terraform's does, byte for byte: a server is replaced when its
//! user data differs.

use serde_saphyr::{UserMessageFormatter, options};

use super::{Args, Function, Json, Result, convert::text_of, encoding::with_whole_numbers};

pub const FUNCTIONS: &[Function] = &[("yamldecode", 1..=1, decode), ("yamlencode", 1..=1, encode)];

/// A quoted string breaks at its first space past this column.
const WIDTH: usize = 80;

fn decode(args: &Args) -> Result {
    let parsed = serde_saphyr::from_str_with_options(&args.text(0)?, options! { with_snippet: false });
    let refuse = |error: serde_saphyr::Error| error.render_with_formatter(&UserMessageFormatter);
    with_whole_numbers(parsed.map_err(|error| format!("not valid YAML: {}", refuse(error)))?)
}

fn encode(args: &Args) -> Result {
    let mut writer = Writer::default();
    match args.get(0) {
        Json::String(text) => writer.string(text, 2),
        value @ (Json::Array(_) | Json::Object(_)) => writer.value(value, 0),
        plain => {
            writer.value(plain, 0);
            writer.push("\n...");
        }
    }
    writer.start_line(0);
    Ok(writer.text.into())
}

#[derive(Default)]
struct Writer {
    text: String,
    column: usize,
}

impl Writer {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.column = match text.rsplit_once('\n') {
            Some((_, last)) => last.chars().count(),
            None => self.column + text.chars().count(),
        };
    }

    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.push("\n");
        }
        self.push(&" ".repeat(indent));
    }

    /// Starts where the text ends. Further lines start at `indent`.
    fn value(&mut self, value: &Json, indent: usize) {
        match value {
            Json::Array(items) if !items.is_empty() => {
                for (at, item) in items.iter().enumerate() {
                    if at > 0 {
                        self.start_line(indent);
                    }
                    self.push("- ");
                    self.value(item, indent + 2);
                }
            }
            Json::Object(entries) if !entries.is_empty() => {
                for (at, (key, item)) in entries.iter().enumerate() {
                    if at > 0 {
                        self.start_line(indent);
                    }
                    self.entry(key, item, indent);
                }
            }
            Json::String(text) => self.string(text, indent),
            _ => self.push(&text_of(value).unwrap_or_else(|| value.to_string().into())),
        }
    }

    fn entry(&mut self, key: &str, value: &Json, indent: usize) {
        self.push(&format!("\"{}\":", key.chars().map(escape).collect::<String>()));
        let inner = if value.is_array() { indent } else { indent + 2 };
        match value {
            Json::Array(items) if !items.is_empty() => self.start_line(inner),
            Json::Object(entries) if !entries.is_empty() => self.start_line(inner),
            _ => self.push(" "),
        }
        self.value(value, inner);
    }

    fn string(&mut self, text: &str, indent: usize) {
        let trailing_space = text.contains(" \n") || text.ends_with(' ');
        match text.contains('\n') && !trailing_space && text.chars().all(|c| c == '\n' || is_printable(c)) {
            true => self.block(text, indent),
            false => self.quoted(text, indent),
        }
    }

    fn block(&mut self, text: &str, indent: usize) {
        let depth = if text.starts_with([' ', '\n']) { "2" } else { "" };
        let ending = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.push(&format!("|{depth}{ending}\n"));
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.start_line(indent);
            }
            self.push(line);
        }
    }

    fn quoted(&mut self, text: &str, indent: usize) {
        self.push("\"");
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            if c == ' ' && self.column > WIDTH && !before.is_empty() && !before.ends_with(' ') && !after.is_empty() {
                self.start_line(indent);
                self.push(if after.starts_with(' ') { "\\" } else { "" });
            } else {
                self.push(&escape(c));
            }
        }
        self.push("\"");
    }
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn escape(c: char) -> String {
    match u32::from(c) {
        _ if matches!(c, '"' | '\\' | '\n' | '\r' | '\t') => c.escape_default().to_string(),
        _ if is_printable(c) => c.to_string(),
        0x1b => "\\e".to_owned(),
        code @ ..=0xff => format!("\\x{code:02X}"),
        code @ ..=0xffff => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    }
}
