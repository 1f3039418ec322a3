//! One reconcile of one named profile. It observes, asks [`plan::keeper`] what to do, and applies that.
//!
//! Profiles have a queue of their own, so a member's start never waits for its keeper's. A member's pod queues its profile
//! as soon as the API server has accepted it, and a profile queues its members when there is news of the keeper.

mod link;

use std::{collections::HashMap, sync::Arc};

use agora_api::link::DeclaredProfile;
use agora_crds::label;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::json;
use tracing::Instrument;

use self::link::KeeperLink;
use crate::{
    Controller,
    cluster::{Cluster, Error, Inquiries},
    controller::attempt,
    objects,
    plan::{
        self,
        keeper::{KeeperPlan, KeeperStep, ObservedProfile},
        observed::{Refusal, endpoint},
    },
    queue::Key,
};

/// What the controller remembers of each profile that is in use. A new leader does without it.
pub struct Keepers {
    profiles: Mutex<HashMap<Key, Remembered>>,
    inquiries: Inquiries,
}

#[derive(Clone, Default)]
struct Remembered {
    declared: DeclaredProfile,
    link: Option<Arc<KeeperLink>>,
    sites_written_at: Option<Timestamp>,
    refusal: Option<Refusal>,
}

impl Keepers {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            profiles: Mutex::default(),
            inquiries: Inquiries::new(cluster.client.clone(), cluster.profile_queue.clone()),
        }
    }

    /// What the members of `profile` are to be told.
    pub fn declared(&self, profile: &Key) -> DeclaredProfile {
        self.get(profile).declared
    }

    fn get(&self, profile: &Key) -> Remembered {
        let profiles = self.profiles.lock();
        profiles.get(profile).cloned().unwrap_or_default()
    }

    fn update<T>(&self, profile: &Key, change: impl FnOnce(&mut Remembered) -> T) -> T {
        change(self.profiles.lock().entry(profile.clone()).or_default())
    }
}

/// The profile that an object matters to: as its claim, as a part of its keeper, or as a pod that uses it.
pub fn labelled_profile(object: &impl ResourceExt) -> Option<&str> {
    let labels = object.labels();
    let name = labels.get(label::KEEPER).or(labels.get(label::PROFILE));
    // An old holder's pod, and a claim that someone has made by hand, have only the name to say so.
    let by_name = || {
        object
            .meta()
            .name
            .as_deref()?
            .strip_prefix(&objects::profile_object(""))
    };
    name.map(String::as_str).or_else(by_name)
}

impl Controller {
    /// Returns the future that reconciles profiles. By then members can be told of the keepers that already run, so a
    /// change of leader interrupts no sharing.
    pub(crate) fn keep_profiles(self: Arc<Self>) -> impl Future<Output = ()> {
        let queue = self.cluster.profile_queue.clone();
        let backlog = queue.open();
        for pod in self.cluster.pods.all() {
            let Some(name) = labelled_profile(&*pod) else {
                continue;
            };
            let profile = Key::of(&*pod).sibling(name);
            if pod.labels().contains_key(label::KEEPER) {
                let observed = self.observe_profile(&profile);
                self.tell_of_keeper(&observed, &plan::keeper::plan(&observed));
            }
            queue.add(profile);
        }
        async move {
            let reconcile = |profile: Key| {
                let this = self.clone();
                let logs = tracing::info_span!("reconcile", %profile);
                let span = crate::spans::of_reconcile("profile", &profile, None);
                async move { attempt(span, this.reconcile_profile(&profile)).await }
                    .instrument(logs)
            };
            backlog.work(&queue, reconcile).await;
        }
    }

    async fn reconcile_profile(&self, profile: &Key) -> Result<(), Error> {
        let mut observed = self.observe_profile(profile);
        if observed.is_about_to_stop()
            && let Some(link) = self.keepers.get(profile).link
        {
            link.refresh().await;
            observed = self.observe_profile(profile);
        }
        self.keepers.inquiries.ask(profile, observed.question());
        let plan = plan::keeper::plan(&observed);
        self.tell_of_keeper(&observed, &plan);
        let outcome = self.apply_to_keeper(&observed, plan).await;

        let refused = outcome.as_ref().err().filter(|error| error.is_refusal());
        let refusal = refused.map(Error::to_refusal);
        self.keepers.update(profile, |it| it.refusal = refusal);
        if observed.members.is_empty() && observed.pod.is_none() {
            self.keepers.profiles.lock().remove(profile);
        }
        outcome
    }

