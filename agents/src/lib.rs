//! The agents: they read and write OpenStack on the coordinator's behalf, in its process or over NATS.

mod baremetal;
mod compute;
mod create;
mod driver;
mod files;
pub mod fleet;
mod identity;
mod network;
pub mod openstack;
mod storage;
pub mod telemetry;
mod worker;

pub use files::{Files, Reader};
pub use worker::{Delivery, Worker};

/// Must run before any HTTP or NATS client is built.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but it is the provider that async-nats brings")]
pub fn install_tls_provider() {
    // It fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
