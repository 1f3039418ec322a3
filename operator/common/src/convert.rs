//! Between Kubernetes resources and what the HTTP API shows and takes.

use agora_api as api;
use agora_crds::{self as crds, condition};
use jiff::Timestamp;
use kube::ResourceExt;

/// A type that both sides have, under the same meaning.
pub trait Twin {
    type Other;

    fn twin(self) -> Self::Other;
}

macro_rules! twins {
    ($one:ty, $other:ty: $($variant:ident)+) => {
        twins!(@impl $one, $other: $($variant)+);
        twins!(@impl $other, $one: $($variant)+);
    };
    (@impl $from:ty, $to:ty: $($variant:ident)+) => {
        impl Twin for $from {
            type Other = $to;

            fn twin(self) -> $to {
                match self {
                    $(Self::$variant => <$to>::$variant,)+
                }
            }
        }
    };
}

twins!(api::Layout, crds::Layout: Tile Max Float);
twins!(api::AttentionKind, crds::HelpKind: HumanRequest Permission SignIn);
twins!(api::agents::LaunchStyle, crds::LaunchStyle: Plain Claude Codex);
twins!(api::agents::RequestKind, crds::RequestKind: Read Write Execute Network Other);
twins!(api::agents::Decision, crds::Decision: Allow Deny);
twins!(api::Permission, crds::Permission: Desktop Browser Process Spawn Message Workspace);
twins!(api::WorkspaceStatus, crds::WorkspacePhase: Created Starting Active Idle Frozen Suspending Suspended);
twins!(api::CursorStatus, crds::CursorPhase:
    Pending Running Thinking Executing Waiting Blocked NeedsHuman Paused Done Failed Cancelled);

pub fn delay(span: &crds::Span) -> api::Delay {
    span.duration().map_or(api::Delay::Never, api::Delay::After)
}

pub fn config(spec: &crds::WorkspaceSpec) -> api::Config {
    let crds::Budget {
        memory_mb,
        cpu_percent,
        max_cursors,
        max_tabs,
        max_depth,
    } = spec.budget;
    api::Config {
        width: spec.width,
        height: spec.height,
        layout: spec.layout.twin(),
        profile: spec.profile.as_ref().map(ToString::to_string),
        idle_after: delay(&spec.idle_after),
        suspend_after: delay(&spec.suspend_after),
        freeze_on_idle: spec.freeze_on_idle,
        ttl: spec.ttl.as_ref().map_or(api::Delay::Never, delay),
        budget: api::Budget {
            memory_mb,
            cpu_percent,
            max_cursors,
            max_tabs,
            max_depth,
        },
        browser_args: spec
            .browser_args
            .iter()
            .map(|argument| argument.0.clone())
            .collect(),
        autostart_urls: spec.autostart_urls.clone(),
        sandbox: spec.sandbox,
    }
}

pub fn spec(config: &api::Config) -> crds::WorkspaceSpec {
    let api::Budget {
        memory_mb,
        cpu_percent,
        max_cursors,
        max_tabs,
        max_depth,
    } = config.budget;
    crds::WorkspaceSpec {
        width: config.width,
        height: config.height,
        layout: config.layout.twin(),
        profile: config.profile.as_deref().map(Into::into),
        idle_after: config.idle_after.duration().into(),
        suspend_after: config.suspend_after.duration().into(),
        freeze_on_idle: config.freeze_on_idle,
        ttl: config.ttl.duration().map(|ttl| Some(ttl).into()),
        budget: crds::Budget {
            memory_mb,
            cpu_percent,
            max_cursors,
            max_tabs,
            max_depth,
        },
        browser_args: config
            .browser_args
            .iter()
            .cloned()
            .map(crds::BrowserArg)
            .collect(),
        autostart_urls: config.autostart_urls.clone(),
        sandbox: config.sandbox,
        ..Default::default()
    }
}

/// The spec with the size and layout that the API may have changed since.
fn spec_in_force(workspace: &crds::Workspace) -> crds::WorkspaceSpec {
    match workspace.status.as_ref().and_then(|status| status.screen) {
        Some(crds::Screen {
            width,
            height,
            layout,
        }) => crds::WorkspaceSpec {
            width,
            height,
            layout,
            ..workspace.spec.clone()
        },
        None => workspace.spec.clone(),
    }
}

/// A fork starts at once, has a profile of its own, and does not take tasks from its source's queue.
pub fn fork_spec(source: &crds::Workspace) -> crds::WorkspaceSpec {
    let fork_from = Some(crds::ForkSource {
        workspace: source.name_any().as_str().into(),
    });
    crds::WorkspaceSpec {
        start: true,
        replicas: 1,
        profile: None,
        autonomy: None,
        fork_from,
        ..spec_in_force(source)
    }
}

