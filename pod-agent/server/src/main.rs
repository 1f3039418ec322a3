//! The pod-agent: one workspace's API, state and wiring.
//!
//! A request passes [`http`] for authentication, [`tools`] if it is a tool call, and [`workspace`]
//! for the operation itself. Whatever must outlast the process goes through [`state`].

mod agents;
mod caller;
mod cdp;
mod files;
mod http;
mod metrics;
mod start;
mod state;
mod tools;
mod workspace;

use std::process::ExitCode;

/// The first argument with which standalone mode starts this same program as its runner.
const AS_RUNNER: &str = "runner";
/// The argument with which a pod-agent starts this same program to make its programs' network namespace.
const AS_NAMESPACE_MAKER: &str = "namespace";

fn main() -> ExitCode {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    if first == AS_RUNNER {
        return agora_runner::serve::main(std::env::args_os().skip(2));
    }
    if first == AS_NAMESPACE_MAKER {
        return agora_runner::serve::namespace::main();
    }
    match start::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<start::Denial>() => {
            eprintln!("{error}");
            ExitCode::from(agora_api::link::EXIT_NAMESPACES_DENIED)
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
