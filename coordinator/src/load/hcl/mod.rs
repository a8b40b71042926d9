//! The HCL front end.

#[allow(dead_code, unused_imports, reason = "the evaluator calls it")]
pub mod functions;
