//! A mistake in a config. It gets its place from the innermost expression or block that it passes through.

use crate::diagnostic::{Diagnostic, Span};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Error {
    pub diagnostic: Box<Diagnostic>,
    /// `try` and `can` do not catch it: it is wrong whatever the values are, or belongs to another block.
    pub fatal: bool,
    /// It is no mistake: the block is left out until a data source has been read.
    pub awaits_cloud: bool,
}

impl Error {
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.diagnostic.span = self.diagnostic.span.or(span.into());
        self
    }

    pub fn fatal(self) -> Self {
        Self { fatal: true, ..self }
    }

    /// Says what was being worked out.
    pub fn within(mut self, what: impl std::fmt::Display) -> Self {
        self.diagnostic.message = format!("{what}: {}", self.diagnostic.message);
        self
    }

    /// A message may quote the values that it is about.
    pub fn hidden_if(self, secret: bool) -> Self {
        if secret && !self.fatal { "an expression that uses a secret failed".into() } else { self }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic: Box::new(diagnostic), fatal: false, awaits_cloud: false }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Diagnostic::new(None, message).into()
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// Returns an error, with or without a place.
macro_rules! bail {
    ($span:expr => $($message:tt)+) => {
        return Err($crate::diagnostic::Diagnostic::new($span, format!($($message)+)).into())
    };
    ($($message:tt)+) => {
        return Err(format!($($message)+).into())
    };
}

macro_rules! ensure {
    ($condition:expr, $($rest:tt)+) => {
        if !$condition {
            $crate::load::hcl::error::bail!($($rest)+);
        }
    };
}

pub(super) use {bail, ensure};
