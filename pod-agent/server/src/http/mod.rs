//! The pod-agent's HTTP API.

mod auth;
mod board;
mod body;
mod cdp;
mod cursors;
mod events;
mod files;
mod history;
mod link;
mod links;
mod logging;
mod network;
mod pools;
mod stored_data;
mod streams;
mod system;
mod workspaces;

use agora_api::routes::{Route, RouteId, with_aliases};
use agora_api::{Code, Error};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Router, middleware};
use http::{Method, Uri};

pub use self::events::last_event_id;
use crate::agents::routes as agents;
use crate::workspace::{Mode, Workspace};

pub fn router(workspace: Workspace) -> Router {
    let mut api = Router::new();
    for route in Route::all() {
        api = api.route(route.path, handler(route));
    }
    let mut api = api
        .route_layer(middleware::from_fn_with_state(
            workspace.clone(),
            auth::admit,
        ))
        .merge(link::routes().route_layer(middleware::from_fn_with_state(
            workspace.clone(),
            auth::admit_controller,
        )))
        .fallback(async |method: Method, uri: Uri| {
            Error::new(
                Code::NotFound,
                format!(
                    "there is no route {method} {:.200}; see /v1/openapi.json",
                    uri.path()
                ),
            )
        })
        .layer(middleware::from_fn(agora_api::trace::identify))
        .with_state(workspace.clone());
    // In a cluster the gateway serves the viewer.
    if let Mode::Standalone { .. } = workspace.setup.mode {
        api = api.merge(agora_dashboard::viewer_router());
    }
    with_aliases(api)
}

