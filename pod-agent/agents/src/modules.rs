//! Which modules can be used, and the runner in each one's container.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use agora_api::agents::{
    AgentDescriptor, DeclaredAgents, DeclaredModule, FIRST_PARTY, PrintedToken, SCRIPTED,
    Unavailability, is_model_key,
};
use agora_api::{Code, Error, Result, check_name};
use agora_runner::{Command, Root, Runner};
use parking_lot::Mutex;

/// How long a listing waits for a container that is not up.
pub(crate) const GLANCE: Duration = Duration::from_secs(2);

/// Gives the runner of the module with this id. It is called once for each.
pub type Connect = Box<dyn Fn(&str) -> io::Result<Runner> + Send + Sync>;

pub type Environment = BTreeMap<String, String>;

pub struct Modules {
    connect: Connect,
    runners: Mutex<BTreeMap<String, Runner>>,
    /// Module ids with programs that are known to be there.
    found: Mutex<BTreeSet<(String, String)>>,
}

/// A module that is enabled, with its container up.
#[derive(Clone)]
pub struct Module {
    pub spec: DeclaredModule,
    pub runner: Runner,
}

#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Session,
    Launch,
}

struct Obstacle {
    kind: Unavailability,
    detail: String,
    remedy: String,
}

impl Modules {
    pub fn new(connect: Connect) -> Self {
        Self {
            connect,
            runners: Mutex::default(),
            found: Mutex::default(),
        }
    }

    /// A module that is switched off later keeps its runner, so that running agents can finish. Gives those that are new.
    pub fn connect(&self, declared: &DeclaredAgents) -> Vec<Module> {
        let mut new = Vec::new();
        let mut runners = self.runners.lock();
        for module in offered(declared).filter(|module| module.enabled && !module.restart_required)
        {
            if !runners.contains_key(&module.id) && check_name("module", &module.id).is_ok() {
                match (self.connect)(&module.id) {
                    Ok(runner) => {
                        runners.insert(module.id.clone(), runner.clone());
                        let spec = module.clone();
                        new.push(Module { spec, runner });
                    }
                    Err(error) => {
                        tracing::warn!(module = module.id, %error, "could not reach a module's runner")
                    }
                }
            }
        }
        new
    }

    pub fn runners(&self) -> Vec<Runner> {
        self.runners.lock().values().cloned().collect()
    }

    /// Waits up to `patience` for the module's container.
    pub async fn get(
        &self,
        declared: &DeclaredAgents,
        id: &str,
        purpose: Purpose,
        patience: Duration,
    ) -> Result<Module> {
        check_known(declared, id)?;
        self.inspect(declared, id, purpose, patience).await.map_err(
            |Obstacle { detail, remedy, .. }| {
                Error::new(Code::Conflict, format!("{detail}; {remedy}"))
            },
        )
    }

    /// The first-party modules, whatever their state, then every other one that is on and speaks ACP.
    pub async fn describe(&self, declared: &DeclaredAgents) -> Vec<AgentDescriptor> {
        let others = offered(declared).filter(|module| module.enabled && module.acp.is_some());
        let others = others
            .map(|module| module.id.as_str())
            .filter(|id| first_party(id).is_none());
        let describe = async |id: &str| {
            let obstacle = self
                .inspect(declared, id, Purpose::Session, GLANCE)
                .await
                .err();
            AgentDescriptor {
                id: id.into(),
                display_name: display_name(declared, id),
                available: obstacle.is_none(),
                unavailability: obstacle.as_ref().map(|obstacle| obstacle.kind),
                detail: obstacle.as_ref().map(|obstacle| obstacle.detail.clone()),
                remedy: obstacle.map(|obstacle| obstacle.remedy),
            }
        };
        let mut rows = Vec::new();
        for id in FIRST_PARTY.map(|(id, _)| id).into_iter().chain(others) {
            rows.push(describe(id));
        }
        futures::future::join_all(rows).await
    }

    async fn inspect(
        &self,
        declared: &DeclaredAgents,
        id: &str,
        purpose: Purpose,
        patience: Duration,
    ) -> Result<Module, Obstacle> {
        let spec = usable(declared, id)?;
        let missing = |detail, remedy| Obstacle {
            kind: Unavailability::ExecutableNotFound,
            detail,
            remedy,
        };
        let (use_for, command) = match purpose {
            Purpose::Session => ("sessions", spec.acp.as_ref().map(|acp| &acp.command)),
            Purpose::Launch => (
                "launches",
                spec.launch.as_ref().map(|launch| &launch.command),
            ),
        };
        let fix = || format!("correct the module's image or its command for {use_for}");
        let program = command.and_then(|command| command.first());
        let program = program
            .ok_or_else(|| missing(format!("module {id} has no command for {use_for}"), fix()))?;

        let down = || {
            missing(
                format!("the container of module {id} is not up"),
                "wait, or look at the pod's events".into(),
            )
        };
        let runner = self.runners.lock().get(id).cloned().ok_or_else(down)?;
        tokio::time::timeout(patience, runner.connected())
            .await
            .map_err(|_| down())?
            .map_err(|_| down())?;
        let module = Module {
            spec: spec.clone(),
            runner,
        };
        match self.has_program(&module, program).await {
            true => Ok(module),
            false => Err(missing(
                format!("module {id} has no executable {program:.200}"),
                fix(),
            )),
        }
    }

