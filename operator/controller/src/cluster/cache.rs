//! The latest known version of each object of one kind, indexed by the workspace that it concerns.
//!
//! Both the watch and the replies to our own writes feed it, and it never goes back to an older version, so a
//! reconcile sees all that the previous one did.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use agora_common::watch::{decoded, slim};
use kube::{Resource, ResourceExt, core::DeserializeGuard, runtime::watcher::Event};
use parking_lot::RwLock;

use crate::queue::Key;

pub struct Cache<K> {
    state: RwLock<State<K>>,
    workspace_of: fn(&K) -> Option<&str>,
    on_change: Box<dyn Fn(Key, Option<Key>) + Send + Sync>,
    on_version: Box<dyn Fn(&K) + Send + Sync>,
}

struct State<K> {
    objects: BTreeMap<Key, Arc<K>>,
    by_workspace: BTreeSet<(Key, String)>,
    /// The key is the namespace that is watched, or the empty string for a watch on all namespaces.
    watches: HashMap<String, Progress>,
}

#[derive(Default)]
struct Progress {
    /// The newest version that the watch has delivered.
    version: u64,
    /// While the watch lists all objects afresh, this collects those that exist. Any other is dropped at the end.
    listed: Option<HashSet<Key>>,
}

/// Versions of one kind are integers that only rise.
fn version(object: &impl ResourceExt) -> u64 {
    object
        .meta()
        .resource_version
        .as_deref()
        .and_then(|version| version.parse().ok())
        .unwrap_or(0)
}

impl<K: ResourceExt> Cache<K> {
    /// `on_change` gets the key of a changed object and of the workspace that it concerned, and again for the
    /// workspace that it concerns now.
    pub fn new(
        workspace_of: fn(&K) -> Option<&str>,
        on_change: impl Fn(Key, Option<Key>) + Send + Sync + 'static,
    ) -> Self {
        let state = State {
            objects: BTreeMap::new(),
            by_workspace: BTreeSet::new(),
            watches: HashMap::new(),
        };
        Self {
            state: RwLock::new(state),
            workspace_of,
            on_change: Box::new(on_change),
            on_version: Box::new(|_| {}),
        }
    }

