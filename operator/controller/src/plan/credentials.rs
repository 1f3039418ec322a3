//! A workspace's credentials: what its pod is sent, and what its status says of them.
//!
//! The Secrets come from a watch, which keeps what it has while the API server cannot be reached. So a credential is
//! taken away only by a change to its Secret or to the spec. One that cannot be used holds up nothing else.

use std::collections::BTreeMap;

use agora_api::{
    MAX_CREDENTIAL_KEYS, MAX_CREDENTIAL_VALUE_BYTES, agents::Secret, link::DeclaredCredential,
};
use agora_common::credentials::{POD_WITHOUT_CREDENTIALS, has_outdated_pod};
use agora_crds::{
    Credential, CredentialStatus,
    condition::{CREDENTIALS_USABLE, POD_OUTDATED},
    label,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::json;

use super::{
    conditions::{condition, shortened},
    observed::Observed,
};

/// A pod refuses a declaration of over 8 MiB whole. The values of all credentials get this much of it, as JSON.
const MOST_KIB: usize = 1024;

type Values = BTreeMap<String, Secret>;

/// In the order of the spec. Nothing but the link may be given the result.
pub fn declared(observed: &Observed) -> Vec<DeclaredCredential> {
    let mut room = MOST_KIB << 10;
    let mut declared = Vec::new();
    for credential in &observed.workspace.spec.credentials {
        let read = values(observed, credential).and_then(|values| fit(values, &mut room));
        let (values, problem) = match read {
            Ok(values) => (values, None),
            Err(problem) => (Values::new(), Some(problem)),
        };
        declared.push(DeclaredCredential {
            name: credential.name.to_string(),
            origins: credential.origins.iter().map(ToString::to_string).collect(),
            typed: credential.typed,
            values,
            problem,
        });
    }
    declared
}

/// An error names keys, and says nothing of what they hold.
fn values(observed: &Observed, credential: &Credential) -> Result<Values, String> {
    let name = &credential.secret_name;
    let Some(secret) = observed.secrets.get(&name.0) else {
        return Err(format!(
            "the Secret {name} must exist in this namespace with the label {}=true",
            label::USABLE
        ));
    };
    let Some(data) = secret.data.as_ref().filter(|data| !data.is_empty()) else {
        return Err(format!("the Secret {name} has no keys"));
    };
    if data.len() > MAX_CREDENTIAL_KEYS {
        return Err(format!(
            "the Secret {name} has more than {MAX_CREDENTIAL_KEYS} keys"
        ));
    }
    let mut values = Values::new();
    for (key, bytes) in data {
        if bytes.0.len() > MAX_CREDENTIAL_VALUE_BYTES {
            return Err(format!(
                "the key {key} of the Secret {name} is longer than {MAX_CREDENTIAL_VALUE_BYTES} bytes"
            ));
        }
        // UTF-16 without a byte order mark can pass for UTF-8, but for its zeros.
        match str::from_utf8(&bytes.0) {
            Ok(text) if !text.contains('\0') => values.insert(key.clone(), Secret(text.into())),
            _ => {
                return Err(format!(
                    "the key {key} of the Secret {name} is not UTF-8 text"
                ));
            }
        };
    }
    Ok(values)
}

fn fit(values: Values, room: &mut usize) -> Result<Values, String> {
    let Some(left) = room.checked_sub(json!(values).to_string().len()) else {
        return Err(format!(
            "its values and those of the credentials before it are over {MOST_KIB} KiB together"
        ));
    };
    *room = left;
    Ok(values)
}

/// Each is judged by the pod's own rules, so a suspended workspace shows what a running one would.
pub fn statuses(observed: &Observed) -> Vec<CredentialStatus> {
    let named = observed.workspace.spec.credentials.iter();
    let mut statuses = Vec::new();
    for (credential, declared) in named.zip(declared(observed)) {
        let mut described = agora_credentials::describe(&declared);
        if is_pod_outdated(observed) {
            described.problem = Some(POD_WITHOUT_CREDENTIALS.into());
        }
        statuses.push(CredentialStatus {
            name: described.name,
            secret_name: credential.secret_name.to_string(),
            keys: described.keys,
            problem: described.problem.as_deref().map(shortened),
        });
    }
    statuses
}

/// The condition `CredentialsUsable`, given the result of [`statuses`].
pub fn usable(observed: &Observed, statuses: &[CredentialStatus]) -> Option<Condition> {
    let unmet = |reason, message: &str| Some(condition(CREDENTIALS_USABLE, false, reason, message));
    if statuses.is_empty() {
        return None;
    }
    if is_pod_outdated(observed) {
        return unmet(POD_OUTDATED, POD_WITHOUT_CREDENTIALS);
    }
    let mut problems = Vec::new();
    let mut reason = "InvalidCredential";
    for status in statuses {
        if let Some(problem) = &status.problem {
            problems.push(format!("credential {}: {problem}", status.name));
        }
        if !observed.secrets.contains_key(&status.secret_name) {
            reason = "SecretNotUsable";
        }
    }
    if problems.is_empty() {
        let message = "the Secret of each credential has been read";
        return Some(condition(CREDENTIALS_USABLE, true, "SecretsRead", message));
    }
    unmet(reason, &problems.join("; "))
}

/// While a pod cannot be reached, what was last known of it holds.
pub fn is_pod_outdated(observed: &Observed) -> bool {
    match observed.report() {
        Some(report) => !report.knows_credentials,
        None => observed.pod.is_some() && has_outdated_pod(&observed.workspace),
    }
}