    fn observe_profile(&self, profile: &Key) -> ObservedProfile {
        let cluster = &self.cluster;
        let Key { namespace, name } = profile;
        let remembered = self.keepers.get(profile);
        let pod = cluster
            .pods
            .get(&profile.sibling(&objects::keeper_pod(name)));
        let listening = pod.as_deref().and_then(endpoint);
        // A link that still leads to an earlier keeper says nothing about this one.
        let link = remembered
            .link
            .filter(|link| Some(&link.to.0) == listening.as_ref());
        let volume = profile.sibling(&objects::profile_object(name));

        let mut members = cluster.pods.in_namespace(namespace);
        members.retain(|pod| objects::member_of(pod) == Some(name));
        let mut workspaces = cluster.workspaces.in_namespace(namespace);
        workspaces.retain(|workspace| {
            workspace.spec.profile.as_deref() == Some(name)
                || members
                    .iter()
                    .any(|pod| objects::is_owned_by(&**pod, &**workspace))
        });
        let mut secrets = cluster.secrets.in_namespace(namespace);
        secrets.retain(|secret| secret.labels().get(label::KEEPER) == Some(name));
        let findings = |pod: &Pod| self.keepers.inquiries.findings(profile, pod);
        ObservedProfile {
            now: Timestamp::now(),
            settings: self.settings.clone(),
            keys: self.keys.clone(),
            profile: profile.clone(),
            claim: cluster.claims.get(&volume),
            old_holder: cluster.pods.get(&volume),
            policy: cluster
                .policies
                .get(&profile.sibling(&objects::keeper_object(name))),
            storage_classes: cluster.storage_classes.all(),
            heard: link.map(|link| link.heard()).unwrap_or_default(),
            findings: pod.as_deref().and_then(findings),
            sites_written_at: remembered.sites_written_at,
            refusal: remembered.refusal,
            pod,
            secrets,
            members,
            workspaces,
        }
    }

    /// Points the members and the controller's own link at the keeper that the plan names.
    fn tell_of_keeper(&self, observed: &ObservedProfile, plan: &KeeperPlan) {
        let profile = &observed.profile;
        let told_before = self.keepers.update(profile, |it| {
            if it.link.as_ref().map(|link| &link.to) != plan.link.as_ref() {
                let queue = &self.cluster.profile_queue;
                let open = |to| KeeperLink::open(profile.clone(), to, queue.clone());
                it.link = plan.link.clone().map(open).map(Arc::new);
            }
            std::mem::replace(&mut it.declared, plan.declared.clone())
        });
        if told_before == plan.declared {
            return;
        }
        for pod in &observed.members {
            if let Some(workspace) = pod.labels().get(label::WORKSPACE) {
                self.queue.add(profile.sibling(workspace));
            }
        }
    }

    async fn apply_to_keeper(
        &self,
        observed: &ObservedProfile,
        plan: KeeperPlan,
    ) -> Result<(), Error> {
        let cluster = &self.cluster;
        let profile = &observed.profile;
        if let (Some(sites), Some(claim)) = (plan.sites, observed.claim.as_deref()) {
            match cluster.patch(claim, sites.patch()).await {
                // A policy that forbids the annotation must not keep the keeper from stopping.
                Err(error) if error.is_refusal() => tracing::warn!("{error}"),
                outcome => drop(outcome?),
            }
            let now = Timestamp::now();
            self.keepers
                .update(profile, |it| it.sites_written_at = Some(now));
        }
        self.change_policy(plan.policy.as_ref()).await?;
        for secret in &plan.stale_secrets {
            cluster.delete(&**secret).await?;
        }
        match (plan.step, observed.pod.as_deref()) {
            (Some(KeeperStep::CreateClaim(claim)), _) => {
                cluster.ensure(&*claim).await?;
            }
            (Some(KeeperStep::Start(key, pod)), _) => {
                cluster.ensure(&*key).await?;
                cluster.ensure(&*pod).await?;
            }
            (Some(KeeperStep::Tolerate(tolerations)), Some(pod)) => {
                let patch = json!({"spec": {"tolerations": tolerations}});
                cluster.patch(pod, patch).await?;
            }
            (Some(KeeperStep::DeletePod), Some(pod)) => cluster.delete(pod).await?,
            (Some(KeeperStep::Tolerate(_) | KeeperStep::DeletePod), None) | (None, _) => {}
        }
        if let Some(delay) = plan.recheck {
            cluster.profile_queue.add_after(profile.clone(), delay);
        }
        Ok(())
    }
}
