//! What the gateway asks of a caller on each route, beyond what the route's row says.

use agora_api::Role;
use agora_api::routes::RouteId;

use crate::auth::Access;

pub struct Rule {
    rbac: Rbac,
    pub extra: Extra,
}

/// What RBAC is asked about the workspace that a call names.
enum Rbac {
    /// The caller needs the permission that stands for the route's role.
    OfRole,
    /// The route does what `kubectl` can do, so the caller needs the same permission.
    LikeKubectl(Access),
}

/// The further check for a route whose URL does not name all that the call touches.
pub enum Extra {
    None,
    /// The body names a workspace to create, in a namespace where the caller must be allowed to.
    NewWorkspace,
    /// A fork creates a workspace in its source's namespace.
    Fork,
    /// The body names the new cursor's workspace, parent or pool.
    NewCursor,
    /// The body may name a second workspace, to which the cursor moves.
    Transfer,
    /// The body names the workspace to share.
    NewShareLink,
    /// The link's id holds the id of its workspace.
    ShareLinkInPath,
    /// The path names stored data, in a namespace where the caller must be allowed to delete workspaces.
    StoredDataInPath,
    /// The call changes a setting for every namespace.
    ClusterSwitch,
}

impl Rule {
    pub fn access(&self, role: Role) -> Access {
        match self.rbac {
            Rbac::OfRole => Access::of_role(role),
            Rbac::LikeKubectl(access) => access,
        }
    }
}

#[deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]
pub fn of(route: RouteId) -> Rule {
    use Rbac::{LikeKubectl, OfRole};

    let (rbac, extra) = match route {
        RouteId::ListWorkspaces => (LikeKubectl(Access::LIST), Extra::None),
        RouteId::CreateWorkspace => (LikeKubectl(Access::CREATE), Extra::NewWorkspace),
        RouteId::GetWorkspace => (LikeKubectl(Access::GET), Extra::None),
        RouteId::DeleteWorkspace => (LikeKubectl(Access::DELETE), Extra::None),
        RouteId::ListCursors => (LikeKubectl(Access::LIST_CURSORS), Extra::None),
        RouteId::GetCursor => (LikeKubectl(Access::GET_CURSOR), Extra::None),
        RouteId::ListRetainedVolumes | RouteId::ListProfiles => {
            (LikeKubectl(Access::LIST), Extra::None)
        }
        RouteId::ListPools => (LikeKubectl(Access::LIST_POOLS), Extra::None),
        RouteId::DeleteRetainedVolume | RouteId::DeleteProfile => {
            (LikeKubectl(Access::DELETE), Extra::StoredDataInPath)
        }

        RouteId::ForkWorkspace => (OfRole, Extra::Fork),
        RouteId::CreateCursor => (OfRole, Extra::NewCursor),
        RouteId::TransferCursor => (OfRole, Extra::Transfer),
        RouteId::CreateShareLink => (OfRole, Extra::NewShareLink),
        RouteId::DeleteShareLink => (OfRole, Extra::ShareLinkInPath),
        RouteId::SwitchModule | RouteId::SwitchAutonomy => (OfRole, Extra::ClusterSwitch),

        RouteId::GetHealth
        | RouteId::GetMe
        | RouteId::GetSystem
        | RouteId::GetOpenApi
        | RouteId::ListShareLinks
        | RouteId::StartWorkspace
        | RouteId::ResumeWorkspace
        | RouteId::SuspendWorkspace
        | RouteId::FreezeWorkspace
        | RouteId::ThawWorkspace
        | RouteId::CreateCheckpoint
        | RouteId::RestoreCheckpoint
        | RouteId::ResizeScreen
        | RouteId::SetLayout
        | RouteId::TakeControl
        | RouteId::ReturnControl
        | RouteId::ListCheckpoints
        | RouteId::DeleteCheckpoint
        | RouteId::ListLocks
        | RouteId::GetBoard
        | RouteId::ListTabs
        | RouteId::ListCredentials
        | RouteId::GetNetwork
        | RouteId::SetNetwork
        | RouteId::AllowHost
        | RouteId::GetNetworkStatus
        | RouteId::DeleteCursor
        | RouteId::GetCursorLogs
        | RouteId::CancelCursor
        | RouteId::PauseCursor
        | RouteId::ResumeCursor
        | RouteId::MessageCursor
        | RouteId::WaitForCursor
        | RouteId::SpeakMcp
        | RouteId::CallTool
        | RouteId::ListFiles
        | RouteId::DownloadFile
        | RouteId::UploadFile
        | RouteId::ListEvents
        | RouteId::FollowEvents
        | RouteId::ListActions
        | RouteId::ListRecordings
        | RouteId::GetRecording
        | RouteId::GetPicture
        | RouteId::SpeakCdp
        | RouteId::GetCdpVersion
        | RouteId::WatchH264
        | RouteId::WatchJpeg
        | RouteId::WatchWebRtc
        | RouteId::ListModules
        | RouteId::GetAutonomy
        | RouteId::GetAgentOverview
        | RouteId::StartAgentSession
        | RouteId::StopAgentSession
        | RouteId::ResumeAgentSession
        | RouteId::PromptAgent
        | RouteId::CancelAgentTurn
        | RouteId::AnswerAgentPermission
        | RouteId::AuthenticateAgent
        | RouteId::GetAgentLogin
        | RouteId::SendAgentLoginCode
        | RouteId::FollowAgentEvents
        | RouteId::GetAgentTranscript
        | RouteId::GetAgentBinding
        | RouteId::SetAgentBinding
        | RouteId::GetAgentPolicy
        | RouteId::SetAgentPolicy
        | RouteId::GetAgentRole
        | RouteId::SetAgentRole
        | RouteId::GetDelivery
        | RouteId::SetDelivery
        | RouteId::GetHostConnection
        | RouteId::DeleteHostConnection
        | RouteId::SetHostConnection
        | RouteId::GetLoopActivation
        | RouteId::SetLoopActivation
        | RouteId::GetLoop
        | RouteId::GetRunDiff
        | RouteId::GetBundle
        | RouteId::RunLoop
        | RouteId::CancelLoop => (OfRole, Extra::None),
    };
    Rule { rbac, extra }
}