    /// `on_version` sees each version of an object twice: when it is stored, and when it is replaced or deleted.
    pub fn showing(self, on_version: impl Fn(&K) + Send + Sync + 'static) -> Self {
        Self {
            on_version: Box::new(on_version),
            ..self
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<K>> {
        self.state.read().objects.get(key).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.state.read().objects.values().cloned().collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<K>> {
        let first = Key {
            namespace: namespace.to_owned(),
            name: String::new(),
        };
        let state = self.state.read();
        state
            .objects
            .range(first..)
            .take_while(|(key, _)| key.namespace == namespace)
            .map(|(_, object)| object.clone())
            .collect()
    }

    /// Returns the objects that concern `workspace`, in order of name.
    pub fn of_workspace(&self, workspace: &Key) -> Vec<Arc<K>> {
        let state = self.state.read();
        let entries = state
            .by_workspace
            .range((workspace.clone(), String::new())..);
        let names = entries
            .take_while(|(key, _)| key == workspace)
            .map(|(_, name)| name);
        names
            .filter_map(|name| state.objects.get(&workspace.sibling(name)).cloned())
            .collect()
    }

    /// Takes the API server's reply to a request of ours.
    pub fn learn(&self, object: K) {
        let key = Key::of(&object);
        let mut state = self.state.write();
        // If the higher version is from before a restore of etcd, it is for the list to replace it.
        let known = state.objects.get(&key);
        if known.is_some_and(|known| version(&**known) > version(&object)) {
            return;
        }
        let scope = if state.watches.contains_key(&key.namespace) {
            key.namespace.as_str()
        } else {
            ""
        };
        let watch = state.watches.entry(scope.to_owned()).or_default();
        // The watch is past this version, so an object that is absent has since been deleted.
        if version(&object) <= watch.version && watch.listed.is_none() {
            return;
        }
        if let Some(listed) = &mut watch.listed {
            listed.insert(key);
        }
        self.store(&mut state, object);
    }

    /// Takes an event of the watch on `scope`. An object that cannot be decoded keeps its last good version.
    pub(super) fn apply(&self, scope: &str, event: Event<DeserializeGuard<K>>)
    where
        K: Resource<DynamicType = ()>,
    {
        match event {
            Event::Init => self.begin_list(scope),
            Event::InitApply(object) | Event::Apply(object) => {
                self.saw(scope, Key::of(&object), decoded(object))
            }
            Event::Delete(object) => self.saw_deletion(scope, &object),
            Event::InitDone => self.end_list(scope),
        }
    }

    fn begin_list(&self, scope: &str) {
        self.state.write().watches.insert(
            scope.to_owned(),
            Progress {
                version: 0,
                listed: Some(HashSet::new()),
            },
        );
    }

    fn saw(&self, scope: &str, key: Key, object: Option<K>) {
        let mut state = self.state.write();
        let watch = state.watches.entry(scope.to_owned()).or_default();
        let is_newly_listed = match &mut watch.listed {
            Some(listed) => listed.insert(key.clone()),
            None => false,
        };
        let Some(object) = object else {
            return;
        };
        watch.version = watch.version.max(version(&object));
        // A list is newer than all that was known before it began. If its version is lower all the same, etcd has
        // been restored from a backup.
        let known = state.objects.get(&key);
        if is_newly_listed && known.is_some_and(|known| version(&**known) > version(&object)) {
            self.remove(&mut state, &key);
        }
        self.store(&mut state, object);
    }

    fn saw_deletion(&self, scope: &str, deleted: &impl ResourceExt) {
        let mut state = self.state.write();
        state.watches.entry(scope.to_owned()).or_default().version = version(deleted);
        let key = Key::of(deleted);
        if state
            .objects
            .get(&key)
            .is_some_and(|known| version(&**known) <= version(deleted))
        {
            self.remove(&mut state, &key);
        }
    }

    fn end_list(&self, scope: &str) {
        let mut state = self.state.write();
        let Some(listed) = state
            .watches
            .get_mut(scope)
            .and_then(|watch| watch.listed.take())
        else {
            return;
        };
        let deleted: Vec<Key> = state
            .objects
            .keys()
            .filter(|key| scope.is_empty() || key.namespace == scope)
            .filter(|key| !listed.contains(key))
            .cloned()
            .collect();
        for key in deleted {
            self.remove(&mut state, &key);
        }
    }

    fn store(&self, state: &mut State<K>, mut object: K) {
        let key = Key::of(&object);
        if state
            .objects
            .get(&key)
            .is_some_and(|known| version(&**known) >= version(&object))
        {
            return;
        }
        slim(&mut object);
        self.remove(state, &key);
        let workspace = (self.workspace_of)(&object).map(|name| key.sibling(name));
        if let Some(workspace) = &workspace {
            state
                .by_workspace
                .insert((workspace.clone(), key.name.clone()));
        }
        (self.on_version)(&object);
        state.objects.insert(key.clone(), Arc::new(object));
        (self.on_change)(key, workspace);
    }

    fn remove(&self, state: &mut State<K>, key: &Key) {
        let Some(object) = state.objects.remove(key) else {
            return;
        };
        let workspace = (self.workspace_of)(&object).map(|name| key.sibling(name));
        if let Some(workspace) = &workspace {
            state
                .by_workspace
                .remove(&(workspace.clone(), key.name.clone()));
        }
        (self.on_version)(&object);
        (self.on_change)(key.clone(), workspace);
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::{from_value, json};

    use super::*;

    fn pod(name: &str, version: u64) -> Pod {
        from_value(json!({"metadata": {"namespace": "a", "name": name, "resourceVersion": version.to_string()}}))
            .unwrap()
    }

    fn see(cache: &Cache<Pod>, pod: Pod) {
        cache.saw("", Key::of(&pod), Some(pod));
    }

    fn contents(cache: &Cache<Pod>) -> Vec<(String, u64)> {
        let pods = cache.of_workspace(&Key {
            namespace: "a".into(),
            name: "demo".into(),
        });
        pods.iter()
            .map(|pod| (pod.name_any(), version(&**pod)))
            .collect()
    }

    fn cache() -> Cache<Pod> {
        Cache::new(|_| Some("demo"), |_, _| {})
    }

    #[test]
    fn a_slow_watch_does_not_undo_our_own_write() {
        let cache = cache();
        cache.learn(pod("x", 9));
        see(&cache, pod("x", 5));
        cache.saw_deletion("", &pod("x", 6));
        assert_eq!(contents(&cache), [("x".into(), 9)]);
    }

    #[test]
    fn a_slow_reply_does_not_bring_back_a_deleted_object() {
        let cache = cache();
        see(&cache, pod("x", 5));
        cache.saw_deletion("", &pod("x", 6));
        cache.learn(pod("x", 5));
        assert_eq!(contents(&cache), []);
    }

    #[test]
    fn a_list_from_a_restored_etcd_replaces_what_was_known_before_it() {
        let cache = cache();
        see(&cache, pod("restored", 900));
        cache.begin_list("");
        cache.learn(pod("written", 8));
        cache.learn(pod("restored", 5));
        see(&cache, pod("restored", 5));
        see(&cache, pod("written", 6));
        cache.end_list("");
        assert_eq!(
            contents(&cache),
            [("restored".into(), 5), ("written".into(), 8)]
        );
    }

    #[test]
    fn a_new_list_drops_only_what_was_deleted_meanwhile() {
        let cache = cache();
        see(&cache, pod("deleted", 1));
        see(&cache, pod("undecodable", 2));
        cache.begin_list("");
        cache.learn(pod("created", 7));
        cache.saw("", Key::of(&pod("undecodable", 3)), None);
        cache.end_list("");
        assert_eq!(
            contents(&cache),
            [("created".into(), 7), ("undecodable".into(), 2)]
        );
    }
}
