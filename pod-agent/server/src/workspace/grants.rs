//! The check on the names of credentials that a caller wants to grant.

use agora_api::{Actor, CredentialNames, Error, Result};
use agora_credentials::Keyring;

/// Refuses a name that the workspace does not have, which also bounds how many there are.
pub fn check_credential_names(
    keyring: &Keyring,
    actor: &Actor,
    names: &CredentialNames,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let all = keyring.list();
    let is_unknown = |name: &&String| !all.iter().any(|known| known.name == **name);
    let Some(unknown) = names.iter().find(is_unknown) else {
        return Ok(());
    };
    let (lead_in, choices) = match actor.cursor() {
        Some(id) => ("you may use", keyring.list_for(id)),
        None => ("it has", all),
    };
    let choices: Vec<_> = choices.into_iter().map(|known| known.name).collect();
    let choices = if choices.is_empty() {
        "none".into()
    } else {
        choices.join(", ")
    };
    Err(Error::invalid(format!(
        "this workspace has no credential named {unknown:.80?}; {lead_in} {choices}"
    )))
}
