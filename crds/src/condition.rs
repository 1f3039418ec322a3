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
/// With a named profile: true if the pod has the profile itself, false if it has a one-way copy.
pub const PROFILE_SHARED: &str = "ProfileShared";
/// Present when the running pod differs from the one that the next start would make.
pub const RESTART_REQUIRED: &str = "RestartRequired";
/// Present when a part of a running workspace, such as a module, does not work.
pub const DEGRADED: &str = "Degraded";
