//! A workspace's network: what its pod is told, its NetworkPolicy, and the condition `NetworkEnforced`.

use agora_api::agents::Secret;
use agora_api::link::{DeclaredNetwork, DeclaredProxy, Enforcer, ProxyLogin};
use agora_common::convert::POD_WITHOUT_RULES;
use agora_crds::condition::{NETWORK_ENFORCED, POD_OUTDATED};
use agora_crds::{Proxy, WorkspaceStatus};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::Wait;
use super::admission::{PROXY_SECRET, unusable_secret};
use super::conditions::condition;
use super::observed::{Observed, is_deleted};
use crate::objects::{self, Layer};
use crate::settings::Settings;

const BY_NAMESPACE: &str = "Namespace";
const BY_POLICY: &str = "NetworkPolicy";

/// A write that makes the stored policy the one that is wanted.
pub enum PolicyChange {
    Apply(NetworkPolicy),
    Delete(NetworkPolicy),
}

pub fn declared(observed: &Observed) -> DeclaredNetwork {
    let settings = &observed.settings;
    let spec = &observed.workspace.spec;
    let written =
        |entries: &[agora_network::Entry]| entries.iter().map(ToString::to_string).collect();
    let proxy = match &spec.network.proxy {
        Some(own) => Some(own_proxy(observed, own)),
        None => default_proxy(settings),
    };
    DeclaredNetwork {
        public: spec.network.public,
        allow: spec.network.allow.clone(),
        deny: spec.network.deny.clone(),
        direct: spec.network.direct,
        proxy,
        sandbox: settings.sandboxes(spec),
        opens_private: false,
        chart_allow: written(&settings.network_allow),
        chart_deny: written(&settings.network_deny),
        cluster_ranges: settings
            .sandbox_blocked_cidrs
            .iter()
            .map(|range| range.trunc().to_string())
            .collect(),
        api_server: observed.api_server.clone(),
        authorities: settings.outbound.authorities(),
        is_policy_recorded: stored_condition(observed).is_some_and(|it| it.reason == BY_POLICY),
    }
}

/// The condition `NetworkEnforced` as the API server has it, if there is a pod for it to speak of.
fn stored_condition(observed: &Observed) -> Option<&Condition> {
    observed.pod.as_ref()?;
    let status = observed.workspace.status.as_ref()?;
    status.condition(NETWORK_ENFORCED)
}

fn default_proxy(settings: &Settings) -> Option<DeclaredProxy> {
    Some(DeclaredProxy {
        url: settings.outbound.proxy_url.clone()?,
        is_default: true,
        login: settings.outbound.login().map(login),
        ..DeclaredProxy::default()
    })
}

/// A workspace's own proxy never gets the chart's login.
fn own_proxy(observed: &Observed, proxy: &Proxy) -> DeclaredProxy {
    let name = proxy.secret_name.as_deref();
    let found = name.map(|name| own_login(observed, name)).transpose();
    DeclaredProxy {
        url: proxy.url.clone(),
        secret_name: name.map(Into::into),
        login: found.clone().unwrap_or_default(),
        problem: found.err(),
        ..DeclaredProxy::default()
    }
}

fn own_login(observed: &Observed, name: &str) -> Result<ProxyLogin, String> {
    let secret = observed
        .secrets
        .get(name)
        .ok_or_else(|| unusable_secret(PROXY_SECRET, name))?;
    let entry = |key| {
        objects::secret_entry(secret, key)
            .ok_or_else(|| format!("the Secret {name} has no key named {key}"))
    };
    Ok(login((entry("username")?, entry("password")?)))
}

fn login((username, password): (&str, &str)) -> ProxyLogin {
    ProxyLogin {
        username: username.into(),
        password: Secret(password.into()),
    }
}

/// What to write before the pod starts, or to keep the policy current afterwards. `status` is the one being planned.
pub fn policy_change(observed: &Observed, status: &WorkspaceStatus) -> Option<PolicyChange> {
    let workspace = &*observed.workspace;
    let settings = &*observed.settings;
    let stored = observed.policy.as_deref();
    let is_direct = settings.lets_go_direct(&workspace.spec);
    if !(settings.network_policy || settings.sandboxes(&workspace.spec) || is_direct) {
        return stored.cloned().map(PolicyChange::Delete);
    }
    let has_no_namespace = status
        .condition(NETWORK_ENFORCED)
        .is_some_and(|found| ![BY_NAMESPACE, POD_OUTDATED].contains(&found.reason.as_str()));
    let layer = match is_direct || has_no_namespace || !settings.browser_sandbox {
        true => Layer::Only,
        false => Layer::Second,
    };
    let profile = super::profile::reachable(observed);
    let wanted = objects::network_policy(workspace, settings, &declared(observed), layer, profile);
    let is_current = stored.is_some_and(|stored| {
        stored.spec == wanted.spec && objects::is_owned_by(stored, workspace)
    });
    (!is_current).then_some(PolicyChange::Apply(wanted))
}

/// Whether a policy is kept for it. The garbage collector must be left to remove that of a workspace being deleted.
pub fn keeps_policy(observed: &Observed) -> bool {
    (observed.has_started || observed.pod.is_some()) && !is_deleted(&*observed.workspace)
}

/// A pod cannot take its own network back from its programs, so it must go as soon as they may no longer have that.
pub fn must_give_up_direct(observed: &Observed) -> bool {
    observed.pod.as_deref().is_some_and(objects::is_direct)
        && !observed.settings.lets_go_direct(&observed.workspace.spec)
}

/// The pod itself runs nothing then. This tells callers so at once.
pub fn open_sandbox(observed: &Observed) -> Option<Wait> {
    let enforcement = observed.report()?.enforcement.as_ref()?;
    let is_open = enforcement.by == Enforcer::Nothing
        && observed.settings.sandboxes(&observed.workspace.spec);
    is_open.then(|| {
        let message = format!(
            "a sandbox runs nothing unless its network rules are enforced, and {}",
            enforcement.message
        );
        Wait::blocking("NetworkNotEnforced", message)
    })
}

/// It is there only while a pod is, since the next pod may be on another kind of node.
pub fn enforced(observed: &Observed) -> Option<Condition> {
    observed.pod.as_ref()?;
    let Some(report) = observed.report() else {
        return stored_condition(observed).cloned();
    };
    let Some(enforcement) = &report.enforcement else {
        return Some(condition(
            NETWORK_ENFORCED,
            false,
            POD_OUTDATED,
            POD_WITHOUT_RULES,
        ));
    };
    let (status, reason) = match enforcement.by {
        Enforcer::Namespace => ("True", BY_NAMESPACE),
        Enforcer::NetworkPolicy => ("True", BY_POLICY),
        Enforcer::Nothing => ("False", "NotEnforced"),
        Enforcer::Unknown => ("Unknown", "Testing"),
    };
    Some(Condition {
        status: status.into(),
        ..condition(NETWORK_ENFORCED, true, reason, &enforcement.message)
    })
}
