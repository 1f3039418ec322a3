//! Which modules a pod runs, and what it is told of them, its repository and its unattended loop.

use std::sync::Arc;

use agora_api::{agents as api, link::PodStatus};
use agora_crds::{AgentModule, ApiForm, Autonomy, AutonomyStatus, Repository, Span};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use super::{
    admission::{HOST_SECRET, REPOSITORY_SECRET, unusable_secret},
    conditions::shortened,
    diagnosis,
    lifecycle::Lifecycle,
};
use crate::{
    objects::{self, PodModule},
    plan::observed::Observed,
};

fn is_listed(observed: &Observed, module: &AgentModule) -> bool {
    let listed = observed.workspace.spec.modules.as_ref();
    let offered = module.name_any() != api::SCRIPTED || observed.switches.development;
    offered && listed.is_none_or(|names| names.iter().any(|name| name.0 == module.name_any()))
}

fn enabled(observed: &Observed) -> impl Iterator<Item = &Arc<AgentModule>> {
    observed
        .modules
        .iter()
        .filter(|module| module.spec.enabled && is_listed(observed, module))
}

pub fn pod_modules(observed: &Observed) -> Vec<PodModule<'_>> {
    enabled(observed)
        .map(|module| (module, usable_secret(observed, module)))
        .collect()
}

fn usable_secret<'a>(observed: &'a Observed, module: &AgentModule) -> Option<&'a Secret> {
    let name = module.spec.secret_name.as_deref()?;
    observed.secrets.get(name).map(Arc::as_ref)
}

fn problem(observed: &Observed, module: &AgentModule) -> Option<String> {
    let name = module.name_any();
    let secret = module
        .spec
        .secret_name
        .as_ref()
        .filter(|secret| !observed.secrets.contains_key(&secret.0));
    let containers = observed
        .pod
        .iter()
        .flat_map(|pod| diagnosis::containers(pod));
    let mut own = containers.filter(|container| objects::module_in(&container.name) == Some(&name));
    let container = own
        .find_map(diagnosis::container_problem)
        .map(|wait| wait.message);
    container.or_else(|| {
        secret.map(|secret| unusable_secret(&format!("the AgentModule {name}"), secret))
    })
}

pub fn first_problem(observed: &Observed) -> Option<String> {
    let mut listed = observed.workspace.spec.modules.iter().flatten();
    let absent = listed.find(|name| !enabled(observed).any(|module| module.name_any() == name.0));
    let absent = absent
        .map(|name| format!("spec.modules lists {name}, which is not an enabled AgentModule"));
    absent.or_else(|| enabled(observed).find_map(|module| problem(observed, module)))
}

fn is_loop_requested(observed: &Observed) -> bool {
    observed.switches.autonomy
        && observed
            .workspace
            .spec
            .autonomy
            .as_ref()
            .is_some_and(|autonomy| autonomy.active)
}

fn stored_autonomy(observed: &Observed) -> AutonomyStatus {
    observed
        .workspace
        .status
        .as_ref()
        .and_then(|status| status.autonomy.clone())
        .unwrap_or_default()
}

/// A loop that has just been asked for starts the workspace once. From then on the pod says when to wake it.
pub fn is_loop_newly_requested(observed: &Observed) -> bool {
    is_loop_requested(observed) && !stored_autonomy(observed).requested
}

/// While autonomy is off, a look at the queue would be a start for nothing.
pub fn is_loop_due(observed: &Observed) -> bool {
    let wake_at = observed
        .workspace
        .status
        .as_ref()
        .and_then(|status| status.wake_at.as_ref());
    observed.switches.autonomy && wake_at.is_some_and(|time| time.0 <= observed.now)
}

pub fn autonomy_status(
    observed: &Observed,
    report: Option<&PodStatus>,
    lifecycle: &Lifecycle,
) -> Option<AutonomyStatus> {
    let stored = stored_autonomy(observed);
    let requested = is_loop_requested(observed) && (lifecycle.is_wanted || stored.requested);
    let status = report.map_or(
        AutonomyStatus {
            requested,
            ..stored
        },
        |PodStatus { autonomy, .. }| AutonomyStatus {
            requested,
            active: autonomy.active,
            terminal: autonomy.terminal.map(|terminal| format!("{terminal:?}")),
            reason: autonomy.reason.as_deref().map(shortened),
            completed: autonomy.completed.try_into().unwrap_or(u32::MAX),
            host_authorized: autonomy.host_authorized,
        },
    );
    (status != AutonomyStatus::default()).then_some(status)
}

/// The tokens are sent in the declaration, over the pinned link, so that no container needs them mounted.
pub fn declared(observed: &Observed) -> api::DeclaredAgents {
    let spec = &observed.workspace.spec;
    let listed = observed
        .modules
        .iter()
        .filter(|module| is_listed(observed, module));
    api::DeclaredAgents {
        modules: listed
            .map(|module| declared_module(observed, module))
            .collect(),
        repository: spec
            .repository
            .as_ref()
            .map(|repository| declared_repository(observed, repository)),
        autonomy: spec
            .autonomy
            .as_deref()
            .map(|autonomy| declared_autonomy(observed, autonomy))
            .unwrap_or_default(),
        switches: observed.switches,
    }
}

