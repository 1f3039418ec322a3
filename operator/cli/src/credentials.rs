//! Listing a workspace's credentials. The API gives no values.

use agora_api::{Credential, List, WorkspaceId};
use anyhow::Result;
use reqwest::Method;

use crate::client::Client;
use crate::output::{Output, Row};

pub async fn list(client: &Client, output: Output, workspace: &WorkspaceId) -> Result<()> {
    let request = client.workspace(Method::GET, workspace, &["credentials"]);
    let credentials: List<Credential> = client.json(request).await?;
    output.list(&credentials)?;
    // A cell would cut the cause short, so each is printed whole below the table.
    if !output.json {
        for credential in &credentials.items {
            if let Some(problem) = &credential.problem {
                output.line(credential, format_args!("{}: {problem}", credential.name))?;
            }
        }
    }
    Ok(())
}

impl Row for Credential {
    const HEADINGS: &[&str] = &["CREDENTIAL", "KEYS", "TYPED", "ORIGINS"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.keys.join(","),
            if self.typed { "yes" } else { "no" }.into(),
            self.origins.join(","),
        ]
    }
}