#[deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]
fn handler(route: &Route) -> MethodRouter<Workspace> {
    let method = MethodFilter::try_from(route.method.clone())
        .expect("the catalogue has only standard methods");
    match route.id {
        RouteId::GetHealth => on(method, system::health),
        RouteId::GetMe => on(method, system::me),
        RouteId::GetSystem => on(method, system::system),
        RouteId::GetOpenApi => on(method, system::openapi),
        RouteId::SpeakMcp => on(method, system::speak_mcp),
        RouteId::CallTool => on(method, system::call_tool),

        RouteId::CreateShareLink => on(method, links::create),
        RouteId::ListShareLinks => on(method, links::list),
        RouteId::DeleteShareLink => on(method, links::remove),

        RouteId::ListRetainedVolumes => on(method, stored_data::volumes),
        RouteId::ListProfiles => on(method, stored_data::profiles),
        RouteId::ListPools => on(method, pools::list),
        RouteId::DeleteRetainedVolume | RouteId::DeleteProfile => on(method, stored_data::delete),

        RouteId::ListWorkspaces => on(method, workspaces::all),
        RouteId::CreateWorkspace => on(method, workspaces::create),
        RouteId::GetWorkspace => on(method, workspaces::read),
        RouteId::DeleteWorkspace => on(method, workspaces::delete),
        RouteId::StartWorkspace | RouteId::ResumeWorkspace | RouteId::ThawWorkspace => {
            on(method, workspaces::start)
        }
        RouteId::SuspendWorkspace => on(method, workspaces::suspend),
        RouteId::FreezeWorkspace => on(method, workspaces::freeze),
        RouteId::CreateCheckpoint => on(method, workspaces::checkpoint),
        RouteId::RestoreCheckpoint => on(method, workspaces::restore),
        RouteId::ForkWorkspace => on(method, workspaces::fork),
        RouteId::ResizeScreen => on(method, workspaces::resize),
        RouteId::SetLayout => on(method, workspaces::layout),
        RouteId::TakeControl => on(method, workspaces::take_control),
        RouteId::ReturnControl => on(method, workspaces::return_control),
        RouteId::ListCheckpoints => on(method, workspaces::checkpoints),
        RouteId::DeleteCheckpoint => on(method, workspaces::delete_checkpoint),
        RouteId::ListLocks => on(method, workspaces::locks),
        RouteId::GetBoard => on(method, board::read),
        RouteId::ListTabs => on(method, workspaces::tabs),
        RouteId::ListCredentials => on(method, workspaces::credentials),

        RouteId::GetNetwork => on(method, network::read),
        RouteId::SetNetwork => on(method, network::replace),
        RouteId::AllowHost => on(method, network::allow),
        RouteId::GetNetworkStatus => on(method, network::status),

        RouteId::ListCursors => on(method, cursors::list),
        RouteId::CreateCursor => on(method, cursors::create),
        RouteId::GetCursor => on(method, cursors::read),
        RouteId::DeleteCursor => on(method, cursors::delete),
        RouteId::GetCursorLogs => on(method, agents::logs),
        RouteId::CancelCursor => on(method, cursors::cancel),
        RouteId::PauseCursor => on(method, cursors::pause),
        RouteId::ResumeCursor => on(method, cursors::resume),
        RouteId::MessageCursor => on(method, cursors::message),
        RouteId::TransferCursor => on(method, cursors::transfer),
        RouteId::WaitForCursor => on(method, cursors::wait),

        RouteId::ListFiles => on(method, files::list_home),
        RouteId::DownloadFile => on(method, files::download),
        RouteId::UploadFile => on(method, files::upload),
        RouteId::ListEvents => on(method, events::poll),
        RouteId::FollowEvents => on(method, events::follow),
        RouteId::ListActions => on(method, history::actions),
        RouteId::ListRecordings => on(method, history::recordings),
        RouteId::GetRecording => on(method, history::recording),
        RouteId::GetPicture => on(method, history::picture),
        RouteId::SpeakCdp => on(method, cdp::speak),
        RouteId::GetCdpVersion => on(method, cdp::version),
        RouteId::WatchH264 | RouteId::WatchJpeg | RouteId::WatchWebRtc => {
            on(method, streams::watch)
        }

        RouteId::ListModules => on(method, agents::modules),
        RouteId::SwitchModule => on(method, agents::switch_module),
        RouteId::GetAutonomy => on(method, agents::autonomy),
        RouteId::SwitchAutonomy => on(method, agents::switch_autonomy),
        RouteId::GetAgentOverview => on(method, agents::overview),
        RouteId::StartAgentSession => on(method, agents::start_session),
        RouteId::StopAgentSession => on(method, agents::stop_session),
        RouteId::ResumeAgentSession => on(method, agents::resume_session),
        RouteId::PromptAgent => on(method, agents::prompt),
        RouteId::CancelAgentTurn => on(method, agents::cancel_turn),
        RouteId::AnswerAgentPermission => on(method, agents::answer_permission),
        RouteId::AuthenticateAgent => on(method, agents::authenticate),
        RouteId::GetAgentLogin => on(method, agents::login),
        RouteId::SendAgentLoginCode => on(method, agents::give_login_code),
        RouteId::FollowAgentEvents => on(method, agents::events),
        RouteId::GetAgentTranscript => on(method, agents::transcript),
        RouteId::GetAgentBinding => on(method, agents::binding),
        RouteId::SetAgentBinding => on(method, agents::set_binding),
        RouteId::GetAgentPolicy => on(method, agents::policy),
        RouteId::SetAgentPolicy => on(method, agents::set_policy),
        RouteId::GetAgentRole => on(method, agents::role),
        RouteId::SetAgentRole => on(method, agents::set_role),
        RouteId::GetDelivery => on(method, agents::delivery),
        RouteId::SetDelivery => on(method, agents::set_delivery),
        RouteId::GetHostConnection => on(method, agents::host_connection),
        RouteId::DeleteHostConnection => on(method, agents::delete_host_connection),
        RouteId::SetHostConnection => on(method, agents::set_host_connection),
        RouteId::GetLoopActivation => on(method, agents::activation),
        RouteId::SetLoopActivation => on(method, agents::set_activation),
        RouteId::GetLoop => on(method, agents::loop_report),
        RouteId::GetRunDiff => on(method, agents::run_diff),
        RouteId::GetBundle => on(method, agents::bundle),
        RouteId::RunLoop => on(method, agents::run_loop),
        RouteId::CancelLoop => on(method, agents::cancel_loop),
    }
}
