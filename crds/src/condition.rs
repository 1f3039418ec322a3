//! Condition types. A condition's message says what to do about it.

/// A Workspace runs or can be woken; a Cursor can be used. While this is false, waiting does not help.
pub const READY: &str = "Ready";
/// The pod takes calls. While this is false, the reason is what it waits for.
pub const RUNNING: &str = "Running";
/// Present, and false, when the chart has turned Chromium's sandbox off.
pub const BROWSER_SANDBOXED: &str = "BrowserSandboxed";
/// Present while there is a pod: whether a program that ignores the proxy is held to the network rules too.
pub const NETWORK_ENFORCED: &str = "NetworkEnforced";
/// On a fork: whether the copy has arrived.
pub const FORKED: &str = "Forked";
/// Present while there is a pod with a named profile: whether its logins reach the other members, and theirs reach it.
pub const PROFILE_SHARED: &str = "ProfileShared";
/// The reason of a `ProfileShared` that is false only because the pod or its keeper has just started.
pub const JOINING: &str = "Joining";
/// On a pool's member until it is claimed: whether its browser has started, with its profile's logins.
pub const WARM: &str = "Warm";
/// On a Workspace that has credentials: whether all of them can be used.
pub const CREDENTIALS_USABLE: &str = "CredentialsUsable";
/// On a Cursor that asks for credentials: whether it has just those.
pub const CREDENTIALS_GRANTED: &str = "CredentialsGranted";
/// The reason of a condition that the workspace's next pod will put right.
pub const POD_OUTDATED: &str = "PodOutdated";
/// Present when the running pod differs from the one that the next start would make.
pub const RESTART_REQUIRED: &str = "RestartRequired";
/// Present when a part of a running workspace, such as a module, does not work.
pub const DEGRADED: &str = "Degraded";
