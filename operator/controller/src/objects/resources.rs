//! What each container of a workspace's pod requests and may use.
//!
//! Schedulers and autoscalers see only requests, so those must be near what is really used. Every container has every
//! limit, since a quota on limits refuses a pod that lacks one.

use agora_crds::Budget;
use serde_json::{Value, json};

use crate::pod_settings::{PodSettings, Shares};

/// What a desktop with one plain page uses.
const LEAST_DESKTOP_MB: u32 = 384;
/// The kubelet counts a container's logs as scratch space, and by default keeps 50 MiB of them.
const LOGS_MB: u32 = 128;
/// Most workspaces keep almost nothing in /tmp, so a container requests only this part of its limit.
const SCRATCH_REQUEST_DIVISOR: u32 = 16;

#[derive(Clone, Copy)]
pub struct Limits {
    pub millicores: u32,
    pub memory_mb: u32,
    pub scratch_mb: u32,
}

impl Limits {
    pub const COPY_RUNNER: Self = Self {
        millicores: 500,
        memory_mb: 128,
        scratch_mb: 64,
    };

    /// It has no more processor than the smallest `agent`, so that a LimitRange which admits a member admits this too.
    pub const KEEPER: Self = Self {
        millicores: 500,
        memory_mb: 256,
        scratch_mb: 0,
    };

    /// It follows the budget, so that a LimitRange which admits the desktop admits this too. The live view's encoder
    /// needs half a core, and has no use for more than two.
    pub fn agent(budget: &Budget) -> Self {
        Self {
            millicores: (budget.cpu_percent * 10).clamp(500, 2000),
            memory_mb: 1024,
            scratch_mb: 256,
        }
    }

    pub fn desktop(budget: &Budget, settings: &PodSettings) -> Self {
        Self {
            millicores: budget.cpu_percent * 10,
            memory_mb: budget.memory_mb,
            scratch_mb: settings.scratch_mb,
        }
    }

    /// A container's `resources`.
    pub fn resources(self, shares: Shares) -> Value {
        self.requesting(shares, share(self.memory_mb, shares.memory_percent))
    }

    /// The same with a request for memory of the caller's choosing.
    pub fn requesting(self, shares: Shares, memory_mb: u32) -> Value {
        let storage_mb = self.scratch_mb + LOGS_MB;
        json!({
            "requests": {
                "cpu": format!("{}m", share(self.millicores, shares.cpu_percent)),
                "memory": mebibytes(memory_mb),
                "ephemeral-storage": mebibytes(storage_mb / SCRATCH_REQUEST_DIVISOR),
            },
            "limits": {
                "cpu": format!("{}m", self.millicores),
                "memory": mebibytes(self.memory_mb),
                "ephemeral-storage": mebibytes(storage_mb),
            },
        })
    }
}

/// The desktop's request for memory, in MiB: its share of the budget, or what it needed in its last run if that is more.
pub fn desktop_request_mb(budget: &Budget, shares: Shares, last_peak_mb: Option<u32>) -> u32 {
    share(budget.memory_mb, shares.memory_percent)
        .max(LEAST_DESKTOP_MB)
        .max(last_peak_mb.unwrap_or(0))
        .min(budget.memory_mb)
}

pub fn mebibytes(count: u32) -> String {
    format!("{count}Mi")
}

fn share(limit: u32, percent: u32) -> u32 {
    let part = (u64::from(limit) * u64::from(percent)).div_ceil(100);
    u32::try_from(part).unwrap_or(limit)
}
