//! A model of the API server for one pool. Like the real one, it refuses a write that names an old version.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use agora_common::pools::{self, Claim};
use agora_crds::{Cursor, Workspace, WorkspacePool, WorkspacePoolStatus, annotation};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json};

use crate::plan::{
    Wait,
    pools::{CursorChange, Member, ObservedPool, PoolPlan, plan},
    tests::NOW,
};

#[derive(Clone)]
pub struct World {
    pub now: Timestamp,
    pub pool: Option<Arc<WorkspacePool>>,
    pub members: BTreeMap<String, Arc<Workspace>>,
    pub cursors: BTreeMap<String, Arc<Cursor>>,
    pub objection: Option<Wait>,
}

/// One request of a plan, so that a test can put other events between two of them.
pub enum Write {
    Patch(Arc<Workspace>, Value),
    Cursor(Box<CursorChange>),
    /// The status, the spent wants, and the deletions that follow only if those are stored.
    Pool(Box<PoolPlan>, Option<Arc<WorkspacePool>>),
    Delete(Arc<Workspace>),
    Create(Box<Workspace>),
}

fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (name, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(name);
        } else {
            merge(&mut target[name], value);
        }
    }
}

/// Applies a merge patch, and gives the object its next version.
pub fn change<K: ResourceExt + Serialize + DeserializeOwned>(object: &mut Arc<K>, patch: Value) {
    let version: u64 = object.resource_version().unwrap().parse().unwrap();
    let mut value = json!(**object);
    merge(&mut value, &patch);
    value["metadata"]["resourceVersion"] = json!((version + 1).to_string());
    *object = Arc::new(from_value(value).unwrap());
}

fn unchanged<'a, K: ResourceExt>(
    stored: Option<&'a mut Arc<K>>,
    seen: &K,
) -> Option<&'a mut Arc<K>> {
    stored.filter(|it| it.uid() == seen.uid() && it.resource_version() == seen.resource_version())
}

fn metadata(name: &str) -> Value {
    json!({"namespace": "team", "name": name, "uid": name, "generation": 1, "resourceVersion": "1"})
}

pub fn writes(observed: &ObservedPool) -> Vec<Write> {
    let mut plan = plan(observed);
    let mut writes = Vec::new();
    for (member, patch) in plan.patches.drain(..) {
        writes.push(Write::Patch(member, patch));
    }
    writes.extend(plan.cursors.drain(..).map(|it| Write::Cursor(it.into())));
    let creations = std::mem::take(&mut plan.creations);
    writes.push(Write::Pool(plan.into(), observed.pool.clone()));
    writes.extend(creations.into_iter().map(|it| Write::Create(it.into())));
    writes
}

impl World {
    pub fn new(spec: Value) -> Self {
        let pool = from_value(json!({"metadata": metadata("pool"), "spec": spec})).unwrap();
        Self {
            now: NOW,
            pool: Some(Arc::new(pool)),
            members: BTreeMap::new(),
            cursors: BTreeMap::new(),
            objection: None,
        }
    }

    pub fn filled(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.settle();
        world.start_all();
        world
    }

    pub fn observe(&self) -> ObservedPool {
        let member = |workspace: &Arc<Workspace>| {
            let cursors = self.cursors.values();
            let inside = cursors.filter(|it| it.workspace() == workspace.name_any());
            Member {
                workspace: workspace.clone(),
                cursors: inside.cloned().collect(),
                snapshot: Some(Arc::default()),
            }
        };
        let claiming = self.cursors.values().filter(|it| it.spec.pool.is_some());
        ObservedPool {
            now: self.now,
            name: "pool".into(),
            pool: self.pool.clone(),
            objection: self.objection.clone(),
            refusal: None,
            members: self.members.values().map(member).collect(),
            taken_names: Default::default(),
            cursors: claiming.cloned().collect(),
        }
    }

    /// Takes the first of `writes`, and goes on with the rest as the controller does.
    pub fn write(&mut self, writes: &mut Vec<Write>) {
        match writes.remove(0) {
            Write::Patch(seen, patch) => {
                self.patch(&seen, patch);
            }
            Write::Cursor(planned) => {
                let stored = self.cursors.get_mut(&planned.cursor.name_any());
                if let Some(cursor) = unchanged(stored, &planned.cursor) {
                    change(cursor, json!({}));
                    let cursor = Arc::make_mut(cursor);
                    let named = planned.member.map(|it| (annotation::MEMBER.into(), it));
                    cursor.annotations_mut().extend(named);
                    cursor.status = Some(planned.status);
                }
            }
            Write::Pool(plan, seen) => {
                if seen.is_none_or(|seen| self.store_pool(&seen, &plan)) {
                    writes.splice(..0, plan.deletions.into_iter().map(Write::Delete));
                }
            }
            Write::Delete(seen) => {
                let metadata = json!({"deletionTimestamp": self.now});
                self.patch(&seen, json!({"metadata": metadata}));
            }
            Write::Create(member) if self.members.contains_key(&member.name_any()) => {
                writes.clear()
            }
            Write::Create(mut member) => {
                member.metadata.resource_version = Some("0".into());
                let name = member.name_any();
                let mut member = Arc::from(member);
                change(&mut member, json!({"metadata": metadata(&name)}));
                self.members.insert(name, member);
            }
        }
    }

