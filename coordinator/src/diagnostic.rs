//! Errors that point at a place in a config, shown as rustc shows them.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;
use stackfleet_schemas::kinds;

use crate::report::printable;

/// The text of every file that was loaded.
#[derive(Default)]
pub struct Sources(Vec<(String, String)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
        self.0.push((name, text));
        self.0.len() - 1
    }

    pub fn text(&self, file: usize) -> &str {
        self.0.get(file).map_or("", |(_, text)| text)
    }

    pub fn render(&self, diagnostics: Vec<Diagnostic>) -> Rendered {
        let shown = diagnostics.into_iter().sorted().dedup().map(|diagnostic| {
            let mut group = Group::with_title(Level::ERROR.primary_title(printable(&diagnostic.message)));
            group = group.elements(diagnostic.span.and_then(|span| self.snippet(span, AnnotationKind::Primary, "")));
            group = group
                .elements(diagnostic.also.and_then(|(span, label)| self.snippet(span, AnnotationKind::Context, label)));
            group = group.elements(diagnostic.help.map(|help| Level::HELP.message(printable(&help))));
            Renderer::styled().render(&[group])
        });
        Rendered(shown.collect_vec().join("\n\n"))
    }

    /// Only the span's first line is shown, so that a neighbouring secret is not.
    fn snippet<'s>(
        &'s self,
        span: Span,
        kind: AnnotationKind,
        label: &'s str,
    ) -> Option<Snippet<'s, annotate_snippets::Annotation<'s>>> {
        let (name, text) = self.0.get(span.file)?;
        let before = text.get(..span.start)?;
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let hidden = secret_part(line).unwrap_or(line.len()..line.len());
        let shown = format!("{}{}", &line[..hidden.start], "*".repeat(hidden.len().min(8)));
        let marked =
            (span.start - line_start).min(shown.len())..(span.end.max(span.start) - line_start).min(shown.len());
        let annotation = kind.span(marked).label((!label.is_empty()).then_some(label));
        Some(Snippet::source(shown).path(name).line_start(before.matches('\n').count() + 1).annotation(annotation))
    }
}

/// The rest of a line after a key that names a secret, or is a misspelling of one.
fn secret_part(line: &str) -> Option<Range<usize>> {
    let secret_names =
        || kinds::all().iter().flat_map(|kind| &kind.fields).filter(|field| field.secret).map(|field| field.name);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut offset = 0;
    line.split_inclusive(|c| !is_word(c)).find_map(|piece| {
        offset += piece.len();
        let word = piece.trim_end_matches(|c| !is_word(c)).to_lowercase();
        let secret = word.contains("passw")
            || word.contains("secret")
            || secret_names().any(|name| strsim::osa_distance(name, &word) <= 2);
        let value = line[offset..].trim_start_matches([' ', ':', '"', '\'']);
        (secret && !value.starts_with("!env") && !value.starts_with("!file"))
            .then_some(line.len() - value.len()..line.len())
    })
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
}
