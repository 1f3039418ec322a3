//! The rules: which target may be reached at which address.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

use crate::address::{self, Kind, METADATA_RANGES};
use crate::{Entry, Host, Reason, Refusal, Target};

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// Whether the internet is open without an entry.
    pub public: bool,
    pub private: Private,
    /// The workspace's own lists.
    pub own: Lists,
    pub machine: Machine,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lists {
    pub allow: Vec<Entry>,
    pub deny: Vec<Entry>,
}

/// When a private address may be reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Private {
    /// Whenever the internet may.
    LikePublic,
    IfListed,
    /// The workspace is a sandbox.
    Never,
}

/// Where the workspace runs.
#[derive(Debug, Clone, PartialEq)]
pub enum Machine {
    /// In a pod, whose loopback belongs to the workspace.
    Pod(Cluster),
    /// On someone's machine, whose loopback is as private as its other addresses. Only the workspace's own API, at
    /// this address, is always open.
    Standalone(SocketAddr),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cluster {
    /// The chart's lists, which hold for every workspace.
    pub chart: Lists,
    /// Ranges that count as private though they look public, the pod's own addresses among them.
    pub ranges: Vec<IpNet>,
    /// With their ports, since the node of a small cluster serves much else at the same address.
    pub api_server: Vec<SocketAddr>,
    /// The addresses at which this pod's pod-agent listens.
    pub pod: Vec<IpAddr>,
    /// The ports on which every pod-agent serves the link and its metrics.
    pub link_port: u16,
    pub metrics_port: u16,
}

/// Where an address that may be reached lies, which decides how to get there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Localhost,
    Private,
    Public,
}

impl Policy {
    /// Judges a target before its name is looked up. A lookup tells a name server the name, so one that no answer
    /// could make reachable is refused here. Without the internet, so is one that a stranger's name server could be
    /// asked for, even though it might lead into a listed range.
    pub fn judge_name(&self, target: &Target) -> Result<(), Refusal> {
        if matches!(target.host, Host::Address(_)) || target.host.is_localhost() {
            return Ok(());
        }
        self.check_not_denied(target, None)?;
        let could_match = |entry: &Entry| {
            entry.range().is_some() && entry.has_port(target.port) && target.host.is_private_name()
        };
        if self.public
            || self
                .allowed()
                .any(|entry| entry.matches(target, None) || could_match(entry))
        {
            Ok(())
        } else if self.private == Private::Never && target.host.is_private_name() {
            Err(self.refuse(target, Reason::Sandboxed))
        } else {
            Err(self.refuse(target, Reason::NotListed))
        }
    }

    /// Judges a target at one of its addresses.
    pub fn judge(&self, target: &Target, address: IpAddr) -> Result<Zone, Refusal> {
        let verdict = self.judge_address(target, address.to_canonical());
        verdict.map_err(|refusal| Refusal {
            address: Some(address),
            ..refusal
        })
    }

    /// The refusal that an earlier one would be under this policy, if it still is one.
    pub fn judge_again(&self, earlier: &Refusal) -> Option<Refusal> {
        let target = &earlier.target;
        match (earlier.address, &earlier.reason) {
            (Some(address), _) => self.judge(target, address).err(),
            (None, Reason::Private | Reason::Sandboxed) => self.judge_unresolved(target).err(),
            (None, _) => self.judge_name(target).err(),
        }
    }

    fn judge_address(&self, target: &Target, address: IpAddr) -> Result<Zone, Refusal> {
        self.judge_name(target)?;
        let kind = address::kind(address);
        if kind == Kind::Loopback && self.is_own(address, target.port) {
            return Ok(Zone::Localhost);
        }
        self.check_not_denied(target, Some(address))?;
        let zone = match kind {
            Kind::Loopback => Zone::Localhost,
            Kind::Public if !self.is_in_cluster(address) => Zone::Public,
            Kind::Public | Kind::Private | Kind::Metadata => Zone::Private,
        };
        if let Some(reason) = self.protection(target, address) {
            return match self.is_opened(target, address, &reason) {
                true => Ok(zone),
                false => Err(self.refuse(target, reason)),
            };
        }
        let is_listed = self
            .allowed()
            .any(|entry| self.admits(entry, target, address));
        self.decide(target, zone, is_listed).map(|()| zone)
    }

    /// Judges a name that has no address here, before it is left to a company's proxy to find.
    pub fn judge_unresolved(&self, target: &Target) -> Result<(), Refusal> {
        self.check_not_denied(target, None)?;
        let zone = if target.host.is_private_name() {
            Zone::Private
        } else {
            Zone::Public
        };
        let is_listed = self.allowed().any(|entry| entry.matches(target, None));
        self.decide(target, zone, is_listed)
    }

    /// The same policy with one more entry in the workspace's `allow`.
    pub fn allowing(&self, entry: Entry) -> Self {
        let mut policy = self.clone();
        policy.own.allow.push(entry);
        policy
    }

    /// Whether all of `localhost` may be reached, so that programs need not ask the proxy for it.
    pub fn opens_localhost(&self) -> bool {
        let loopback: [IpNet; 2] =
            ["127.0.0.0/8", "::1/128"].map(|range| range.parse().expect("it is well formed"));
        let denies_loopback = |entry: &Entry| match entry.range() {
            Some(range) => loopback
                .iter()
                .any(|own| own.contains(&range) || range.contains(own)),
            None => entry.to_string().contains("localhost"),
        };
        match self.machine {
            Machine::Pod(_) => true,
            Machine::Standalone(_) => {
                self.public
                    && self.private == Private::LikePublic
                    && !self.own.deny.iter().any(denies_loopback)
            }
        }
    }

