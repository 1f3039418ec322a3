//! The catalogue of HTTP routes. The gateway and the pod-agent serve no API route that is not here.

use http::Method;

use super::{
    Action, Cursors, DeleteQuery, LogsQuery, Payload, People, Route, Target, WorkspacesQuery,
};
use crate::agents::*;
use crate::stream::{StreamAnswer, StreamOffer};
use crate::tools::Arguments;
use crate::*;

/// Declares [`RouteId`] and the row of each of its variants.
///
/// A row must give its summary, name, method and path, and then its [`Target`], [`Action`] and
/// [`People`]. The methods of [`Route`] that follow add the rest. Without them, the route wakes
/// its workspace, takes no cursor's or viewer's token, and does not upgrade.
macro_rules! catalogue {
    ($(
        #[doc = $summary:literal]
        $id:ident: $method:ident $path:literal ($target:ident, $action:ident, $people:expr)
            $(.$option:ident $(::<$schema:ty>)? ($($argument:expr)?))*;
    )+) => {
        /// The identity of a route. Its name is also the route's `operationId`, so renaming a
        /// variant renames a method in every generated client.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum RouteId {
            $(#[doc = $summary] $id,)+
        }

        impl RouteId {
            pub const ALL: &[Self] = &[$(Self::$id,)+];
        }

        pub(super) fn rows() -> Vec<Route> {
            vec![$(
                Route {
                    id: RouteId::$id,
                    method: Method::$method,
                    path: $path,
                    summary: $summary.trim_start(),
                    target: Target::$target,
                    action: Action::$action,
                    people: $people,
                    cursors: Cursors::None,
                    takes_viewer_tokens: false,
                    takes_query_token: false,
                    upgrades: false,
                    is_live_view: false,
                    wakes: true,
                    reads_history: false,
                    query: None,
                    body: None,
                    reply: Payload::Other("application/json"),
                    status: 200,
                }
                $(.$option $(::<$schema>)? ($($argument)?))*,
            )+]
        }
    };
}

const ANYONE: People = People::Anyone;
const SIGNED_IN: People = People::SignedIn;
const VIEWERS: People = People::With(Role::Viewer);
const OPERATORS: People = People::With(Role::Operator);
const ADMINS: People = People::With(Role::Admin);

const MANAGER: &[Permission] = &[Permission::Workspace];
const PARENT: &[Permission] = &[Permission::Spawn];
const WATCHER: &[Permission] = &[Permission::Desktop];
const FILES: &[Permission] = crate::tools::files::FILE_PERMISSIONS;
const AUTOMATION: &[Permission] = &[Permission::Cdp];

const BYTES: &str = "application/octet-stream";

