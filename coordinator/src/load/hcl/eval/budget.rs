//! What a config has used of its limits. Once one is passed, evaluation ends.

use std::cell::Cell;

use crate::{
    load::hcl::{
        error::{Error, Result},
        value::Value,
    },
    model::limits::Tally,
};

const MOST_STEPS: usize = 20_000_000;
const MOST_INSTANCES: u64 = 500_000;
const MOST_MODULES: u64 = 150_000;
/// What one turn of a loop costs before its body is evaluated.
pub const STEPS_PER_TURN: usize = 4;

#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    /// Instances of all blocks, and those of them that are modules.
    instances: Cell<Census>,
    /// The values that stay until the end: the arguments of resources, and named text.
    kept: Cell<Tally>,
    is_spent: Cell<bool>,
}

#[derive(Clone, Copy, Default)]
pub struct Census {
    blocks: u64,
    modules: u64,
}

impl Census {
    pub fn add(&mut self, instances: u64, are_modules: bool) -> Result<(), String> {
        self.blocks = self.blocks.saturating_add(instances);
        self.modules = self.modules.saturating_add(if are_modules { instances } else { 0 });
        if self.modules > MOST_MODULES {
            Err(format!("the config has more than {MOST_MODULES} instances of modules"))
        } else if self.blocks > MOST_INSTANCES {
            Err(format!("the config has more than {MOST_INSTANCES} instances of blocks"))
        } else {
            Ok(())
        }
    }
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.is_spent.get()
    }

    /// Ends the evaluation, for this reason.
    pub fn end(&self, why: impl Into<Error>) -> Error {
        self.is_spent.set(true);
        why.into().fatal()
    }

    pub fn take_steps(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        match self.steps.get() > MOST_STEPS {
            true => Err(self.end(format!("the config takes more than {MOST_STEPS} steps to evaluate"))),
            false => Ok(()),
        }
    }

    /// Counts instances of a block before they are made.
    pub fn make_room_for(&self, instances: u64, are_modules: bool) -> Result<()> {
        let mut census = self.instances.get();
        census.add(instances, are_modules).map_err(|why| self.end(why))?;
        self.instances.set(census);
        Ok(())
    }

    pub fn keep(&self, value: Value) -> Result<Value> {
        let mut kept = self.kept.get();
        let value = value.counted(&mut kept).map_err(|why| self.end(why));
        self.kept.set(kept);
        value
    }
}
