//! The bounds that callers can run into.

use std::time::Duration;

use crate::{Code, Error, Result};

pub const BODY_BYTES: usize = 8 << 20;
/// What one JSON value can cost once it is parsed, which is a hundred times its size as text.
pub const VALUE_BYTES: usize = 400;
/// In one piece of JSON, so that it costs 40 MiB at most.
pub const JSON_VALUES: usize = (40 << 20) / VALUE_BYTES;
/// How long a client may take to send a body that is not a file.
pub const BODY_TIME: Duration = Duration::from_secs(30);
/// Clients give up at 60 s, so every wait ends before that.
pub const WAIT: Duration = Duration::from_secs(50);
/// How long a tool waits, or lets a program run, unless it is told otherwise.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);
/// How long an idle connection to someone else's server may be used again. Servers close theirs after
/// as little as 2 s, and a request that crosses the close is lost. It cannot be sent again, since it may have run.
pub const IDLE_CONNECTION: Duration = Duration::from_secs(1);
pub const GOAL_BYTES: usize = 16 << 10;
pub const RESULT_BYTES: usize = 64 << 10;
pub const MESSAGE_BYTES: usize = 16 << 10;
/// A progress report, a reason or a board post.
pub const NOTE_BYTES: usize = 4 << 10;
pub const NAME_BYTES: usize = 200;
pub const DEPTH: u32 = 8;
/// The most that a budget can allow one cursor as live children.
pub const CHILDREN: u32 = 1000;
pub const POLICY_RULES: usize = 128;
pub const RULE_ID_BYTES: usize = 64;
pub const RULE_SCOPES: usize = 64;
pub const SCOPE_BYTES: usize = 1024;
pub const ROLE_TOOLS: usize = 128;
/// The most prompts that a budget can allow one task of the unattended loop.
pub const TASK_TURNS: u32 = 1000;
/// The most nudges, and the most retries after a rate limit, that a budget can allow one task.
pub const TASK_REPEATS: u32 = 100;
pub const VIEWER_TOKEN_LIFE: Duration = Duration::from_secs(24 * 3600);

pub fn check_size(what: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit {
        return Err(Error::new(
            Code::TooLarge,
            format!("{what} is {} bytes, and the limit is {limit}", text.len()),
        ));
    }
    Ok(())
}

/// How long to wait when a caller asks for `wait_ms`, or for nothing.
pub fn wait(wait_ms: Option<u64>, default: Duration) -> Duration {
    wait_ms.map_or(default, Duration::from_millis).min(WAIT)
}

/// A model's service refuses a picture with a longer side than this, once a request has many pictures.
pub const PICTURE_SIDE: u32 = 2000;
/// A model's service refuses a picture of more Base64 than this.
pub const PICTURE_BYTES: usize = 5_000_000;

/// How much to shrink a picture whose points a model will click: 1 if not at all.
///
/// Services shrink a larger picture without saying so, and the model then gives the points of the smaller one.
pub fn picture_scale(width: f64, height: f64) -> f64 {
    const LONG_SIDE: f64 = 1568.0;
    const PIXELS: f64 = 1_150_000.0;
    (LONG_SIDE / width.max(height))
        .min((PIXELS / (width * height)).sqrt())
        .min(1.0)
}
