//! The OpenStack client: credentials, tokens, the catalog, and requests that survive a flaky control plane.

mod advice;
mod catalog;
mod client;
mod error;
mod health;
mod login;
mod paging;
mod profile;
mod request;
pub(crate) mod retry;
mod service;
mod standalone;
mod throttle;
mod tls;
mod versions;

pub use client::{Client, Tuning};
pub use error::{Effect, Error, Result};
pub use profile::Profile;
pub use request::{Request, escape};
pub use service::Service;
