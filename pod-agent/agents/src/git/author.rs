//! Whose name is on the commits that agents make. Git refuses to commit without one, and cannot guess one in a pod.

use std::path::Path;
use std::time::Duration;

use agora_api::agents::Author;
use agora_runner::Command;

use crate::context::Context;
use crate::modules::Module;

const PATIENCE: Duration = Duration::from_secs(10);
const ROLES: [&str; 2] = ["AUTHOR", "COMMITTER"];

pub type Variables = Vec<(String, String)>;

impl Context {
    /// For a program that works in `folder`, in `module` or else in the `desktop` container. The Workspace's author
    /// comes first, then the one that git has there anyway, and then Agora's own.
    pub async fn author_variables(&self, module: Option<&Module>, folder: &Path) -> Variables {
        if self.declared_author().is_some() {
            return self.own_author_variables();
        }
        let mut missing = Vec::new();
        for role in ROLES {
            let ident = format!("GIT_{role}_IDENT");
            let words = ["git", "-c", "user.useConfigOnly=true", "var", &ident];
            let (runner, command) = match module {
                Some(module) => (&module.runner, module.command(&words)),
                None => (
                    &self.desktop,
                    Command::new("git").args(words.into_iter().skip(1)),
                ),
            };
            let asked = runner.output(command.current_dir(folder), PATIENCE).await;
            if !asked.is_ok_and(|output| output.exit.success()) {
                missing.extend(variables(role, &Author::default()));
            }
        }
        missing
    }

    /// For the commits that Agora makes itself.
    pub fn own_author_variables(&self) -> Variables {
        let author = self.declared_author().unwrap_or_default();
        ROLES
            .iter()
            .flat_map(|role| variables(role, &author))
            .collect()
    }

    fn declared_author(&self) -> Option<Author> {
        self.declared().repository.as_ref()?.author.clone()
    }
}

fn variables(role: &str, Author { name, email }: &Author) -> [(String, String); 2] {
    [
        (format!("GIT_{role}_NAME"), name.clone()),
        (format!("GIT_{role}_EMAIL"), email.clone()),
    ]
}
