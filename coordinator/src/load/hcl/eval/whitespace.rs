//! What `~` takes from a template. Terraform reads text a line at a time, so it takes from one line only; and it
//! measures a `<<-` heredoc's indentation afterwards, where the parser has done so before.

use std::borrow::Cow;

use hcl_edit::template::{Directive, Element, Strip, Template};

enum Piece<'t> {
    /// With whether it is inside a directive, where the parser leaves the indentation.
    Text(&'t mut String, bool),
    Tag(Strip),
}

fn pieces<'t>(template: &'t mut Template, is_inner: bool, all: &mut Vec<Piece<'t>>) {
    for element in template.iter_mut() {
        match element {
            Element::Literal(text) => all.push(Piece::Text(text.value_mut(), is_inner)),
            Element::Interpolation(interpolation) => all.push(Piece::Tag(interpolation.strip)),
            Element::Directive(directive) => {
                let (branches, end) = match &mut **directive {
                    Directive::If(it) => {
                        let otherwise = it.else_expr.as_mut().map(|it| (it.strip, &mut it.template));
                        ([Some((it.if_expr.strip, &mut it.if_expr.template)), otherwise], it.endif_expr.strip)
                    }
                    Directive::For(it) => {
                        ([Some((it.for_expr.strip, &mut it.for_expr.template)), None], it.endfor_expr.strip)
                    }
                };
                for (strip, body) in branches.into_iter().flatten() {
                    all.push(Piece::Tag(strip));
                    pieces(body, true, all);
                }
                all.push(Piece::Tag(end));
            }
        }
    }
}

/// `indent` is what the parser took from each line of a `<<-` heredoc.
pub fn trimmed(template: &Template, indent: Option<usize>) -> Cow<'_, Template> {
    let may_strip = |element: &Element| match element {
        Element::Literal(_) => false,
        Element::Interpolation(interpolation) => interpolation.strip != Strip::None,
        Element::Directive(_) => true,
    };
    if indent.is_none() && !template.iter().any(may_strip) {
        return Cow::Borrowed(template);
    }
    let (mut template, margin) = (template.clone(), " ".repeat(indent.unwrap_or_default()));
    let mut all = Vec::new();
    pieces(&mut template, false, &mut all);
    let tags: Vec<Option<Strip>> =
        all.iter().map(|piece| if let Piece::Tag(strip) = piece { Some(*strip) } else { None }).collect();
    let tag = |at: Option<usize>| *tags.get(at?)?;

    // Each line of text, or `None` for a tag, with the position of its piece.
    let mut lines: Vec<(usize, Option<String>)> = Vec::new();
    for (at, piece) in all.iter().enumerate() {
        let Piece::Text(text, is_inner) = piece else {
            lines.push((at, None));
            continue;
        };
        let margin = if *is_inner { "" } else { margin.as_str() };
        let mut own: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        if !margin.is_empty() && tag(Some(at + 1)).is_some() && own.last().is_none_or(|last| last.ends_with('\n')) {
            own.push(String::new());
        }
        own.iter_mut()
            .skip(usize::from(at > 0))
            .filter(|line| !is_blank(line))
            .for_each(|line| line.insert_str(0, margin));
        if let Some(first) = own.first_mut().filter(|_| tag(at.checked_sub(1)).is_some_and(Strip::strip_end)) {
            *first = first.trim_start().to_owned();
        }
        if let Some(last) = own.last_mut().filter(|_| tag(Some(at + 1)).is_some_and(Strip::strip_start)) {
            last.truncate(last.trim_end().len());
        }
        lines.extend(own.into_iter().map(|line| (at, Some(line))));
    }
    if indent.is_some() {
        flush_left(&mut lines);
    }
    all.iter_mut().for_each(|piece| {
        if let Piece::Text(text, _) = piece {
            text.clear()
        }
    });
    for (at, line) in lines {
        if let (Piece::Text(text, _), Some(line)) = (&mut all[at], line) {
            text.push_str(&line);
        }
    }
    Cow::Owned(template)
}

fn is_blank(line: &str) -> bool {
    line.ends_with('\n') && line.trim().is_empty()
}

fn flush_left(lines: &mut [(usize, Option<String>)]) {
    let starts_line = |at: &usize| *at == 0 || lines[at - 1].1.as_ref().is_some_and(|line| line.ends_with('\n'));
    let starts: Vec<usize> =
        (0..lines.len()).filter(starts_line).filter(|at| !lines[*at].1.as_deref().is_some_and(is_blank)).collect();
    let indentation =
        |at: &usize| lines[*at].1.as_ref().map_or(0, |line| line.len() - line.trim_start_matches([' ', '\t']).len());
    let least = starts.iter().map(indentation).min().unwrap_or_default();
    for at in starts {
        lines[at].1.iter_mut().for_each(|line| line.replace_range(..least, ""));
    }
}
