//! The way to a target, given its addresses. Pure.

use std::net::IpAddr;

use crate::{Failure, Settings, Upstream};
use agora_network::{Refusal, Target, Zone};

#[derive(Debug, Clone, PartialEq)]
pub enum Route {
    /// To the first of these addresses that answers. Each has been judged.
    Direct(Vec<(IpAddr, Zone)>),
    /// By name, to a company's proxy.
    Through(Upstream),
}

/// A company's proxy leads to the internet alone, so hosts in the cluster or on a private network are reached directly.
pub fn choose(
    settings: &Settings,
    target: &Target,
    addresses: &[IpAddr],
) -> Result<Route, Failure> {
    let Settings { policy, upstream } = settings;
    policy.judge_name(target)?;
    let mut allowed = Vec::new();
    let mut refusal: Option<Refusal> = None;
    for address in addresses {
        match policy.judge(target, *address) {
            Ok(zone) => allowed.push((address.to_canonical(), zone)),
            Err(refused) => drop(refusal.get_or_insert(refused)),
        }
    }
    if upstream.is_some() {
        allowed.retain(|(_, zone)| *zone != Zone::Public);
    }
    if !allowed.is_empty() {
        return Ok(Route::Direct(allowed));
    }
    // The company's proxy picks an address itself, so it gets a name only if none of them is refused.
    if let Some(refusal) = refusal {
        return Err(refusal.into());
    }
    let Some(upstream) = upstream else {
        return Err(Failure::NotResolved(target.clone()));
    };
    if addresses.is_empty() {
        policy.judge_unresolved(target)?;
    }
    Ok(Route::Through(upstream.clone()))
}
