//! Standalone mode's `--credentials` file, which is read again when it changes.

mod exposure;
mod format;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use agora_api::link::DeclaredCredential;
use agora_credentials::Keyring;
use agora_runner::User;
use anyhow::anyhow;

/// The path is opened afresh each time, which follows a rename or a link that points elsewhere.
const READING_INTERVAL: Duration = Duration::from_millis(250);
const MAX_FILE_BYTES: usize = 1 << 20;

pub struct CredentialsFile {
    path: PathBuf,
    state_dir: PathBuf,
    /// The reading that was last acted on.
    handled: Reading,
}

#[derive(Clone, PartialEq)]
enum Reading {
    Found(Vec<u8>),
    Missing,
    Failed(String),
}

impl CredentialsFile {
    /// Returns the file with the credentials that it has now.
    pub fn open(
        path: PathBuf,
        state_dir: &Path,
    ) -> anyhow::Result<(Self, Vec<DeclaredCredential>)> {
        let mut file = Self {
            path,
            state_dir: state_dir.into(),
            handled: Reading::Missing,
        };
        file.handled = file.read();
        let parsed = match &file.handled {
            Reading::Found(bytes) => format::parse(bytes),
            Reading::Missing => Err("there is no such file".into()),
            Reading::Failed(cause) => Err(cause.clone()),
        };
        let path = file.path.display();
        let credentials =
            parsed.map_err(|cause| anyhow!("could not read the credentials in {path}: {cause}"))?;
        Ok((file, credentials))
    }

    /// Keeps `keyring` in step with the file. A pipe can be read only once, so it is not followed.
    pub fn follow(mut self, keyring: Keyring) {
        self.warn_of_problems(&keyring);
        if !self.path.is_file() {
            return;
        }
        std::thread::spawn(move || {
            let mut previous = self.handled.clone();
            loop {
                std::thread::sleep(READING_INTERVAL);
                let reading = self.read_again();
                // A file that is being saved is missing or half written for a moment, so two readings must agree.
                if reading == previous && reading != self.handled {
                    self.handled = reading.clone();
                    self.apply(&keyring);
                }
                previous = reading;
            }
        });
    }

    fn apply(&self, keyring: &Keyring) {
        let path = self.path.display();
        let parsed = match &self.handled {
            Reading::Found(bytes) => format::parse(bytes),
            Reading::Failed(cause) => Err(cause.clone()),
            Reading::Missing => {
                keyring.declare(&[]);
                tracing::warn!("{path} has gone, so its credentials are withdrawn");
                return;
            }
        };
        match parsed {
            Ok(credentials) => {
                keyring.declare(&credentials);
                tracing::info!("read the credentials in {path} again");
                self.warn_of_problems(keyring);
            }
            Err(cause) => tracing::warn!(
                "could not read the credentials in {path}, so the earlier ones stay: {cause}"
            ),
        }
    }

    fn warn_of_problems(&self, keyring: &Keyring) {
        let path = self.path.display();
        for credential in keyring.list() {
            if let Some(problem) = credential.problem {
                let name = credential.name;
                tracing::warn!("the credential {name:?} in {path} has a problem: {problem}");
            }
        }
        if self.path.is_file()
            && let Some(advice) = exposure::advice(&self.path, User::unprivileged())
        {
            tracing::warn!("the workspace's programs can read {path}; {advice}");
        }
    }

    /// Opening a pipe that has taken the file's place would wait for ever.
    fn read_again(&self) -> Reading {
        match fs::metadata(&self.path) {
            Ok(found) if !found.is_file() => Reading::Failed("it is not a file".into()),
            Ok(_) | Err(_) => self.read(),
        }
    }

    fn read(&self) -> Reading {
        if exposure::is_in_workspace(&self.path, &self.state_dir) {
            let cause = "it is among the workspace's own files, which agents can read and change; keep it elsewhere";
            return Reading::Failed(cause.into());
        }
        let mut bytes = Vec::new();
        let outcome = File::open(&self.path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        match outcome {
            Ok(length) if length > MAX_FILE_BYTES => {
                Reading::Failed(format!("it is longer than {MAX_FILE_BYTES} bytes"))
            }
            Ok(_) => Reading::Found(bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Reading::Missing,
            Err(error) => Reading::Failed(error.to_string()),
        }
    }
}
