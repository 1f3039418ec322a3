//! The tokens that modules' login commands have printed, which are kept where no program can read them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use agora_api::agents::Secret;
use agora_api::{Error, Result};
use agora_runner::Root;

use crate::Stored;
use crate::modules::Module;

pub const FILE: &str = "sign-ins.json";
/// Where version 0.1 kept a token, in the module's own home.
const FILE_IN_HOME: &str = ".agora-token";
const TOKEN_BYTES: usize = 16 << 10;

pub struct SignIns {
    /// By the module's id.
    tokens: Stored<BTreeMap<String, Secret>>,
}

impl SignIns {
    pub fn open(state: &Path) -> Result<Self> {
        let tokens = Stored::open(state.join(FILE))?;
        Ok(Self { tokens })
    }

    pub fn token(&self, module: &str) -> Option<Secret> {
        self.tokens.get().get(module).cloned()
    }

    pub async fn keep(&self, module: &str, token: &str) -> Result<()> {
        agora_api::limits::check_size("the sign-in's token", token, TOKEN_BYTES)?;
        let (module, token) = (module.to_owned(), Secret(token.into()));
        self.tokens
            .update(move |tokens| drop(tokens.insert(module, token)))
            .await
    }

    /// Takes over a token that is in the module's home. The file goes only once its token is on disk here.
    ///
    /// Programs can write that file too, so it never replaces a token that is already kept.
    pub async fn move_from_home(&self, module: &Module) -> Result<()> {
        let Some(printed) = module.printed_token() else {
            return Ok(());
        };
        let Ok(file) = module.runner.read(Root::Profile, FILE_IN_HOME).await else {
            return Ok(());
        };
        let token = Secret(String::from_utf8_lossy(&file).trim().into());
        if !token.expose().starts_with(&printed.prefix) || token.expose().len() > TOKEN_BYTES {
            return Ok(());
        }
        let id = module.spec.id.clone();
        self.tokens
            .update(move |tokens| {
                tokens.entry(id).or_insert(token);
            })
            .await?;
        match module.runner.remove(Root::Profile, FILE_IN_HOME).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(
                format!("could not remove {FILE_IN_HOME} from the module's home"),
                &error,
            )),
            _ => Ok(()),
        }
    }
}
