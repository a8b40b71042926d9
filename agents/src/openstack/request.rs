//! A call to a service, apart from where it goes and how it is sent.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use stackfleet_schemas::{Json, Microversion};

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    /// Relative to the endpoint, with any query. Users' text enters it through [`escape`].
    pub(super) target: String,
    pub(super) body: Option<Json>,
    pub(super) header: Option<(&'static str, String)>,
    /// Whether sending it twice does no harm.
    pub(super) repeatable: bool,
    /// The microversion without which it means nothing.
    pub(super) at_least: Microversion,
}

/// Text as one path segment or query value.
pub fn escape(text: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED)
}

impl Request {
    /// No escape keeps these in a path, so deleting a server's metadata key `..` would delete the server.
    pub(super) fn refuse_dot_names(&self) -> super::Result<()> {
        let path = self.target.split('?').next().unwrap_or_default();
        // The first segment is never a name.
        match path.split('/').skip(1).find(|segment| matches!(*segment, "." | "..")) {
            Some(name) if self.method != Method::GET => Err(super::Error::other(format!(
                "the name `{name}` cannot be part of a URL, so {} {path} was not sent",
                self.method
            ))),
            _ => Ok(()),
        }
    }

    fn new(method: Method, target: impl Into<String>) -> Self {
        Self {
            repeatable: method != Method::POST,
            method,
            target: target.into(),
            body: None,
            header: None,
            at_least: Microversion::default(),
        }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target)
    }

    pub fn post(target: impl Into<String>) -> Self {
        Self::new(Method::POST, target)
    }

    pub fn put(target: impl Into<String>) -> Self {
        Self::new(Method::PUT, target)
    }

    pub fn patch(target: impl Into<String>) -> Self {
        Self::new(Method::PATCH, target)
    }

    pub fn delete(target: impl Into<String>) -> Self {
        Self::new(Method::DELETE, target)
    }

    #[must_use]
    pub fn json(self, body: Json) -> Self {
        Self { body: Some(body), ..self }
    }

    #[must_use]
    pub fn header(self, name: &'static str, value: impl Into<String>) -> Self {
        Self { header: Some((name, value.into())), ..self }
    }

    #[must_use]
    pub fn at_least(self, at_least: Microversion) -> Self {
        Self { at_least, ..self }
    }

    /// Whether, if it is still running when it is sent again, it could bring back what a later step takes away.
    pub(super) fn could_undo_a_later_one(&self) -> bool {
        self.repeatable && ![Method::GET, Method::DELETE].contains(&self.method)
    }

    /// Overrules what the method implies.
    #[must_use]
    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }
}
