//! From what is declared to what the proxy applies. Pure.
//!
//! A later controller may send what this pod cannot read. The pod then errs towards reaching less, and says so.

use std::net::{IpAddr, Ipv4Addr};

use agora_api::link::{DeclaredNetwork, DeclaredProxy, METRICS_PORT, TLS_PORT};
use agora_api::network::{entries, parse_proxy_url};
use agora_network::{Cluster, Entry, IpNet, Lists, Machine, Policy, Private};
use agora_proxy::{Login, Settings, Upstream};

use super::Isolation;

/// The settings, and what is wrong with the declaration.
pub fn read(declared: &DeclaredNetwork, isolation: &Isolation) -> (Settings, Option<String>) {
    let private = match isolation {
        _ if declared.sandbox => Private::Never,
        Isolation::Standalone(_) if declared.opens_private => Private::LikePublic,
        _ => Private::IfListed,
    };
    let mut policy = Policy {
        public: declared.public,
        private,
        own: lists(&declared.allow, &declared.deny),
        machine: machine(declared, isolation),
    };
    let is_in_pod = !matches!(isolation, Isolation::Standalone(_));
    let upstream = declared
        .proxy
        .as_ref()
        .map(|proxy| upstream(proxy, is_in_pod))
        .transpose();

    let grave = unreadable([
        &declared.deny,
        &declared.chart_deny,
        &declared.cluster_ranges,
    ])
    .or(upstream.clone().err());
    let problem = match grave {
        Some(problem) => {
            close(&mut policy);
            Some(format!("the workspace reaches nothing, since {problem}"))
        }
        None => unreadable([&declared.allow, &declared.chart_allow]),
    };
    (
        Settings {
            policy,
            upstream: upstream.unwrap_or_default(),
        },
        problem,
    )
}

fn lists(allow: &[String], deny: &[String]) -> Lists {
    Lists {
        allow: entries(allow).collect(),
        deny: entries(deny).collect(),
    }
}

fn unreadable<const N: usize>(lists: [&Vec<String>; N]) -> Option<String> {
    let error = lists
        .into_iter()
        .flatten()
        .find_map(|entry| entry.parse::<Entry>().err())?;
    Some(format!("the network entry {error}"))
}

fn close(policy: &mut Policy) {
    policy.public = false;
    policy.own.allow.clear();
    if let Machine::Pod(cluster) = &mut policy.machine {
        cluster.chart.allow.clear();
    }
}

fn machine(declared: &DeclaredNetwork, isolation: &Isolation) -> Machine {
    let place = match isolation {
        Isolation::Standalone(api) => return Machine::Standalone(*api),
        Isolation::Confined(_, place)
        | Isolation::Direct(place)
        | Isolation::Unconfined(_, place) => place,
    };
    let mut ranges: Vec<IpNet> = entries(&declared.cluster_ranges)
        .filter_map(|entry| entry.range())
        .collect();
    ranges.extend(place.own_addresses.iter().copied().map(IpNet::from));
    let mut pod = place.own_addresses.clone();
    // Without a namespace, the programs' loopback is the one on which the pod-agent listens too.
    if isolation.namespace().is_none() {
        pod.push(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    let mut api_server = declared.api_server.clone();
    api_server.extend(place.api_server);
    Machine::Pod(Cluster {
        chart: lists(&declared.chart_allow, &declared.chart_deny),
        ranges,
        api_server,
        pod,
        link_port: TLS_PORT,
        metrics_port: METRICS_PORT,
    })
}

fn upstream(proxy: &DeclaredProxy, is_in_pod: bool) -> Result<Upstream, String> {
    let target =
        parse_proxy_url(&proxy.url).map_err(|advice| format!("its proxy's url {advice}"))?;
    let login = match (&proxy.login, &proxy.problem) {
        (_, Some(problem)) => Login::Missing(problem.clone()),
        (Some(login), None) => Login::Basic {
            username: login.username.clone(),
            password: login.password.0.clone(),
        },
        (None, None) => Login::None,
    };
    Ok(Upstream {
        target,
        login,
        is_judged: is_in_pod && !proxy.is_default,
    })
}

#[cfg(test)]
mod tests {
    use agora_network::Target;

    use super::super::Place;
    use super::*;

    fn reaches_the_internet(declared: DeclaredNetwork) -> (bool, Option<String>) {
        let place = Place {
            own_addresses: Vec::new(),
            api_server: None,
        };
        let (settings, problem) = read(&declared, &Isolation::Direct(place));
        let target = Target::parse("news.example:443", None).unwrap();
        (
            settings
                .policy
                .judge(&target, [203, 0, 113, 7].into())
                .is_ok(),
            problem,
        )
    }

    #[test]
    fn a_denial_or_a_proxy_that_cannot_be_read_closes_the_network() {
        let allow = vec!["news.example".to_owned()];
        let proxy = Some(DeclaredProxy {
            url: "socks5://proxy".into(),
            ..DeclaredProxy::default()
        });
        for declared in [
            DeclaredNetwork {
                allow: allow.clone(),
                deny: vec!["ads-*.example".into()],
                ..DeclaredNetwork::default()
            },
            DeclaredNetwork {
                allow,
                proxy,
                ..DeclaredNetwork::default()
            },
        ] {
            let (reaches, problem) = reaches_the_internet(declared);
            assert!(!reaches && problem.unwrap().contains("reaches nothing"));
        }
    }

    #[test]
    fn an_allowance_that_cannot_be_read_is_reported_and_left_out() {
        let declared = DeclaredNetwork {
            allow: vec!["shop-*".into()],
            ..DeclaredNetwork::default()
        };
        let (reaches, problem) = reaches_the_internet(declared);
        assert!(reaches && problem.unwrap().contains("\"shop-*\""));
    }
}
