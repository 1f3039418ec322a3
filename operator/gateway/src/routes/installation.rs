//! What holds for the whole installation: agent modules, and the autonomy switch.
//!
//! These calls are rare, so they go straight to the API server and every replica gives the same answer.

use agora_api::agents::{Autonomy, FIRST_PARTY, Module, SCRIPTED, SetEnabled, Switches};
use agora_api::{Code, Error, Result, check_name};
use agora_common::autonomy::{ENABLED, is_on, map_name};
use agora_crds::AgentModule;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::DeserializeGuard;
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::call::Call;
use crate::gateway::ask_kubernetes;

fn is_offered(id: &str) -> bool {
    id != SCRIPTED || Switches::from_env(false).development
}

fn view(object: AgentModule) -> Module {
    let (id, spec) = (object.name_any(), object.spec);
    Module {
        display_name: spec.display_name.unwrap_or_else(|| id.clone()),
        enabled: spec.enabled,
        image: Some(spec.image.0),
        acp: spec.acp.is_some(),
        launch: spec.launch.is_some(),
        id,
    }
}

/// The first-party modules are listed even if their objects are missing.
pub async fn modules(call: &Call) -> Result<Vec<Module>> {
    let objects = Api::<DeserializeGuard<AgentModule>>::all(call.gateway.kube.clone());
    let objects = ask_kubernetes("list the modules", objects.list(&ListParams::default())).await?;
    let mut modules: Vec<_> = objects
        .into_iter()
        .filter_map(agora_common::watch::decoded)
        .map(view)
        .collect();
    modules.retain(|module| is_offered(&module.id));
    for (id, name) in FIRST_PARTY {
        if modules.iter().all(|module| module.id != id) {
            let (id, display_name) = (id.into(), name.into());
            modules.push(Module {
                id,
                display_name,
                enabled: false,
                image: None,
                acp: false,
                launch: false,
            });
        }
    }
    modules.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(modules)
}

pub async fn switch_module(call: &Call) -> Result<Module> {
    let id = call.id_in_path();
    let SetEnabled { enabled } = call.json()?;
    check_name("the module", id)?;
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("there is no module {id}; apply an AgentModule of that name"),
        )
    };
    if !is_offered(id) {
        return Err(missing());
    }
    let objects = Api::all(call.gateway.kube.clone());
    let patch = Patch::Merge(json!({"spec": {"enabled": enabled}}));
    let object = ask_kubernetes(
        "switch the module",
        objects.patch(id, &PatchParams::default(), &patch),
    )
    .await;
    object.map(view).map_err(|error| {
        if error.code == Code::NotFound {
            missing()
        } else {
            error
        }
    })
}

fn store(call: &Call) -> (Api<ConfigMap>, String) {
    let settings = &call.gateway.settings;
    (
        Api::namespaced(call.gateway.kube.clone(), &settings.namespace),
        map_name(&settings.release),
    )
}

pub async fn autonomy(call: &Call) -> Result<Autonomy> {
    let (maps, name) = store(call);
    let stored = ask_kubernetes("read the autonomy switch", maps.get_opt(&name)).await?;
    checklist(call, stored.as_ref().is_some_and(is_on)).await
}

pub async fn switch_autonomy(call: &Call) -> Result<Autonomy> {
    let (maps, name) = store(call);
    let SetEnabled { enabled } = call.json()?;
    let data = json!({ENABLED: enabled.to_string()});
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    let params = PatchParams::apply("agora-gateway").force();
    ask_kubernetes(
        "store the autonomy switch",
        maps.patch(&name, &params, &Patch::Apply(map)),
    )
    .await?;
    checklist(call, enabled).await
}

async fn checklist(call: &Call, stored: bool) -> Result<Autonomy> {
    let mut workspaces = call
        .gateway
        .cache
        .workspaces()
        .into_iter()
        .filter_map(|workspace| workspace.object());
    let has_host = workspaces.any(|workspace| {
        workspace
            .status
            .as_ref()
            .and_then(|status| status.autonomy.as_ref())
            .is_some_and(|status| status.host_authorized)
    });
    let has_agent = modules(call)
        .await?
        .iter()
        .any(|module| module.enabled && module.acp);
    let unless = |holds: bool, remedy: &str| {
        if holds {
            Ok(())
        } else {
            Err(remedy.to_owned())
        }
    };
    Ok(Switches::from_env(stored).checklist(
        unless(
            has_host,
            "connect a workspace to GitHub, in its manifest or with PUT W/agent/host-connection",
        ),
        unless(
            has_agent,
            "enable a module that speaks ACP, in the dashboard or with PUT /v1/modules/{id}",
        ),
    ))
}