    fn store_pool(&mut self, seen: &WorkspacePool, plan: &PoolPlan) -> bool {
        if seen.status == plan.status && plan.spent_wants.is_empty() {
            return true;
        }
        let Some(pool) = unchanged(self.pool.as_mut(), seen) else {
            return false;
        };
        Arc::make_mut(pool).status.clone_from(&plan.status);
        let annotations = Arc::make_mut(pool).annotations_mut();
        annotations.retain(|name, _| !plan.spent_wants.contains(name));
        change(pool, json!({}));
        true
    }

    pub fn patch(&mut self, seen: &Workspace, patch: Value) -> bool {
        let stored = unchanged(self.members.get_mut(&seen.name_any()), seen);
        stored.map(|member| change(member, patch)).is_some()
    }

    /// Reconciles until nothing changes any more.
    pub fn settle(&mut self) {
        for _ in 0..20 {
            let before = json!([self.pool, self.members, self.cursors]);
            let mut writes = writes(&self.observe());
            while !writes.is_empty() {
                self.write(&mut writes);
            }
            self.finish_deletions();
            if json!([self.pool, self.members, self.cursors]) == before {
                return;
            }
        }
        panic!("the plans never stop writing");
    }

    pub fn finish_deletions(&mut self) {
        self.members
            .retain(|_, member| member.metadata.deletion_timestamp.is_none());
    }

    pub fn pass(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.settle();
    }

    pub fn edit(&mut self, spec: Value) {
        change(self.pool.as_mut().unwrap(), json!({"spec": spec}));
    }

    pub fn status(&self) -> WorkspacePoolStatus {
        self.pool.as_ref().unwrap().status.clone().unwrap()
    }

    /// The unclaimed members that are not ready.
    pub fn starting(&self) -> Vec<String> {
        let members = self.members.values();
        let starting = members.filter(|it| pools::is_unclaimed(it) && !pools::is_ready(it));
        starting.map(|member| member.name_any()).collect()
    }

    fn set_condition(&mut self, name: &str, phase: &str, [kind, status, reason]: [&str; 3]) {
        let condition = json!({"type": kind, "status": status, "reason": reason, "message": reason,
            "lastTransitionTime": Time(NOW)});
        let status = json!({"phase": phase, "conditions": [condition]});
        change(
            self.members.get_mut(name).unwrap(),
            json!({"status": status}),
        );
    }

    pub fn start(&mut self, name: &str) {
        self.set_condition(name, "Active", ["Warm", "True", "BrowserReady"]);
    }

    pub fn fail(&mut self, name: &str) {
        self.set_condition(name, "Starting", ["Ready", "False", "ImagePullFailed"]);
    }

    pub fn start_all(&mut self) {
        for name in self.starting() {
            self.start(&name);
        }
        self.settle();
    }

    pub fn fail_all(&mut self) {
        for name in self.starting() {
            self.fail(&name);
        }
        self.settle();
    }

    /// Claims as a gateway does whose cache holds `seen`.
    pub fn claim_from(&mut self, seen: &World, id: &str) -> Option<String> {
        let claim = Claim::new(pools::api_claimer(id), self.now);
        let mut ready = seen.members.values().filter(|it| pools::is_ready(it));
        let won = ready.find(|member| self.patch(member, claim.patch(member)))?;
        Some(won.name_any())
    }

    pub fn claim(&mut self, id: &str) -> String {
        let member = self.claim_from(&self.clone(), id).unwrap();
        self.settle();
        member
    }

    pub fn want(&mut self, id: &str) {
        let until = self.now + Duration::from_secs(60);
        let annotations = json!({pools::want_annotation(id): until});
        if let Some(pool) = &mut self.pool {
            change(pool, json!({"metadata": {"annotations": annotations}}));
        }
    }

    pub fn add_cursor(&mut self, name: &str, spec: Value) {
        let cursor: Cursor = from_value(json!({"metadata": metadata(name), "spec": spec})).unwrap();
        self.cursors.insert(name.into(), cursor.into());
    }
}
