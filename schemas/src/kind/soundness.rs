//! What a kind declares so that a config's mistakes are found before the cloud is asked.

use crate::Fields;

/// A value that the service gives to one object only. Networks clash where they overlap.
#[derive(Clone, Copy)]
pub struct Claim {
    /// What is claimed, in words. Claims of any kinds that share these words compete.
    pub what: &'static str,
    /// `a`; or `a/b`, which leads into each record of a list, or into the entry that a reference points to.
    pub path: &'static str,
    /// The reference that two entries must share to compete. Without one, all in a region do.
    pub within: Option<&'static str>,
    pub remedy: &'static str,
}

/// Looks at the declared values that are known offline.
pub type Inspection = fn(&Fields) -> Vec<Flaw>;

#[derive(Debug)]
pub struct Flaw {
    pub field: &'static str,
    pub message: String,
    pub remedy: String,
    /// The service refuses it, whatever is in the cloud. Otherwise it is only likely to be a slip.
    pub is_certain: bool,
}

impl Flaw {
    pub fn certain(field: &'static str, message: String, remedy: impl Into<String>) -> Self {
        Self { field, message, remedy: remedy.into(), is_certain: true }
    }

    pub fn likely(field: &'static str, message: String, remedy: impl Into<String>) -> Self {
        Self { is_certain: false, ..Self::certain(field, message, remedy) }
    }
}
