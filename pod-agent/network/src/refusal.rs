//! Why a target may not be reached, in words for an agent or a person.

use std::fmt;
use std::net::IpAddr;

use crate::{Entry, Target};

/// Its words never give the address of a name, since that would tell an agent what lies where in the cluster.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub target: Target,
    pub reason: Reason,
    /// Whether the rules are flags, and not fields of a Workspace.
    pub(crate) is_standalone: bool,
    /// Where the target was found, unless it was refused for its name alone.
    pub(crate) address: Option<IpAddr>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reason {
    /// It is at a private address, and no entry allows it.
    Private,
    /// The internet is closed, and no entry allows it.
    NotListed,
    Denied(Entry),
    DeniedByChart(Entry),
    /// It is at a private address, which a sandbox never reaches.
    Sandboxed,
    Metadata,
    ApiServer,
    /// It is the port of a pod-agent's link or metrics.
    PodAgent,
}

impl Refusal {
    /// What to add to the workspace's `allow`, if that would end the refusal.
    pub fn remedy(&self) -> Option<Entry> {
        matches!(self.reason, Reason::Private | Reason::NotListed)
            .then(|| Entry::for_target(&self.target))
    }

    /// The setting that holds the list called `list`.
    fn setting(&self, list: &str) -> String {
        match self.is_standalone {
            true => format!("--{list}"),
            false => format!("spec.network.{list}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = Entry::for_target(&self.target);
        let allow = self.setting("allow");
        let how = match self.is_standalone {
            true => format!(
                "An admin can allow it with --allow {entry}, or by posting {{\"host\": \"{entry}\"}} to /v1/workspaces/default/network/allow."
            ),
            false => format!(
                "An admin can allow it in the dashboard's Network panel, or by adding \"{entry}\" to the Workspace's {allow}."
            ),
        };
        let by_installation = match self.is_standalone {
            true => "Only its own address in --allow can open it.",
            false => {
                "Only its own address in the chart's workspaces.network.allow can open it, and never to a sandbox."
            }
        };
        write!(f, "This workspace may not reach {}: ", self.target)?;
        match &self.reason {
            Reason::Private => write!(f, "it is a private host, and {allow} does not list it. {how}"),
            Reason::NotListed => {
                let public = self.setting("public");
                write!(f, "{public} is false, and {allow} does not list it. {how}")
            }
            Reason::Denied(entry) => {
                let deny = self.setting("deny");
                write!(f, "{deny} lists \"{entry}\". An admin can allow it by removing that entry.")
            }
            Reason::DeniedByChart(entry) => write!(
                f,
                "the chart's workspaces.network.deny lists \"{entry}\". Whoever installs Agora can allow it by removing that entry."
            ),
            Reason::Sandboxed => f.write_str(
                "it is a private host, and the workspace is a sandbox. Only a workspace without sandbox: true can be allowed it.",
            ),
            Reason::Metadata => {
                write!(f, "it is a link-local address or a cloud's metadata service. {by_installation}")
            }
            Reason::ApiServer => write!(f, "it is the cluster's API server. {by_installation}"),
            Reason::PodAgent => write!(f, "that port belongs to a workspace's pod-agent. {by_installation}"),
        }
    }
}
