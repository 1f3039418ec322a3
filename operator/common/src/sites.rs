//! The hosts that a profile holds data for. The controller keeps them on the claim, so listing them wakes no keeper.

use agora_api::link::Sites;
use agora_crds::annotation;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

const LONGEST_HOST: usize = 253;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteList {
    pub names: Vec<String>,
    pub count: u32,
}

impl SiteList {
    /// A keeper passes on what pages have stored, so it is not trusted. A name that is no host's is counted, but not shown.
    pub fn checked(mut names: Vec<String>, count: u32) -> Self {
        names.retain(|name| is_host(name));
        names.sort();
        names.dedup();
        names.truncate(Sites::MOST_NAMED);
        Self {
            count: count.max(names.len() as u32),
            names,
        }
    }

    /// The list is empty if the annotation is absent or cannot be read.
    pub fn on(claim: &PersistentVolumeClaim) -> Self {
        let stored = claim.annotations().get(annotation::SITES);
        match stored.and_then(|text| serde_json::from_str(text).ok()) {
            Some(Self { names, count }) => Self::checked(names, count),
            None => Self::default(),
        }
    }

    /// The merge patch that stores this list on a claim.
    pub fn patch(&self) -> serde_json::Value {
        let text = serde_json::json!(self).to_string();
        serde_json::json!({"metadata": {"annotations": {annotation::SITES: text}}})
    }
}

/// Chromium writes hosts in lower-case ASCII, and an IPv6 address in brackets.
fn is_host(name: &str) -> bool {
    let is_allowed =
        |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-' | '_' | ':' | '[' | ']');
    (1..=LONGEST_HOST).contains(&name.len()) && name.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_keeper_says_is_sorted_bounded_and_holds_only_hosts() {
        let long = "a".repeat(254);
        let said = [
            "shop.example",
            "",
            "[::1]",
            "\u{1b}[2J",
            &long,
            "shop.example",
        ];
        let list = SiteList::checked(said.map(String::from).into(), 0);
        assert_eq!(list.names, ["[::1]", "shop.example"]);
        assert_eq!(list.count, 2);

        let many = (0..5000).map(|n| format!("{n}.example")).collect();
        let list = SiteList::checked(many, 5000);
        assert_eq!((list.names.len(), list.count), (200, 5000));
    }

    #[test]
    fn a_claim_gives_back_the_list_that_was_stored_and_none_for_a_spoilt_one() {
        let list = SiteList::checked(vec!["shop.example".into()], 1);
        let mut claim = serde_json::from_value(list.patch()).unwrap();
        assert_eq!(SiteList::on(&claim), list);
        claim
            .annotations_mut()
            .insert(annotation::SITES.into(), "{".into());
        assert_eq!(SiteList::on(&claim), SiteList::default());
    }
}
