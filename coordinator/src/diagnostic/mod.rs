//! Errors that point at a place in a config, shown as rustc shows them.

mod repeats;

use std::{fmt, ops::Range, sync::LazyLock};

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use itertools::Itertools;
use stackfleet_schemas::{kinds, secret::names_a_secret};

use self::repeats::{fold_repeats, list_repeats};
use crate::terminal::printable;

/// Finding a place takes a pass over its file.
const MOST_SHOWN: usize = 200;
/// Of a longer line, such as a whole config in JSON, only the place is shown.
const LONGEST_LINE: usize = 500;

/// The text of every file that was loaded.
#[derive(Default)]
pub struct Sources {
    files: Vec<(String, String)>,
    /// Files of values, any of which may be a secret.
    concealed: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Option<Span>,
    pub message: String,
    pub help: Option<String>,
    pub also: Option<(Span, &'static str)>,
}

impl Diagnostic {
    pub fn new(span: impl Into<Option<Span>>, message: impl Into<String>) -> Self {
        Self { span: span.into(), message: message.into(), help: None, also: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn also(self, span: impl Into<Option<Span>>, label: &'static str) -> Self {
        Self { also: span.into().map(|span| (span, label)), ..self }
    }

    /// Suggests the closest of `names` to the one that was `given`, if any is close.
    pub fn suggest<'n>(self, given: &str, names: impl IntoIterator<Item = &'n str>) -> Self {
        let scored = names.into_iter().map(|name| (strsim::jaro_winkler(given, name), name));
        match scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))) {
            Some((_, nearest)) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }
}