    /// An image without a shell cannot be asked, so starting the program has to tell.
    async fn has_program(&self, module: &Module, program: &str) -> bool {
        let key = (module.spec.id.clone(), program.to_owned());
        if self.found.lock().contains(&key) {
            return true;
        }
        let probe = module.command(&[
            "/bin/sh",
            "-c",
            r#"test -x "$(command -v -- "$0")""#,
            program,
        ]);
        let found = module
            .runner
            .output(probe, Duration::from_secs(20))
            .await
            .map_or(true, |probe| probe.exit.success());
        self.found.lock().extend(found.then_some(key));
        found
    }
}

impl Module {
    /// Runs with the module's own home and variables.
    pub fn command(&self, words: &[impl AsRef<str>]) -> Command {
        let mut words = words.iter().map(AsRef::as_ref);
        let home = self.runner.path(Root::Profile).to_string_lossy();
        Command::new(words.next().unwrap_or_default())
            .args(words)
            .env("HOME", home)
            .envs(self.own_variables())
    }

    /// The variables that its programs get: the container's, and then the module's own.
    pub async fn environment(&self) -> Result<Environment> {
        let mut environment = self.container_variables().await?;
        environment.extend(self.own_variables());
        Ok(environment)
    }

    pub async fn container_sets(&self, variable: &str) -> Result<bool> {
        let variables = self.container_variables().await?;
        Ok(variables
            .get(variable)
            .is_some_and(|value| !value.is_empty()))
    }

    pub fn printed_token(&self) -> Option<&PrintedToken> {
        printed_token(&self.spec)
    }

    /// A base URL is among these, since a program that has no relay goes there by itself.
    fn own_variables(&self) -> Environment {
        let mut variables = self.spec.env.clone();
        for (name, value) in &self.spec.model_settings {
            if !is_model_key(name) {
                variables.insert(name.clone(), value.expose().into());
            }
        }
        variables
    }

    async fn container_variables(&self) -> Result<Environment> {
        let failed = |error| {
            Error::io(
                format!("could not read the variables of module {}", self.spec.id),
                &error,
            )
        };
        let inherited = self.runner.environment().await.map_err(failed)?;
        Ok(inherited.into_iter().collect())
    }
}

/// How the module's login command gives a token, if it prints one.
pub fn printed_token(module: &DeclaredModule) -> Option<&PrintedToken> {
    module.login.as_ref()?.token.as_ref()
}

/// Every declared module, but the scripted one outside development mode.
pub fn offered(declared: &DeclaredAgents) -> impl Iterator<Item = &DeclaredModule> {
    declared
        .modules
        .iter()
        .filter(|module| module.id != SCRIPTED || declared.switches.development)
}

pub fn display_name(declared: &DeclaredAgents, id: &str) -> String {
    let given = offered(declared)
        .find(|module| module.id == id)
        .and_then(|module| module.display_name.as_deref());
    given.or(first_party(id)).unwrap_or(id).into()
}

pub fn check_known(declared: &DeclaredAgents, id: &str) -> Result<()> {
    if first_party(id).is_some() || offered(declared).any(|module| module.id == id) {
        return Ok(());
    }
    let enabled: Vec<_> = offered(declared)
        .filter(|module| module.enabled)
        .map(|module| module.id.as_str())
        .collect();
    let enabled = if enabled.is_empty() {
        "none".into()
    } else {
        enabled.join(", ")
    };
    Err(Error::invalid(format!(
        "there is no module {id:.80?}; enabled here: {enabled}"
    )))
}

fn first_party(id: &str) -> Option<&'static str> {
    FIRST_PARTY
        .iter()
        .find(|(known, _)| *known == id)
        .map(|(_, name)| *name)
}

fn usable<'a>(declared: &'a DeclaredAgents, id: &str) -> Result<&'a DeclaredModule, Obstacle> {
    use Unavailability::{CapabilityNotEnabled, ExecutableNotFound, RestartRequired};
    let (kind, detail, remedy) = match offered(declared).find(|module| module.id == id) {
        None => (
            CapabilityNotEnabled,
            format!("module {id} is not enabled for this workspace"),
            "add it to the modules that the workspace may use, and enable it if it is off".into(),
        ),
        Some(module) if !module.enabled => (
            CapabilityNotEnabled,
            format!("module {id} is not enabled"),
            "enable it as an administrator of the whole cluster".into(),
        ),
        Some(DeclaredModule {
            problem: Some(problem),
            ..
        }) => (
            ExecutableNotFound,
            format!("module {id} cannot run: {problem}"),
            "correct that, then suspend and resume the workspace".into(),
        ),
        Some(module) if module.restart_required => (
            RestartRequired,
            format!("module {id} was enabled after this workspace started"),
            "suspend and resume the workspace".into(),
        ),
        Some(module) => return Ok(module),
    };
    Err(Obstacle {
        kind,
        detail,
        remedy,
    })
}
