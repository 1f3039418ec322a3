//! Standalone mode's flags for the network.

use std::path::PathBuf;

use agora_api::agents::Secret;
use agora_api::link::{Authorities, DeclaredNetwork, DeclaredProxy, ProxyLogin};
use anyhow::{Context, anyhow, ensure};
use clap::ArgAction;

#[derive(clap::Args)]
pub struct NetworkOptions {
    /// Whether the internet may be reached. With false, only what --allow lists may.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    public: bool,
    /// Whether loopback and private addresses may be reached like the internet. With false, each needs --allow.
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    private: bool,
    /// A host that may be reached, such as shop, *.corp.example, 10.2.0.0/16 or db.team:5432. May be repeated.
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    allow: Vec<String>,
    /// A host that may not be reached, whatever else says that it may. May be repeated.
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    deny: Vec<String>,
    /// A company's proxy, such as http://proxy.corp:3128, which is then the way to the internet.
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// The name with which to sign in to --proxy.
    #[arg(long, env = "AGORA_PROXY_USERNAME", value_name = "NAME")]
    proxy_username: Option<String>,
    /// Its password. Give it as the variable, since other users can read a command line.
    #[arg(
        long,
        env = "AGORA_PROXY_PASSWORD",
        hide_env_values = true,
        value_name = "PASSWORD"
    )]
    proxy_password: Option<String>,
    /// Private certificate authorities to trust beside the public ones, as PEM.
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl NetworkOptions {
    pub fn declared(self) -> anyhow::Result<DeclaredNetwork> {
        ensure!(
            self.proxy_username.is_some() == self.proxy_password.is_some(),
            "a proxy's login needs both AGORA_PROXY_USERNAME and AGORA_PROXY_PASSWORD"
        );
        let login = self.proxy_username.zip(self.proxy_password);
        let login = login.map(|(username, password)| ProxyLogin {
            username,
            password: Secret(password),
        });
        let declared = DeclaredNetwork {
            public: self.public,
            opens_private: self.private,
            allow: trimmed(self.allow),
            deny: trimmed(self.deny),
            proxy: self.proxy.map(|url| DeclaredProxy {
                url,
                login,
                ..DeclaredProxy::default()
            }),
            authorities: self
                .ca_file
                .map(read_authorities)
                .transpose()?
                .unwrap_or_default(),
            ..DeclaredNetwork::default()
        };
        declared.rules().check(false)?;
        Ok(declared)
    }
}

/// People put a space after a comma, and a comma after the last entry.
fn trimmed(entries: Vec<String>) -> Vec<String> {
    entries
        .iter()
        .map(|entry| entry.trim().to_owned())
        .filter(|entry| !entry.is_empty())
        .collect()
}

fn read_authorities(path: PathBuf) -> anyhow::Result<Authorities> {
    let pem = std::fs::read_to_string(&path)
        .with_context(|| format!("could not read {} as PEM", path.display()))?;
    Authorities::from_pem(&pem).map_err(|complaint| anyhow!("{} {complaint}", path.display()))
}