fn declared_module(observed: &Observed, module: &AgentModule) -> api::DeclaredModule {
    let id = module.name_any();
    let spec = &module.spec;
    let has_container = observed
        .pod
        .iter()
        .flat_map(|pod| objects::modules_of(pod))
        .any(|name| name == id);
    let secret = usable_secret(observed, module);
    // The Secret may have named the server that a key in `env` is for.
    let lacks_secret = spec.secret_name.is_some() && secret.is_none();
    api::DeclaredModule {
        display_name: spec.display_name.clone(),
        enabled: spec.enabled,
        acp: spec.acp.to_api(),
        launch: spec.launch.to_api(),
        login: spec.login.to_api(),
        env: Default::default(),
        secret_variables: secret
            .and_then(|secret| secret.data.as_ref())
            .into_iter()
            .flat_map(|entries| entries.keys().cloned())
            .collect(),
        model_settings: match has_container && !lacks_secret {
            true => objects::model_settings(spec, secret),
            false => Default::default(),
        },
        restart_required: spec.enabled && !has_container,
        problem: problem(observed, module),
        id,
    }
}

fn entry<'a>(observed: &'a Observed, secret: &str, key: &str) -> Option<&'a str> {
    objects::secret_entry(observed.secrets.get(secret)?, key)
}

/// What a Secret gives for GitHub or another git host. At most one of these is set.
#[derive(Default)]
struct HostCredential {
    token: Option<api::Secret>,
    app: Option<api::GitHubApp>,
    problem: Option<String>,
}

fn host_credential(observed: &Observed, field: &str, secret: &str) -> HostCredential {
    let mut credential = HostCredential::default();
    let [token, id, key] = ["token", "appId", "privateKey"].map(|key| entry(observed, secret, key));
    match (token, id.zip(key)) {
        (Some(token), _) => credential.token = Some(api::Secret(token.into())),
        (None, Some((id, key))) => {
            credential.app = Some(api::GitHubApp {
                id: id.trim().into(),
                private_key: api::Secret(key.into()),
            });
        }
        (None, None) if observed.secrets.contains_key(secret) => {
            credential.problem = Some(format!(
                "the Secret {secret} has no key named token, nor both appId and privateKey"
            ));
        }
        (None, None) => credential.problem = Some(unusable_secret(field, secret)),
    }
    credential
}

fn declared_repository(observed: &Observed, repository: &Repository) -> api::Repository {
    let secret = repository.secret_name.as_deref();
    let credential = secret.map(|secret| host_credential(observed, REPOSITORY_SECRET, secret));
    let HostCredential {
        token,
        app,
        problem,
    } = credential.unwrap_or_default();
    api::Repository {
        url: repository.url.to_string(),
        branch: repository.branch.as_ref().map(ToString::to_string),
        username: secret
            .and_then(|secret| entry(observed, secret, "username"))
            .map(Into::into),
        token,
        app,
        problem,
        author: repository.author.clone().map(|author| api::Author {
            name: author.name,
            email: author.email,
        }),
    }
}

fn declared_autonomy(observed: &Observed, autonomy: &Autonomy) -> api::DeclaredAutonomy {
    let Autonomy {
        active,
        agent,
        host_connection,
        policy,
        role,
        budget,
        poll_every,
        delivery,
    } = autonomy.clone();
    let credential = host_connection
        .as_ref()
        .map(|host| host_credential(observed, HOST_SECRET, &host.secret_name));
    let HostCredential {
        token,
        app,
        problem,
    } = credential.unwrap_or_default();
    let mut host_connection = host_connection.map(|host| api::HostConnection {
        url: host.url.to_api(),
        repository: host.repository,
        token,
        app,
        assignee: host.assignee,
    });
    let usual = api::LoopBudget::default();
    api::DeclaredAutonomy {
        active,
        agent: agent.to_api(),
        newer_host_connection: host_connection.take_if(|it| !it.suits_every_pod()),
        host_connection,
        host_problem: problem,
        delivery: delivery.unwrap_or_default(),
        policy: policy.to_api(),
        role: role.to_api().unwrap_or_default(),
        budget: budget.map_or(usual, |budget| api::LoopBudget {
            max_turns: budget.max_turns.unwrap_or(usual.max_turns),
            max_time: budget
                .max_time
                .as_ref()
                .map_or(usual.max_time, Span::to_api),
            max_nudges: budget.max_nudges.unwrap_or(usual.max_nudges),
            max_rate_limit_retries: budget
                .max_rate_limit_retries
                .unwrap_or(usual.max_rate_limit_retries),
        }),
        poll_every: poll_every.to_api(),
    }
}
