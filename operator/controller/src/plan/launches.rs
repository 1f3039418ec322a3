//! A declared Cursor's agent is launched once in the life of its manifest.
//!
//! A pod forgets its cursors when its Workspace is made again, and a restore from a backup drops every status. So the
//! launch and its ending are recorded in an annotation of the Cursor, which outlasts both.

use agora_api::{limits, link::Ending};
use agora_crds::{Cursor, CursorPhase, CursorStatus, annotation};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const CUT_SHORT: &str = "its workspace was deleted or restored before the agent gave a result";
const RESULT_LEFT_OUT: &str =
    "it ran before this workspace was made again, and its Cursor object has the result";
/// Every declaration repeats the endings, so this bounds the results in one.
const DECLARED_RESULT_BYTES: usize = 512 << 10;

/// The annotation's value. It changes twice: at the launch and at the ending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Launched {
    phase: CursorPhase,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_at: Option<Time>,
}

impl Launched {
    /// Only a pod gives a cursor its colour, and it launches the agent as it does so.
    fn shown_by(status: &CursorStatus) -> Option<Self> {
        if !status.phase.has_ended() {
            return status.color.is_some().then(|| Self {
                phase: CursorPhase::Running,
                ..Self::default()
            });
        }
        Some(Self {
            phase: status.phase,
            result: status
                .result
                .clone()
                .filter(|result| result.to_string().len() <= limits::RESULT_BYTES),
            reason: status.reason.clone(),
            ended_at: status.ended_at.clone(),
        })
    }

    /// A value that cannot be read still means that the agent was launched.
    fn noted_on(cursor: &Cursor) -> Option<Self> {
        let note = cursor.annotations().get(annotation::LAUNCHED)?;
        Some(serde_json::from_str(note).unwrap_or_default())
    }

    fn of(cursor: &Cursor) -> Option<Self> {
        cursor.spec.launch.as_ref()?;
        match Self::noted_on(cursor) {
            Some(noted) if noted.phase.has_ended() => Some(noted),
            noted => cursor.status.as_ref().and_then(Self::shown_by).or(noted),
        }
    }
}

/// Puts a launched cursor's ending back in a status that lacks it, as a restored one or a new pod's does.
pub fn keep_ending(cursor: &Cursor, status: &mut CursorStatus) {
    let Some(launched) = Launched::of(cursor).filter(|launched| launched.phase.has_ended()) else {
        return;
    };
    // An ending with no time was foreseen while there was no pod, and the pod's own account replaces it.
    if launched.ended_at.is_none() && status.ended_at.is_some() {
        return;
    }
    status.phase = launched.phase;
    status.result = launched.result;
    status.reason = launched.reason;
    status.ended_at = launched.ended_at;
    if status.usage.is_none() {
        status.usage = cursor.status.as_ref().and_then(|stored| stored.usage);
    }
}

/// The annotation that goes with `status`, unless the Cursor has it already.
pub fn new_note(cursor: &Cursor, status: &CursorStatus) -> Option<String> {
    cursor.spec.launch.as_ref()?;
    let launched = Launched::shown_by(status)
        .filter(|launched| Launched::noted_on(cursor).as_ref() != Some(launched))?;
    Some(serde_json::to_string(&launched).expect("an ending is plain data"))
}

/// The endings for one declaration, which a pod uses only for cursors that it has no record of.
#[derive(Default)]
pub struct Endings {
    result_bytes: usize,
}

impl Endings {
    pub fn of(&mut self, cursor: &Cursor) -> Option<Ending> {
        let Launched {
            phase,
            result,
            reason,
            ..
        } = Launched::of(cursor)?;
        if !phase.has_ended() {
            return Some(Ending {
                status: CursorPhase::Failed,
                result: None,
                reason: Some(CUT_SHORT.into()),
            });
        }
        let bytes = result.as_ref().map_or(0, |result| result.to_string().len());
        if self.result_bytes + bytes > DECLARED_RESULT_BYTES {
            return Some(Ending {
                status: phase,
                result: None,
                reason: Some(RESULT_LEFT_OUT.into()),
            });
        }
        self.result_bytes += bytes;
        Some(Ending {
            status: phase,
            result,
            reason,
        })
    }
}
