//! The OpenStack client: credentials, tokens, the catalog, and requests that survive a flaky control plane.

mod catalog;
mod client;
mod error;
mod login;
mod paging;
mod profile;
mod request;
pub(crate) mod retry;
mod throttle;
mod tls;

pub use client::{Client, Service, Tuning};
pub use error::{Effect, Error, Result};
pub use profile::Profile;
pub use request::{Request, escape};
