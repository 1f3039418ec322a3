//! What a pod is told.

use std::collections::BTreeMap;

use agora_api::{
    CursorId, Result,
    link::{Declared, DeclaredCursor, HeadStart, Reply, Settings},
};
use agora_crds::{ApiForm, Cursor};
use kube::ResourceExt;

use super::{
    admission, agents, copy, credentials, cursors, grants, launches::Endings, lifecycle::Lifecycle,
    network, profile,
};
use crate::{objects, plan::observed::Observed};

pub fn declared(observed: &Observed, lifecycle: &Lifecycle) -> Declared {
    let workspace = &*observed.workspace;
    let family = cursors::Family::new(&observed.cursors);
    let mut known: Vec<_> = observed
        .cursors
        .iter()
        .filter_map(|cursor| Some((family.depth(cursor).ok()?, cursor)))
        .collect();
    known.sort_by_key(|(depth, _)| *depth);
    // The pod cancels a cursor whose object goes, so it must first hear of one that went at once.
    let short_lived = observed
        .link
        .new_mirrors
        .iter()
        .filter(|(id, _)| !family.has(id))
        .map(|(_, mirror)| mirror);
    let objects = known
        .into_iter()
        .map(|(_, cursor)| cursor)
        .chain(short_lived);
    let mut endings = Endings::default();
    let mut cursors = Vec::new();
    let mut newer_cursors = Vec::new();
    for object in objects {
        let cursor = declared_cursor(object, &mut endings);
        if cursor.suits_every_pod() && !cursors::begins_with_credentials(object) {
            cursors.push(cursor);
        } else {
            newer_cursors.push(cursor);
        }
    }
    Declared {
        settings: settings(observed),
        created_at: workspace
            .creation_timestamp()
            .map(|time| time.0)
            .unwrap_or_default(),
        cursors,
        newer_cursors,
        replies: replies(observed),
        awaiting_import: copy::awaits_import(workspace, observed.pod.as_deref()),
        standby: lifecycle.standby,
        agents: agents::declared(observed),
        network: network::declared(observed),
        credentials: credentials::declared(observed),
        public_url: observed.settings.public_url.clone(),
        profile: profile::declared(observed),
        traces: observed.settings.traces.are_collected(),
        waits_in_pool: agora_common::pools::is_unclaimed(workspace),
    }
}

pub fn head_start(observed: &Observed) -> HeadStart {
    let credentials = observed.workspace.spec.credentials.iter();
    let names = credentials.map(|it| it.name.to_string()).collect();
    HeadStart::new(settings(observed), network::declared(observed), names)
}

/// A pod that knows no network rules, or no recording, would refuse a whole declaration in which a workspace has some.
fn replies(observed: &Observed) -> BTreeMap<String, Result<Reply>> {
    let mut replies = observed.link.replies.clone();
    let report = observed.report();
    for reply in replies.values_mut().flatten() {
        let workspaces = match reply {
            Reply::Created(created) => std::slice::from_mut(&mut created.workspace),
            Reply::Workspaces(workspaces) => workspaces,
            Reply::Done => continue,
        };
        for workspace in workspaces {
            if report.is_none_or(|report| report.enforcement.is_none()) {
                workspace.config.network = Default::default();
            }
            if report.is_none_or(|report| !report.knows_recording) {
                workspace.config.recording = Default::default();
            }
        }
    }
    replies
}

/// A running pod is told the nearest valid value in place of a bad one, and a condition names the field.
fn settings(observed: &Observed) -> Settings {
    let (config, _) = admission::checked_config(observed);
    Settings(config)
}

fn declared_cursor(cursor: &Cursor, endings: &mut Endings) -> DeclaredCursor {
    let spec = &cursor.spec;
    let namespace = cursor.namespace().unwrap_or_default();
    let mirror = !cursors::is_declared_here(cursor);
    DeclaredCursor {
        id: objects::cursor_id(cursor),
        uid: cursor.uid().unwrap_or_default(),
        mirror,
        // The pod has a mirror's goal already, and a thousand of them would be sent with every change.
        goal: if mirror {
            String::new()
        } else {
            spec.goal.clone()
        },
        // It has a mirror's permissions too, which may be fewer than those that the spec asks for.
        permissions: spec
            .permissions
            .as_ref()
            .filter(|_| !mirror)
            .map(|permissions| permissions.iter().copied().collect()),
        credentials: grants::declared(cursor),
        parent: spec
            .parent
            .as_ref()
            .map(|parent| CursorId::new(&namespace, parent)),
        budget: spec.budget.to_api(),
        paused: spec.paused,
        launched: endings.of(cursor),
        launch: spec.launch.to_api(),
        worktree: spec.worktree.to_api(),
    }
}