/// Diagnostics that are ready to print.
#[derive(Debug, thiserror::Error)]
pub struct Rendered(String);

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Sources {
    pub fn add(&mut self, name: String, text: String) -> usize {
        self.files.push((name, text));
        self.files.len() - 1
    }

    pub fn text(&self, file: usize) -> &str {
        self.files.get(file).map_or("", |(_, text)| text)
    }

    pub fn conceal(&mut self, file: usize) {
        self.concealed.push(file);
    }

    /// `file:line`.
    pub fn place(&self, span: Span) -> String {
        let name = self.files.get(span.file).map_or("", |(name, _)| name);
        format!("{name}:{}", self.line(span).map_or(1, |line| line.number))
    }

    pub fn render(&self, diagnostics: Vec<Diagnostic>) -> Rendered {
        let mut distinct = fold_repeats(diagnostics);
        let left_out: usize = distinct.drain(distinct.len().min(MOST_SHOWN)..).map(|(_, like)| 1 + like.len()).sum();
        let shown = distinct.into_iter().map(|(diagnostic, like)| {
            let repeats = list_repeats(&diagnostic, &like, |other| {
                let place = other.span.map(|span| printable(&self.place(span)) + ": ").unwrap_or_default();
                format!("{place}{}", self.title(other))
            });
            let mut group = Group::with_title(Level::ERROR.primary_title(self.title(&diagnostic)));
            group = group.elements(diagnostic.span.and_then(|span| self.snippet(span, AnnotationKind::Primary, "")));
            group = group
                .elements(diagnostic.also.and_then(|(span, label)| self.snippet(span, AnnotationKind::Context, label)));
            let helps = diagnostic.help.into_iter().chain(diagnostic.span.and_then(|span| self.unseen_character(span)));
            group = group.elements(helps.map(|help| Level::HELP.message(printable(&help))));
            group = group.elements(repeats.map(|repeats| Level::NOTE.message(repeats)));
            Renderer::styled().render(&[group])
        });
        let rest = (left_out > 0).then(|| format!("and {left_out} more errors"));
        Rendered(shown.chain(rest).join("\n\n"))
    }

    fn title(&self, diagnostic: &Diagnostic) -> String {
        // A message about a secret's text, such as `!Hunter2` taken for a tag, would quote it.
        let in_secret = diagnostic
            .span
            .and_then(|span| self.line(span))
            .is_some_and(|line| line.marked.start >= line.hidden.start && !line.hidden.is_empty());
        if in_secret && diagnostic.message.contains(['`', '\'', '"']) {
            return "there is a mistake in or after a secret; quoting it may help".to_owned();
        }
        printable(&diagnostic.message)
    }

    /// What an editor does not show, on the span's line or the one above, where a parser may have gone astray.
    fn unseen_character(&self, span: Span) -> Option<String> {
        let line = self.line(span)?;
        let above = self.text(span.file)[..line.start].lines().next_back().unwrap_or_default();
        [(line.number, line.text), (line.number - 1, above)].into_iter().find_map(|(number, text)| {
            let what = text.chars().find_map(|c| match c {
                '\u{a0}' | '\u{202f}' => Some("a no-break space; type a plain space in its place"),
                '\u{200b}' | '\u{feff}' => Some("a character of no width; type the line again"),
                '\r' => Some("a carriage return with no line feed; save the file with LF or CRLF"),
                _ => None,
            })?;
            Some(format!("line {number} has {what}"))
        })
    }

    /// Only the span's first line is shown, so that a neighbouring secret is not.
    fn snippet<'s>(&'s self, span: Span, kind: AnnotationKind, label: &'s str) -> Option<Element<'s>> {
        let Line { text, number, marked, hidden, clipped_at, .. } = self.line(span)?;
        let path = printable(&self.files.get(span.file)?.0);
        if let Some(column) = clipped_at {
            return Some(Origin::path(path).line(number).char_column(column).into());
        }
        // The renderer makes the other controls harmless. The stand-in is as long, so that the marks stay in place.
        let visible = text[..hidden.start].replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "¤");
        let shown = format!("{visible}{}", "*".repeat(hidden.len().min(8)));
        let marked = shown.floor_char_boundary(marked.start)..shown.ceil_char_boundary(marked.end.min(shown.len()));
        let annotation = kind.span(marked).label((!label.is_empty()).then_some(label));
        Some(Snippet::source(shown).path(path).line_start(number).annotation(annotation).into())
    }

    fn line(&self, span: Span) -> Option<Line<'_>> {
        let whole = self.text(span.file);
        let mut start = whole.get(..span.start)?.rfind('\n').map_or(0, |newline| newline + 1);
        let mut text = whole[start..].lines().next().unwrap_or_default();
        let clipped_at = (text.len() > LONGEST_LINE).then(|| whole[start..span.start].chars().count() + 1);
        if clipped_at.is_some() {
            let from = text.floor_char_boundary((span.start - start).saturating_sub(LONGEST_LINE / 5));
            (start, text) = (start + from, &text[from..text.floor_char_boundary(from + LONGEST_LINE)]);
        }
        let indent = |line: &str| line.len() - line.trim_start().len();
        let key_line = whole[..start].lines().rev().find(|line| !line.trim().is_empty() && indent(line) < indent(text));
        let key_line = key_line.map(|line| &line[..line.floor_char_boundary(LONGEST_LINE)]);
        let continues_secret =
            key_line.and_then(|line| line.get(secret_part(line)?)).is_some_and(|value| value.starts_with(['|', '>']));
        let is_hcl =
            self.files.get(span.file).is_some_and(|(name, _)| name.ends_with(".tf") || name.ends_with(".tofu"));
        let hidden = match (self.concealed.contains(&span.file), is_hcl) {
            (true, _) => Some(text.find(['=', ':']).map_or(0, |sign| sign + 1)..text.len()),
            (_, true) => literal_secret(text),
            _ if continues_secret => Some(indent(text)..text.len()),
            _ => secret_part(text),
        };
        Some(Line {
            text,
            start,
            clipped_at,
            number: whole[..start].matches('\n').count() + 1,
            marked: span.start - start..span.end.max(span.start) - start,
            hidden: hidden.unwrap_or(text.len()..text.len()),
        })
    }
}

struct Line<'s> {
    text: &'s str,
    start: usize,
    /// The span's column, if `text` is only the part of the line around it.
    clipped_at: Option<usize>,
    number: usize,
    marked: Range<usize>,
    hidden: Range<usize>,
}