/// Whether an agent in `asker` made it, and not one in an earlier workspace of that name.
pub fn is_created_by(workspace: &crds::Workspace, asker: &crds::Workspace) -> bool {
    workspace.labels().get(crds::label::CREATED_BY) == asker.metadata.name.as_ref()
        && workspace.metadata.namespace == asker.metadata.namespace
        && workspace.metadata.creation_timestamp >= asker.metadata.creation_timestamp
}

/// The message of a condition that is false for the present spec.
pub fn unmet<'a>(workspace: &'a crds::Workspace, kind: &str) -> Option<&'a str> {
    let status = workspace
        .status
        .as_ref()
        .filter(|status| status.observed_generation == workspace.metadata.generation);
    Some(
        &status?
            .condition(kind)
            .filter(|condition| condition.status == "False")?
            .message,
    )
}

fn created_at(object: &impl ResourceExt) -> Timestamp {
    object
        .creation_timestamp()
        .map(|time| time.0)
        .unwrap_or_default()
}

/// An actor as a status names it: `admin`, `cursor/<id>`, or a person's name.
pub fn actor_name(actor: &api::Actor) -> String {
    actor
        .cursor()
        .map_or_else(|| actor.to_string(), |id| format!("cursor/{id}"))
}

fn actor(name: String) -> api::Actor {
    match name.strip_prefix("cursor/") {
        Some(id) => api::Actor::Cursor(id.into()),
        None if name == api::Actor::Admin.to_string() => api::Actor::Admin,
        None => api::Actor::Human(name),
    }
}

pub fn workspace(object: &crds::Workspace) -> api::Workspace {
    let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
    let status = object.status.clone().unwrap_or_default();
    let awaited = unmet(object, condition::RUNNING)
        .filter(|_| status.phase == crds::WorkspacePhase::Starting);
    let attention = |request: crds::HumanRequest| api::Attention {
        kind: request.kind.twin(),
        cursor: request
            .cursor
            .map(|cursor| api::CursorId::new(&namespace, &cursor)),
        reason: request.reason,
        since: request.since.0,
    };
    api::Workspace {
        id: api::WorkspaceId::new(&namespace, &name),
        status: status.phase.twin(),
        ready: unmet(object, condition::READY).is_none(),
        problem: unmet(object, condition::READY)
            .or(awaited)
            .map(str::to_owned),
        held: object.spec.replicas == 0,
        config: config(&spec_in_force(object)),
        cursors: status.cursors.live,
        viewers: status.viewers,
        controlled_by: status.controlled_by.map(actor),
        needs_you: status.needs_human.into_iter().map(attention).collect(),
        created_at: created_at(object),
        namespace: Some(namespace),
        name,
    }
}

pub fn cursor(object: &crds::Cursor) -> api::Cursor {
    let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
    let status = object.status.clone().unwrap_or_default();
    let parent = if object.status.is_some() {
        status.parent.as_deref()
    } else {
        object.spec.parent.as_deref()
    };
    api::Cursor {
        id: api::CursorId::new(&namespace, &name),
        workspace: api::WorkspaceId::new(&namespace, object.workspace()),
        goal: object.spec.goal.clone(),
        parent: parent.map(|parent| api::CursorId::new(&namespace, parent)),
        grant: api::Grant {
            permissions: permissions(&object.spec, &status),
            tools: status.tools,
            task: status.task,
        },
        status: status.phase.twin(),
        name: status.display_name.unwrap_or(name),
        color: status.color.unwrap_or_else(|| "#808080".into()),
        progress: status.progress.map(|progress| api::Progress {
            text: progress.message,
            percent: progress.percent,
        }),
        reason: status.reason,
        result: status.result,
        usage: status.usage.map(usage),
        adapter: status.adapter.or_else(|| {
            object
                .spec
                .launch
                .as_ref()
                .map(|launch| launch.adapter.to_string())
        }),
        created_at: created_at(object),
        ended_at: status.ended_at.map(|time| time.0),
    }
}

/// Until a pod has narrowed them, those that it asks for.
fn permissions(spec: &crds::CursorSpec, status: &crds::CursorStatus) -> api::Permissions {
    let is_known = status.phase != crds::CursorPhase::Pending || !status.permissions.is_empty();
    let listed = if is_known {
        Some(&status.permissions)
    } else {
        spec.permissions.as_ref()
    };
    listed.map_or_else(api::Permission::defaults, |listed| {
        listed.iter().copied().map(Twin::twin).collect()
    })
}

fn usage(usage: crds::Usage) -> api::agents::Usage {
    api::agents::Usage {
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
        turns: usage.turns,
        cost_usd: usage.cost_usd,
        duration_ms: usage.duration_ms,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_and_the_resource_have_the_same_defaults() {
        assert_eq!(
            spec(&api::Config::default()),
            crds::WorkspaceSpec::default()
        );
        assert_eq!(
            config(&crds::WorkspaceSpec::default()),
            api::Config::default()
        );
    }
}
