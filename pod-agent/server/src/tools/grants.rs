//! What the `cursor_` tools say about the credentials that a cursor may use.

use agora_api::{Credential, CredentialNames, Cursor};

use super::listing;

pub(super) fn joined<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    names.join(", ")
}

/// Tells a parent which of the credentials that it `asked` for its `child` got.
pub(super) fn of_child(asked: &CredentialNames, child: &Cursor) -> Vec<String> {
    let granted = &child.grant.credentials;
    let mut lines = Vec::new();
    if !granted.is_empty() {
        lines.push(format!("It may use the credentials: {}.", joined(granted)));
    }
    let withheld = joined(asked.difference(granted));
    if !withheld.is_empty() {
        lines.push(format!(
            "It did not get these credentials, since you may not use them: {withheld}."
        ));
    }
    lines
}

/// Tells a cursor how to use its own. `usable` has those of its grant that the workspace has.
pub(super) fn of_own(own: &Cursor, usable: &[Credential]) -> Option<String> {
    let granted = &own.grant.credentials;
    if granted.is_empty() || own.status.has_ended() {
        return None;
    }
    let lines = granted.iter().map(|name| {
        match usable.iter().find(|credential| credential.name == *name) {
            Some(credential) => line(credential),
            None => format!("- {name}: the workspace has no such credential now"),
        }
    });
    let list = listing(lines, "", "a wrong key's refusal lists the right ones");
    Some(format!(
        "credentials (give browser_fill one as secret, in place of text):\n{list}"
    ))
}

fn line(credential: &Credential) -> String {
    let name = &credential.name;
    let keys = credential.keys.iter();
    let references: Vec<_> = keys.map(|key| format!("{name}.{key}")).collect();
    let mut line = if references.is_empty() {
        format!("- {name}")
    } else {
        format!("- {}", joined(&references))
    };
    if !credential.origins.is_empty() {
        line += &format!(" for {}", joined(&credential.origins));
    }
    if let Some(problem) = &credential.problem {
        line += &format!("; problem: {problem}");
    }
    line
}