/// The rest of a line after a key that names a secret, or is a misspelling of one.
fn secret_part(line: &str) -> Option<Range<usize>> {
    const SOURCE_TAGS: [&str; 3] = ["!env ", "!file ", "!template "];
    static SECRET_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let fields = kinds::all().iter().flat_map(|kind| &kind.fields);
        fields.filter(|field| field.secret).map(|field| field.name).unique().collect()
    });
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut offset = 0;
    line.split_inclusive(|c| !is_word(c)).find_map(|piece| {
        // `!env ADA_PASSWORD` says where a secret is, and is no key.
        let is_argument = line[..offset].rsplit_once(' ').is_some_and(|(before, argument)| {
            SOURCE_TAGS.iter().any(|tag| before.ends_with(tag.trim_end())) && !argument.contains([',', '}'])
        });
        offset += piece.len();
        let word = piece.trim_end_matches(|c| !is_word(c)).to_lowercase();
        let secret = (names_a_secret(&word) && word != "public_key")
            || matches!(word.rsplit('_').next(), Some("pw" | "pass" | "token"))
            || SECRET_NAMES.iter().any(|name| is_misspelling(&word, name));
        let value = line[offset..].trim_start_matches([' ', ':']);
        (secret && !is_argument && !SOURCE_TAGS.iter().any(|tag| value.starts_with(tag)))
            .then_some(line.len() - value.len()..line.len())
    })
}

fn is_misspelling(word: &str, name: &str) -> bool {
    let most_edits = name.len() / 4;
    word.chars().count().abs_diff(name.len()) <= most_edits && strsim::osa_distance(name, word) <= most_edits
}

/// In HCL a secret's name is everywhere, and only a string that follows one can be the secret itself.
fn literal_secret(line: &str) -> Option<Range<usize>> {
    let named = if line.trim_start().starts_with("default") { 0 } else { secret_part(line)?.start };
    let sign = named + line[named..].find('=')?;
    Some(sign + line[sign..].find('"')?..line.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_line_hides_its_password() {
        for line in
            ["ada: {emial: x, password: hunter2}", "pasword: hunter2", "password hunter2", "\"password\": 'hunter2"]
        {
            let mut sources = Sources::default();
            let file = sources.add("a.yaml".into(), format!("before: hunter2\n{line}\nafter: hunter2\n"));
            let shown = sources.render(vec![Diagnostic::new(Span { file, start: 16, end: 99 }, "wrong")]).to_string();
            assert!(shown.contains("a.yaml:2:1") && !shown.contains("hunter"), "{shown}");
        }
    }

    #[test]
    fn a_mistake_that_is_made_many_times_is_shown_once() {
        let lines = |line: &str| (0..400).map(|number| format!("  n{number}: {line}\n")).collect::<String>();
        let text = format!("networks:\n{}users:\n{}", lines("{mtuu: 1}"), lines("{password: !Hunter2 x}"));
        let shown = crate::load::tests::load_files(&[("a.yaml", &text)], &[]).err().unwrap();
        assert!(shown.contains("and 399 more like it, such as:") && !shown.contains("Hunter"), "{shown}");
        assert!(shown.lines().count() < 40, "{shown}");
    }

    #[test]
    fn naming_where_a_secret_is_hides_nothing() {
        for source in ["!env ADA_PASSWORD", "!file secrets/ada.pass"] {
            assert_eq!(secret_part(&format!("ada: {{password: {source}, emial: x}}")), None);
            let line = format!("{{user_data: {source},password: hunter2}}");
            assert_eq!(&line[secret_part(&line).unwrap()], "hunter2}");
        }
    }

    #[test]
    fn a_secret_that_is_misread_is_not_quoted() {
        for value in ["!Hunter2", "'a{{Hunter2}}'", ">-\n      a{{Hunter2}}", "'a' – Hunter2"] {
            let text = format!("users:\n  u:\n    password: {value}\n");
            let shown = crate::load::tests::load_files(&[("a.yaml", &text)], &[]).err().unwrap();
            assert!(shown.contains("a.yaml:") && !shown.contains("Hunter"), "{shown}");
        }
    }
}