    fn decide(&self, target: &Target, zone: Zone, is_listed: bool) -> Result<(), Refusal> {
        let reason = match (zone, self.private) {
            (Zone::Localhost | Zone::Private, Private::Never) => Reason::Sandboxed,
            _ if is_listed => return Ok(()),
            (Zone::Localhost | Zone::Private, Private::IfListed) => Reason::Private,
            _ if self.public => return Ok(()),
            _ => Reason::NotListed,
        };
        Err(self.refuse(target, reason))
    }

    fn cluster(&self) -> Option<&Cluster> {
        match &self.machine {
            Machine::Pod(cluster) => Some(cluster),
            Machine::Standalone(_) => None,
        }
    }

    fn allowed(&self) -> impl Iterator<Item = &Entry> {
        let of_chart = self
            .cluster()
            .into_iter()
            .flat_map(|cluster| &cluster.chart.allow);
        self.own.allow.iter().chain(of_chart)
    }

    fn check_not_denied(&self, target: &Target, address: Option<IpAddr>) -> Result<(), Refusal> {
        let find = |lists: &Lists| {
            lists
                .deny
                .iter()
                .find(|entry| entry.matches(target, address))
                .cloned()
        };
        if let Some(entry) = self.cluster().and_then(|cluster| find(&cluster.chart)) {
            return Err(self.refuse(target, Reason::DeniedByChart(entry)));
        }
        match find(&self.own) {
            Some(entry) => Err(self.refuse(target, Reason::Denied(entry))),
            None => Ok(()),
        }
    }

    /// Whether a place on loopback is the workspace's own, which no rule can close.
    fn is_own(&self, address: IpAddr, port: u16) -> bool {
        match &self.machine {
            Machine::Pod(cluster) => !cluster.serves(address, port),
            Machine::Standalone(api) => {
                api.port() == port && (api.ip() == address || api.ip().is_unspecified())
            }
        }
    }

    fn is_in_cluster(&self, address: IpAddr) -> bool {
        let ranges = self
            .cluster()
            .map(|cluster| cluster.ranges.as_slice())
            .unwrap_or_default();
        ranges
            .iter()
            .any(|range| range.contains(&address) || range.contains(&address::destination(address)))
    }

    /// A range may hold other workspaces' pods, so it opens the port of their metrics only if it names that port.
    fn admits(&self, entry: &Entry, target: &Target, address: IpAddr) -> bool {
        let could_be_metrics = self
            .cluster()
            .is_some_and(|cluster| cluster.metrics_port == target.port);
        let is_vague = entry.range().is_some() && !entry.is_one_host() && entry.port().is_none();
        entry.matches(target, Some(address)) && !(could_be_metrics && is_vague)
    }

    /// Why a workspace's own entry cannot open this place.
    fn protection(&self, target: &Target, address: IpAddr) -> Option<Reason> {
        let kind = address::kind(address);
        if kind == Kind::Metadata {
            return Some(Reason::Metadata);
        }
        let cluster = self.cluster()?;
        let is_private = kind != Kind::Public || self.is_in_cluster(address);
        if cluster
            .api_server
            .contains(&SocketAddr::new(address::destination(address), target.port))
        {
            Some(Reason::ApiServer)
        } else if cluster.serves(address, target.port)
            || is_private && target.port == cluster.link_port
        {
            Some(Reason::PodAgent)
        } else {
            None
        }
    }

    /// A protected place is opened only by an entry that can mean nothing else. A wide range or a wildcard would open
    /// it by accident, and whoever owns a listed name could point that at a metadata service.
    fn is_opened(&self, target: &Target, address: IpAddr, protection: &Reason) -> bool {
        let entries = match &self.machine {
            Machine::Pod(cluster) => &cluster.chart.allow,
            Machine::Standalone(_) => &self.own.allow,
        };
        let is_deliberate = |entry: &Entry| match (entry.range(), protection) {
            (Some(range), Reason::Metadata) => {
                METADATA_RANGES.iter().any(|outer| outer.contains(&range))
            }
            (None, Reason::Metadata) => false,
            _ => entry.is_one_host(),
        };
        let opens = |entry: &Entry| entry.matches(target, Some(address)) && is_deliberate(entry);
        self.private != Private::Never && entries.iter().any(opens)
    }

    fn refuse(&self, target: &Target, reason: Reason) -> Refusal {
        Refusal {
            target: target.clone(),
            reason,
            is_standalone: self.cluster().is_none(),
            address: None,
        }
    }
}

impl Cluster {
    /// Whether this pod's pod-agent serves its link or its metrics there.
    fn serves(&self, address: IpAddr, port: u16) -> bool {
        let is_own = |own: &IpAddr| {
            let is_loopback = |address| address::kind(address) == Kind::Loopback;
            *own == address::destination(address) || is_loopback(*own) && is_loopback(address)
        };
        [self.link_port, self.metrics_port].contains(&port) && self.pod.iter().any(is_own)
    }
}
