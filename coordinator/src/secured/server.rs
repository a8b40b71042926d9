//! A NATS server of the fleet: its address, and its configuration.

use std::{net::IpAddr, str::FromStr};

use stackfleet_agents::fleet::is_loopback;
use stackfleet_schemas::{Json, json};

#[derive(Clone)]
pub struct Server {
    /// A name or an IP address, without brackets.
    pub host: String,
    port: u16,
    cluster_port: u16,
}

impl FromStr for Server {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, ports) = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some(parts) => parts,
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let is_host = host.parse::<IpAddr>().map_or(host.split('.').all(is_label), |it| !it.is_unspecified());
        if !is_host {
            return Err(format!("`{host}` is not a host's name or address; an IPv6 address goes in brackets"));
        }
        let number = |port: &str| port.parse().ok().filter(|it| *it > 0).ok_or(format!("`{port}` is not a port"));
        let (port, cluster_port) = match ports.split(':').collect::<Vec<_>>()[..] {
            [""] => (4222, 6222),
            ["", port] => (number(port)?, 6222),
            ["", port, cluster_port] => (number(port)?, number(cluster_port)?),
            _ => return Err("expected HOST, HOST:PORT or HOST:PORT:CLUSTER_PORT".to_owned()),
        };
        Ok(Self { host: host.to_owned(), port, cluster_port })
    }
}

impl Server {
    fn at(&self, port: u16) -> String {
        if self.host.contains(':') { format!("[{}]:{port}", self.host) } else { format!("{}:{port}", self.host) }
    }

    pub fn url(&self) -> String {
        format!("tls://{}", self.at(self.port))
    }

    /// What it listens on, as the others reach it.
    pub fn sockets(&self) -> [String; 2] {
        [self.port, self.cluster_port].map(|port| self.at(port))
    }

    /// nats-server reads JSON. The paths are relative to the folder that it is started in.
    pub fn configuration(&self, name: &str, all: &[Self], accounts: &Json) -> Json {
        let host = if is_loopback(&self.host) { &self.host } else { "0.0.0.0" };
        let mut configuration = json!({
            "server_name": name,
            "host": host,
            "port": self.port,
            "tls": {"cert_file": "server.crt", "key_file": "server.key"},
            "jetstream": "enabled",
            "accounts": accounts,
        });
        if all.len() > 1 {
            configuration["cluster"] = json!({
                "name": "stackfleet",
                "host": host,
                "port": self.cluster_port,
                // Each side checks the other's certificate, and only servers have one.
                "tls": {"cert_file": "server.crt", "key_file": "server.key", "ca_file": "ca.crt"},
                "routes": all.iter().map(|each| format!("nats://{}", each.at(each.cluster_port))).collect::<Json>(),
                "no_advertise": true,
            });
        }
        configuration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_up_to_two_ports() {
        let sockets = |text: &str| text.parse::<Server>().map(|server| server.sockets().join(" "));
        assert_eq!(sockets("nats.example.org").unwrap(), "nats.example.org:4222 nats.example.org:6222");
        assert_eq!(sockets("[::1]:1:2").unwrap(), "[::1]:1 [::1]:2");
        for bad in ["", "::1", "a b", "a:0", "a:x", "a:1:2:3", "tls://a", "0.0.0.0", "[::1]x", "a\"b"] {
            assert!(sockets(bad).is_err(), "{bad}");
        }
    }
}