catalogue! {
    // The server and the caller

    /// Say whether the server is up
    GetHealth: GET "/v1/health" (NotInUrl, Describe, ANYONE)
        .any_cursor().never_wakes().gives::<Health>();

    /// Describe the caller
    GetMe: GET "/v1/me" (NotInUrl, Describe, SIGNED_IN)
        .any_cursor().never_wakes().gives::<Me>();

    /// Describe the server
    GetSystem: GET "/v1/system" (NotInUrl, Describe, SIGNED_IN)
        .any_cursor().never_wakes().gives::<System>();

    /// Get this API's OpenAPI document
    GetOpenApi: GET "/v1/openapi.json" (NotInUrl, Describe, SIGNED_IN)
        .any_cursor().never_wakes();

    // Share links

    /// Make a share link; `control` needs an operator
    CreateShareLink: POST "/v1/viewer-tokens" (NotInUrl, Change, VIEWERS)
        .never_wakes().takes::<NewViewerToken>().gives::<ViewerToken>().status(201);

    /// List a workspace's live share links
    ListShareLinks: GET "/v1/viewer-tokens" (WorkspaceInQuery, Describe, VIEWERS)
        .never_wakes().query::<ShareLinksQuery>().gives::<List<ShareLink>>();

    /// End a share link; another's needs an operator
    DeleteShareLink: DELETE "/v1/viewer-tokens/{id}" (NotInUrl, Change, VIEWERS)
        .never_wakes().gives::<ShareLink>();

    // Data that outlives workspaces

    /// List the volumes that deleted workspaces left
    ListRetainedVolumes: GET "/v1/retained-volumes" (NotInUrl, Describe, VIEWERS)
        .never_wakes().query::<NamespaceQuery>().gives::<List<RetainedVolume>>();

    /// Delete the volume that a deleted workspace left
    DeleteRetainedVolume: DELETE "/v1/retained-volumes/{id}" (NotInUrl, Change, ADMINS)
        .never_wakes().gives::<RetainedVolume>();

    /// List named profiles
    ListProfiles: GET "/v1/profiles" (NotInUrl, Describe, VIEWERS)
        .never_wakes().query::<NamespaceQuery>().gives::<List<Profile>>();

    /// Delete a named profile that no workspace uses
    DeleteProfile: DELETE "/v1/profiles/{id}" (NotInUrl, Change, ADMINS)
        .never_wakes().gives::<Profile>();

    /// List pools
    ListPools: GET "/v1/pools" (NotInUrl, Describe, VIEWERS)
        .never_wakes().query::<NamespaceQuery>().gives::<List<Pool>>();

    // Workspaces

    /// List workspaces
    ListWorkspaces: GET "/v1/workspaces" (NotInUrl, Describe, VIEWERS)
        .any_cursor().never_wakes().query::<WorkspacesQuery>().gives::<List<Workspace>>();

    /// Create a workspace
    CreateWorkspace: POST "/v1/workspaces" (NotInUrl, Change, ADMINS)
        .cursors_with(MANAGER).takes::<NewWorkspace>().gives::<CreatedWorkspace>().status(201);

    /// Read a workspace
    GetWorkspace: GET "/v1/workspaces/{id}" (WorkspaceInPath, Describe, VIEWERS)
        .any_cursor().never_wakes().gives::<Workspace>();

    /// Delete a workspace
    DeleteWorkspace: DELETE "/v1/workspaces/{id}" (WorkspaceInPath, Change, ADMINS)
        .never_wakes().query::<DeleteQuery>().gives::<Workspace>();

    /// Start it
    StartWorkspace: POST "/v1/workspaces/{id}/start" (WorkspaceInPath, Change, OPERATORS)
        .any_cursor().gives::<Workspace>();

    /// Start it after a suspend
    ResumeWorkspace: POST "/v1/workspaces/{id}/resume" (WorkspaceInPath, Change, OPERATORS)
        .any_cursor().gives::<Workspace>();

    /// Save it and remove its pod
    SuspendWorkspace: POST "/v1/workspaces/{id}/suspend" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).never_wakes().gives::<Workspace>();

    /// Stop its programs, keeping their memory
    FreezeWorkspace: POST "/v1/workspaces/{id}/freeze" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).never_wakes().gives::<Workspace>();

    /// Let its programs run again
    ThawWorkspace: POST "/v1/workspaces/{id}/thaw" (WorkspaceInPath, Change, OPERATORS)
        .any_cursor().gives::<Workspace>();

    /// Take a checkpoint
    CreateCheckpoint: POST "/v1/workspaces/{id}/checkpoint" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<NewCheckpoint>().gives::<Checkpoint>().status(201);

    /// Restore a checkpoint
    RestoreCheckpoint: POST "/v1/workspaces/{id}/restore" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<Restore>().gives::<Checkpoint>();

    /// Copy it, logins and home included
    ForkWorkspace: POST "/v1/workspaces/{id}/fork" (WorkspaceInPath, Change, ADMINS)
        .cursors_with(MANAGER).takes::<Fork>().gives::<CreatedWorkspace>().status(201);

    /// Resize its screen
    ResizeScreen: POST "/v1/workspaces/{id}/resize" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<Size>().gives::<Workspace>();

    /// Change its window layout
    SetLayout: POST "/v1/workspaces/{id}/layout" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<SetLayout>().gives::<Workspace>();

    /// Take control from its agents
    TakeControl: POST "/v1/workspaces/{id}/control-take" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<TakeControl>().gives::<Takeover>();

    /// Return control, and answer requests for a person
    ReturnControl: POST "/v1/workspaces/{id}/control-return" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).takes::<ReturnControl>().gives::<Workspace>();

    /// List its checkpoints
    ListCheckpoints: GET "/v1/workspaces/{id}/checkpoints" (WorkspaceInPath, Read, VIEWERS)
        .any_cursor().gives::<List<Checkpoint>>();

    /// Delete a checkpoint
    DeleteCheckpoint: DELETE "/v1/workspaces/{id}/checkpoints/{checkpoint}"
        (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(MANAGER).gives::<Checkpoint>();

    /// List its locks
    ListLocks: GET "/v1/workspaces/{id}/locks" (WorkspaceInPath, Read, VIEWERS)
        .any_cursor().gives::<List<Lock>>();

    /// Read its board
    GetBoard: GET "/v1/workspaces/{id}/board" (WorkspaceInPath, Read, VIEWERS)
        .any_cursor().query::<BoardQuery>().gives::<Board>();

    /// List its tabs
    ListTabs: GET "/v1/workspaces/{id}/tabs" (WorkspaceInPath, Read, VIEWERS)
        .cursors_with(&[Permission::Browser]).gives::<List<Tab>>();

    /// List its credentials, without their values
    ListCredentials: GET "/v1/workspaces/{id}/credentials" (WorkspaceInPath, Describe, VIEWERS)
        .never_wakes().gives::<List<Credential>>();

    // The network

    /// Read its network rules
    GetNetwork: GET "/v1/workspaces/{id}/network" (WorkspaceInPath, Describe, VIEWERS)
        .any_cursor().never_wakes().gives::<Network>();

    /// Replace its network rules
    SetNetwork: PUT "/v1/workspaces/{id}/network" (WorkspaceInPath, Change, ADMINS)
        .never_wakes().takes::<Network>().gives::<Network>();

    /// Add one host to `allow`
    AllowHost: POST "/v1/workspaces/{id}/network/allow" (WorkspaceInPath, Change, ADMINS)
        .never_wakes().takes::<AllowHost>().gives::<Network>();

    /// Say whether its rules are enforced, and what they have refused
    GetNetworkStatus: GET "/v1/workspaces/{id}/network/status" (WorkspaceInPath, Describe, VIEWERS)
        .any_cursor().never_wakes().gives::<NetworkStatus>();

    // Cursors

    /// List cursors
    ListCursors: GET "/v1/cursors" (WorkspaceInQuery, Describe, VIEWERS)
        .any_cursor().never_wakes().query::<CursorsQuery>().gives::<List<Cursor>>();

    /// Create a cursor
    CreateCursor: POST "/v1/cursors" (NotInUrl, Change, OPERATORS)
        .cursors_with(PARENT).takes::<NewCursor>().gives::<CreatedCursor>().status(201);

    /// Read a cursor
    GetCursor: GET "/v1/cursors/{id}" (CursorInPath, Describe, VIEWERS)
        .any_cursor().never_wakes().gives::<Cursor>();

    /// Cancel a cursor with its subtree, and forget them
    DeleteCursor: DELETE "/v1/cursors/{id}" (CursorInPath, Change, OPERATORS)
        .cursors_with(PARENT).gives::<Cursor>();

    /// Read a launched agent's log
    GetCursorLogs: GET "/v1/cursors/{id}/logs" (CursorInPath, Read, VIEWERS)
        .any_cursor().query::<LogsQuery>().gives_other("text/plain");

    /// Cancel it with its subtree
    CancelCursor: POST "/v1/cursors/{id}/cancel" (CursorInPath, Change, OPERATORS)
        .cursors_with(PARENT).takes::<Cancellation>().gives::<Cursor>();

    /// Pause it with its subtree
    PauseCursor: POST "/v1/cursors/{id}/pause" (CursorInPath, Change, OPERATORS)
        .cursors_with(PARENT).gives::<Cursor>();

    /// Resume it
    ResumeCursor: POST "/v1/cursors/{id}/resume" (CursorInPath, Change, OPERATORS)
        .cursors_with(PARENT).gives::<Cursor>();

    /// Put a message in its inbox
    MessageCursor: POST "/v1/cursors/{id}/message" (CursorInPath, Change, OPERATORS)
        .cursors_with(&[Permission::Message]).takes::<NewMessage>().gives::<Message>();

    /// Move it to another parent or workspace
    TransferCursor: POST "/v1/cursors/{id}/transfer" (CursorInPath, Change, OPERATORS)
        .cursors_with(PARENT).takes::<Transfer>().gives::<Cursor>();

    /// Wait until it ends
    WaitForCursor: POST "/v1/cursors/{id}/wait" (CursorInPath, Read, VIEWERS)
        .any_cursor().takes::<Wait>().gives::<Cursor>();

    // Tools, files and events

    /// Speak MCP; callers that are not cursors add `?workspace=`
    SpeakMcp: POST "/mcp" (WorkspaceInQuery, CallTool, OPERATORS)
        .any_cursor().query::<CursorsQuery>().takes::<Arguments>();

    /// Call a tool
    CallTool: POST "/v1/workspaces/{id}/tools/{tool}" (WorkspaceInPath, CallTool, OPERATORS)
        .any_cursor().takes::<Arguments>().gives::<ToolOutput>();

    /// List the home folder
    ListFiles: GET "/v1/workspaces/{id}/files" (WorkspaceInPath, Read, OPERATORS)
        .cursors_with(FILES).query::<FilesQuery>().gives::<FilePage>();

    /// Download a file, or list a folder
    DownloadFile: GET "/v1/workspaces/{id}/files/{*path}" (WorkspaceInPath, Read, OPERATORS)
        .cursors_with(FILES).query::<FilesQuery>().gives_other(BYTES);

    /// Upload a file
    UploadFile: PUT "/v1/workspaces/{id}/files/{*path}" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(FILES).query::<UploadQuery>().takes_other(BYTES).gives::<FileEntry>();

    /// Read or wait for events
    ListEvents: GET "/v1/events" (WorkspaceInQuery, Read, VIEWERS)
        .any_cursor().query::<EventsQuery>().gives::<EventPage>();

    /// Follow events; a `gap` event names any that were dropped
    FollowEvents: GET "/v1/events/stream" (WorkspaceInQuery, Read, VIEWERS)
        .any_cursor().query::<EventsQuery>().gives_other("text/event-stream");

    // What was done. A cursor reads only actions, since video shows everyone's work.

    /// Read or wait for the action log; a cursor gets its own subtree's
    ListActions: GET "/v1/workspaces/{id}/actions" (WorkspaceInPath, Read, VIEWERS)
        .any_cursor().history().query::<ActionsQuery>().gives::<ActionPage>();

    /// List the parts of its video
    ListRecordings: GET "/v1/workspaces/{id}/recordings" (WorkspaceInPath, Read, VIEWERS)
        .history().gives::<Recordings>();

    /// Download a part of its video
    GetRecording: GET "/v1/workspaces/{id}/recordings/{part}" (WorkspaceInPath, Read, VIEWERS)
        .history().gives_other("video/mp4");

    /// Download the picture of a step in a background tab
    GetPicture: GET "/v1/workspaces/{id}/pictures/{picture}" (WorkspaceInPath, Read, VIEWERS)
        .history().gives_other("image/jpeg");

    // Playwright, Puppeteer and other clients of the Chrome DevTools Protocol

    /// Speak CDP over a WebSocket, to the caller's own tabs
    SpeakCdp: GET "/v1/workspaces/{id}/cdp" (WorkspaceInPath, Change, OPERATORS)
        .cursors_with(AUTOMATION).query_token().upgrades();

    /// Describe the browser, and give the address of its WebSocket
    GetCdpVersion: GET "/v1/workspaces/{id}/cdp/json/version" (WorkspaceInPath, Read, OPERATORS)
        .cursors_with(AUTOMATION).query_token().gives::<CdpVersion>();

    // The live view

    /// Watch as H.264 over a WebSocket
    WatchH264: GET "/v1/workspaces/{id}/stream/ws" (WorkspaceInPath, Read, VIEWERS)
        .cursors_with(WATCHER).viewer_tokens().query_token().upgrades().live_view()
        .gives_other("video/h264");

    /// Watch as JPEG, over a WebSocket or in an `<img>`
    WatchJpeg: GET "/v1/workspaces/{id}/stream/jpeg" (WorkspaceInPath, Read, VIEWERS)
        .cursors_with(WATCHER).viewer_tokens().query_token().upgrades().live_view()
        .gives_other("multipart/x-mixed-replace");

    /// Watch over WebRTC
    WatchWebRtc: POST "/v1/workspaces/{id}/stream/webrtc" (WorkspaceInPath, Change, VIEWERS)
        .cursors_with(WATCHER).viewer_tokens().query_token().upgrades().live_view()
        .takes::<StreamOffer>().gives::<StreamAnswer>();

    // Modules, sessions and autonomy. No cursor may call any of these, so an agent cannot answer
    // its own permission requests or change its policy.

    /// List agent modules
    ListModules: GET "/v1/modules" (NotInUrl, Describe, SIGNED_IN)
        .never_wakes().gives::<List<Module>>();

    /// Switch a module on or off, for every namespace
    SwitchModule: PUT "/v1/modules/{id}" (NotInUrl, Change, ADMINS)
        .never_wakes().takes::<SetEnabled>().gives::<Module>();

    /// Read the autonomy checklist
    GetAutonomy: GET "/v1/autonomy" (NotInUrl, Describe, SIGNED_IN)
        .never_wakes().gives::<Autonomy>();

    /// Switch autonomy on or off, for every namespace
    SwitchAutonomy: PUT "/v1/autonomy" (NotInUrl, Change, ADMINS)
        .never_wakes().takes::<SetEnabled>().gives::<Autonomy>();

    /// Read its session, agents and history
    GetAgentOverview: GET "/v1/workspaces/{id}/agent" (WorkspaceInPath, Read, VIEWERS)
        .gives::<AgentOverview>();

    /// Start a session, replacing the current one
    StartAgentSession: POST "/v1/workspaces/{id}/agent" (WorkspaceInPath, Change, OPERATORS)
        .takes::<StartSession>().gives::<AgentSession>();

    /// Stop the session
    StopAgentSession: DELETE "/v1/workspaces/{id}/agent" (WorkspaceInPath, Change, OPERATORS)
        .gives::<AgentSession>();

    /// Resume a session from the history
    ResumeAgentSession: POST "/v1/workspaces/{id}/agent/sessions/{sid}/resume"
        (WorkspaceInPath, Change, OPERATORS)
        .gives::<AgentSession>();

    /// Read a page of a session's transcript
    GetAgentTranscript: GET "/v1/workspaces/{id}/agent/sessions/{sid}/transcript"
        (WorkspaceInPath, Read, VIEWERS)
        .query::<TranscriptQuery>().gives::<TranscriptPage>();

    /// Begin a turn
    PromptAgent: POST "/v1/workspaces/{id}/agent/messages" (WorkspaceInPath, Change, OPERATORS)
        .takes::<Prompt>().gives::<AgentSession>().status(202);

    /// Cancel the turn or the sign-in
    CancelAgentTurn: POST "/v1/workspaces/{id}/agent/cancel" (WorkspaceInPath, Change, OPERATORS)
        .gives::<AgentSession>();

    /// Answer a permission request
    AnswerAgentPermission: POST "/v1/workspaces/{id}/agent/permissions"
        (WorkspaceInPath, Change, OPERATORS)
        .takes::<PermissionAnswer>().gives::<AgentSession>();

    /// Run the module's login command
    AuthenticateAgent: POST "/v1/workspaces/{id}/agent/authenticate"
        (WorkspaceInPath, Change, OPERATORS)
        .gives::<AgentSession>().status(202);

    /// Read the sign-in's link and device code
    GetAgentLogin: GET "/v1/workspaces/{id}/agent/login" (WorkspaceInPath, Read, OPERATORS)
        .gives::<SignIn>();

    /// Give the login command a pasted code
    SendAgentLoginCode: POST "/v1/workspaces/{id}/agent/login/code"
        (WorkspaceInPath, Change, OPERATORS)
        .takes::<LoginCode>().gives::<AgentSession>().status(202);

    /// Follow the session; each `data` is an `AgentEvent`
    FollowAgentEvents: GET "/v1/workspaces/{id}/agent/events" (WorkspaceInPath, Read, VIEWERS)
        .query::<AgentEventsQuery>().gives_other("text/event-stream");

    /// Read its bound agent
    GetAgentBinding: GET "/v1/workspaces/{id}/agent/binding" (WorkspaceInPath, Read, VIEWERS)
        .gives::<Binding>();

    /// Bind or unbind an agent
    SetAgentBinding: PUT "/v1/workspaces/{id}/agent/binding" (WorkspaceInPath, Change, ADMINS)
        .takes::<Binding>().gives::<Binding>();

    /// Read its policy
    GetAgentPolicy: GET "/v1/workspaces/{id}/agent/policy" (WorkspaceInPath, Read, VIEWERS)
        .gives::<Policy>();

    /// Replace its policy
    SetAgentPolicy: PUT "/v1/workspaces/{id}/agent/policy" (WorkspaceInPath, Change, ADMINS)
        .takes::<Policy>().gives::<Policy>();

    /// Read its role
    GetAgentRole: GET "/v1/workspaces/{id}/agent/role" (WorkspaceInPath, Read, VIEWERS)
        .gives::<AgentRole>();

    /// Replace its role, from the next session on
    SetAgentRole: PUT "/v1/workspaces/{id}/agent/role" (WorkspaceInPath, Change, ADMINS)
        .takes::<AgentRole>().gives::<AgentRole>();

    /// Read what becomes of its completed work
    GetDelivery: GET "/v1/workspaces/{id}/agent/delivery" (WorkspaceInPath, Read, VIEWERS)
        .gives::<DeliverySetting>();

    /// Set what becomes of its completed work
    SetDelivery: PUT "/v1/workspaces/{id}/agent/delivery" (WorkspaceInPath, Change, ADMINS)
        .takes::<DeliverySetting>().gives::<DeliverySetting>();

    /// Read its connection to GitHub
    GetHostConnection: GET "/v1/workspaces/{id}/agent/host-connection"
        (WorkspaceInPath, Read, VIEWERS)
        .gives::<HostConnectionStatus>();

    /// Disconnect it from GitHub
    DeleteHostConnection: DELETE "/v1/workspaces/{id}/agent/host-connection"
        (WorkspaceInPath, Change, ADMINS)
        .gives::<HostConnectionStatus>();

    /// Connect it to GitHub
    SetHostConnection: PUT "/v1/workspaces/{id}/agent/host-connection"
        (WorkspaceInPath, Change, ADMINS)
        .takes::<HostConnection>().gives::<HostConnectionStatus>();

    /// Read its checklist
    GetLoopActivation: GET "/v1/workspaces/{id}/agent/autonomy" (WorkspaceInPath, Read, VIEWERS)
        .gives::<Activation>();

    /// Activate or deactivate its loop
    SetLoopActivation: PUT "/v1/workspaces/{id}/agent/autonomy"
        (WorkspaceInPath, Change, OPERATORS)
        .takes::<SetActivation>().gives::<Activation>();

    /// Read its loop's state and recent runs
    GetLoop: GET "/v1/workspaces/{id}/agent/loop" (WorkspaceInPath, Read, VIEWERS)
        .gives::<LoopReport>();

    /// Read what a run changed
    GetRunDiff: GET "/v1/workspaces/{id}/agent/loop/runs/{run}/diff" (WorkspaceInPath, Read, VIEWERS)
        .gives::<RunDiff>();

    /// Download a branch of its checkout as a git bundle
    GetBundle: GET "/v1/workspaces/{id}/repository/bundle" (WorkspaceInPath, Read, OPERATORS)
        .query::<BundleQuery>().gives_other(BYTES);

    /// Look at the queue now
    RunLoop: POST "/v1/workspaces/{id}/agent/loop" (WorkspaceInPath, Change, OPERATORS)
        .gives::<LoopReport>().status(202);

    /// Cancel the run, and deactivate the loop
    CancelLoop: DELETE "/v1/workspaces/{id}/agent/loop" (WorkspaceInPath, Change, OPERATORS)
        .gives::<LoopReport>();
}
