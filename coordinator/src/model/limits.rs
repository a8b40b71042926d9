//! How large a config may be, in either language. The manual's table of limits repeats these.

pub const LARGEST_FILE: u64 = 64 << 20;
/// Keys and values: in one file, in one result, and in a whole config once it is written out.
pub const MOST_VALUES: usize = 3_000_000;
/// Lists and mappings inside one another, in the result of an expression.
pub const DEEPEST_VALUE: usize = 48;
/// What a mapping that an expression makes counts as: even the smallest takes room for a dozen entries.
pub const MAPPING: usize = 8;

/// What text counts as: one value, and another for each 64 bytes.
pub fn text(bytes: usize) -> usize {
    1 + bytes / 64
}

/// A running count of values.
#[derive(Clone, Copy, Default)]
pub struct Tally(usize);

impl Tally {
    /// Counts values before they are made.
    pub fn add(&mut self, values: usize) -> Result<(), String> {
        self.0 = self.0.saturating_add(values);
        if self.is_over() { Err(too_many_values()) } else { Ok(()) }
    }

    pub fn count(self) -> usize {
        self.0
    }

    pub fn is_over(self) -> bool {
        self.0 > MOST_VALUES
    }
}

pub fn too_many_values() -> String {
    format!("this takes the config beyond {MOST_VALUES} values")
}

pub fn check_depth(depth: usize) -> Result<(), String> {
    if depth > DEEPEST_VALUE {
        Err(format!("this value is nested more than {DEEPEST_VALUE} levels deep"))
    } else {
        Ok(())
    }
}
