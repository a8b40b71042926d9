//! The parts of `watch`: what asks for a check, what a check finds, and which of that may be mended.

mod backoff;
mod findings;
mod log;
mod mending;
mod trigger;

pub use self::{
    backoff::Backoff,
    findings::{Findings, findings},
    log::DriftLog,
    mending::{hold_back, holds},
    trigger::{Suspects, Triggers},
};
