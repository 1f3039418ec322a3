//! A workspace's credentials as the API shows them, from its Workspace alone.

use agora_api::{self as api, OriginRule};
use agora_crds::{self as crds, condition};

/// What is said of a pod that an upgrade has left running, and that is older than credentials.
pub const POD_WITHOUT_CREDENTIALS: &str = "the workspace's pod is from a release without credentials: suspend the workspace, and it starts with them";
const UNREAD: &str = "the controller has not read its Secret yet";

pub fn list(workspace: &crds::Workspace) -> Vec<api::Credential> {
    let known = match &workspace.status {
        Some(status) => status.credentials.as_slice(),
        None => &[],
    };
    let declared = workspace.spec.credentials.iter();
    declared.map(|it| view(it, known)).collect()
}

/// Whether its status says that its pod is older than credentials.
pub fn has_outdated_pod(workspace: &crds::Workspace) -> bool {
    let status = workspace.status.as_ref();
    status
        .and_then(|status| status.condition(condition::CREDENTIALS_USABLE))
        .is_some_and(|found| found.reason == condition::POD_OUTDATED)
}

fn view(credential: &crds::Credential, known: &[crds::CredentialStatus]) -> api::Credential {
    let status = known.iter().find(|status| {
        status.name == *credential.name && status.secret_name == *credential.secret_name
    });
    // As in a pod's answer, origins are in their usual spelling, and there are none if one cannot be read.
    let origins: api::Result<Vec<_>> = credential
        .origins
        .iter()
        .map(|origin| Ok(origin.parse::<OriginRule>()?.to_string()))
        .collect();
    api::Credential {
        name: credential.name.to_string(),
        origins: origins.unwrap_or_default(),
        typed: credential.typed,
        keys: status.map(|it| it.keys.clone()).unwrap_or_default(),
        problem: match status {
            Some(status) => status.problem.clone(),
            None => Some(UNREAD.into()),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn what_was_read_of_one_secret_is_not_said_of_the_next() {
        let declared = |name, secret| json!({"name": name, "secretName": secret, "origins": ["HTTPS://Shop.Example:443/"]});
        let read = |name| json!({"name": name, "secretName": "first", "keys": ["password"]});
        let workspace = json!({
            "metadata": {},
            "spec": {"credentials": [declared("shop", "first"), declared("mail", "second")]},
            "status": {"credentials": [read("shop"), read("mail"), read("removed")]},
        });
        let [shop, mail] = list(&from_value(workspace).unwrap()).try_into().unwrap();
        assert_eq!(shop.origins, ["https://shop.example"]);
        assert_eq!((shop.keys, shop.problem), (vec!["password".into()], None));
        assert_eq!((mail.keys, mail.problem), (vec![], Some(UNREAD.into())));
    }
}
