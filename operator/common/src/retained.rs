//! Who may take the logins and files that a deleted workspace left on its volume.

use agora_api::{Code, Error, Result};
use agora_crds::annotation::SANDBOXED;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

/// A workspace finds its volume claim by this name alone.
pub fn claim_name(workspace: &str) -> String {
    format!("workspace-{workspace}")
}

/// A workspace that finds data under its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heir {
    Ordinary,
    Sandboxed,
    Fork,
}

/// Why `heir` may never take the data on `claim`, as a condition's reason and its message.
///
/// A claim that does not say whose it was counts as an unsandboxed workspace's.
pub fn objection(claim: &PersistentVolumeClaim, heir: Heir) -> Option<(&'static str, String)> {
    let name = claim.name_any();
    let was_sandboxed = claim
        .annotations()
        .get(SANDBOXED)
        .is_some_and(|mark| mark == "true");
    match heir {
        Heir::Ordinary => None,
        Heir::Sandboxed if was_sandboxed => None,
        Heir::Sandboxed => Some((
            "VolumeNotSandboxed",
            format!(
                "the volume claim {name} holds an earlier workspace's logins and files, and is not marked as a \
                 sandbox's: use another name, delete the claim, or, if a sandbox may have them, annotate it \
                 {SANDBOXED}=true"
            ),
        )),
        Heir::Fork => Some((
            "VolumeExists",
            format!(
                "a fork would overwrite the volume claim {name}, which an earlier workspace left: use another name, \
                 delete the claim, or keep that data in a workspace that is not a fork"
            ),
        )),
    }
}

/// Refuses to create a workspace through the API over `claim`, unless the caller asked for its data and may have it.
pub fn check_reuse(claim: &PersistentVolumeClaim, heir: Heir, reuse_data: bool) -> Result<()> {
    if let Some((_, message)) = objection(claim, heir) {
        return Err(Error::new(Code::Conflict, message));
    }
    if reuse_data {
        return Ok(());
    }
    let message = format!(
        "a deleted workspace of this name left its logins and files on the volume claim {}: take them with \
         reuse_data (agora create --reuse-data), use another name, or delete the claim",
        claim.name_any()
    );
    Err(Error::new(Code::DataRetained, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(mark: Option<&str>, heir: Heir, reuse_data: bool) -> Option<Code> {
        let mut claim = PersistentVolumeClaim::default();
        claim
            .annotations_mut()
            .extend(mark.map(|mark| (SANDBOXED.to_owned(), mark.to_owned())));
        check_reuse(&claim, heir, reuse_data)
            .err()
            .map(|error| error.code)
    }

    #[test]
    fn data_is_taken_only_by_a_caller_who_asks_for_it() {
        assert_eq!(
            refusal(Some("false"), Heir::Ordinary, false),
            Some(Code::DataRetained)
        );
        assert_eq!(
            refusal(Some("true"), Heir::Sandboxed, false),
            Some(Code::DataRetained)
        );
        assert_eq!(refusal(None, Heir::Ordinary, true), None);
        assert_eq!(refusal(Some("true"), Heir::Sandboxed, true), None);
    }

    #[test]
    fn asking_gives_a_sandbox_no_unsandboxed_data_and_a_fork_none_at_all() {
        for mark in [None, Some("false")] {
            assert_eq!(refusal(mark, Heir::Sandboxed, true), Some(Code::Conflict));
        }
        assert_eq!(
            refusal(Some("true"), Heir::Fork, true),
            Some(Code::Conflict)
        );
    }
}
