use std::time::Duration;

use agora_api::{
    Code,
    link::{Adoption, Permit, Request},
};
use agora_crds::{Cursor, CursorSpec, CursorStatus};

use super::*;
use crate::plan::{
    observed::{OtherPod, Stray},
    requests::{Answer, answer, creators_cursor, creators_name, requested_workspace},
    transfers::{Object, Transfer, dismissal},
};

fn adoption() -> Adoption {
    Adoption {
        cursors: vec!["team.child".into()],
        parent: None,
        records: json!([]),
    }
}

fn key_of(workspace: &Workspace) -> WorkspaceKey {
    WorkspaceKey::derive(b"root", &workspace.uid().unwrap())
}

#[test]
fn a_cursor_transfers_only_into_a_workspace_that_its_own_tree_made() {
    let (from, adoption) = (workspace("demo", json!({})), adoption());
    let mut own = requested_workspace(&from, "1", "own", Default::default());
    own.metadata.uid = Some("first".into());
    own.metadata.creation_timestamp = Some(Time(NOW));
    let creator = creators_cursor(&own, &from, &Default::default(), Some("lead"));
    let is_allowed = |from: &Workspace, to: &Workspace, tree| {
        let creator = Some(&creator).filter(|creator| creator.name_any() == creators_name(to));
        Transfer {
            from,
            to,
            adoption: &adoption,
            tree,
            permit: None,
        }
        .authorise(&key_of(to), creator, NOW)
        .is_ok()
    };
    let made_again = |workspace: &Workspace| {
        let mut next = workspace.clone();
        next.metadata.uid = Some("second".into());
        next
    };

    assert!(is_allowed(&from, &own, Some("lead")));
    assert!(!is_allowed(
        &from,
        &workspace("finance", json!({})),
        Some("lead")
    ));
    assert!(!is_allowed(&from, &own, Some("another tree")));
    assert!(!is_allowed(&from, &own, None));
    assert!(!is_allowed(&from, &made_again(&own), Some("lead")));
    assert!(!is_allowed(&made_again(&from), &own, Some("lead")));
    assert!(
        !is_allowed(&own, &from, Some("lead")),
        "going back takes a person"
    );
}

#[test]
fn a_permit_admits_one_cursor_from_one_workspace_into_another_for_a_short_time() {
    let (from, to, adoption) = (
        workspace("demo", json!({})),
        workspace("finance", json!({})),
        adoption(),
    );
    let is_allowed = |signer: &Workspace, permit: &Permit| {
        let signed = key_of(signer).sign(permit);
        let transfer = Transfer {
            from: &from,
            to: &to,
            adoption: &adoption,
            tree: None,
            permit: Some(&signed),
        };
        transfer.authorise(&key_of(&to), None, NOW).is_ok()
    };
    let permit = Permit {
        from: "demo".into(),
        cursor: "team.child".into(),
        expires_at: NOW + Duration::from_secs(1),
    };

    assert!(is_allowed(&to, &permit));
    assert!(!is_allowed(&from, &permit), "a pod has its own key");
    assert!(!is_allowed(
        &to,
        &Permit {
            from: "third".into(),
            ..permit.clone()
        }
    ));
    assert!(!is_allowed(
        &to,
        &Permit {
            cursor: "team.other".into(),
            ..permit.clone()
        }
    ));
    assert!(!is_allowed(
        &to,
        &Permit {
            expires_at: NOW,
            ..permit
        }
    ));
}

fn judge(id: &str, object: Option<Cursor>) -> Result<Object, Code> {
    let (from, to, adoption) = (
        workspace("demo", json!({})),
        workspace("to", json!({})),
        adoption(),
    );
    let transfer = Transfer {
        from: &from,
        to: &to,
        adoption: &adoption,
        tree: None,
        permit: None,
    };
    transfer
        .judge(&id.into(), object.as_ref(), &Snapshot::default())
        .map_err(|error| error.code)
}

fn object(began_in: &str, is_in: &str, issuer_uid: Option<&str>) -> Option<Cursor> {
    let mut cursor = Cursor::new(
        "child",
        CursorSpec {
            workspace: Some(began_in.into()),
            ..Default::default()
        },
    );
    let issuer_uid = issuer_uid.map(Into::into);
    cursor.status = Some(CursorStatus {
        workspace: Some(is_in.into()),
        issuer_uid,
        ..Default::default()
    });
    Some(cursor)
}

#[test]
fn a_cursor_moves_only_once_its_object_says_whose_key_signed_its_token() {
    assert_eq!(judge("team.child", None), Ok(Object::NotReady));
    assert_eq!(
        judge("team.child", object("demo", "demo", None)),
        Ok(Object::NotReady)
    );
    assert_eq!(
        judge("team.child", object("demo", "demo", Some("demo"))),
        Ok(Object::ToMove)
    );
    assert_eq!(
        judge("team.child", object("demo", "to", Some("demo"))),
        Ok(Object::Settled)
    );
}

#[test]
fn a_cursor_goes_back_only_to_the_very_workspace_that_signed_its_token() {
    assert_eq!(
        judge("team.child", object("to", "demo", Some("to"))),
        Ok(Object::ToMove)
    );
    assert_eq!(
        judge("team.child", object("to", "demo", Some("an earlier one"))),
        Err(Code::Conflict)
    );
}

#[test]
fn a_pod_cannot_move_another_workspaces_cursor() {
    assert_eq!(
        judge("team.child", object("third", "third", Some("third"))),
        Err(Code::Forbidden)
    );
    assert_eq!(judge("elsewhere.child", None), Err(Code::Forbidden));
}

/// A person's transfer of `child` and `grandchild` from `demo` to `to`, which has never run.
fn permitted_transfer() -> (ObservedNamespace, Request) {
    let mut observed = namespace(&[]);
    observed.workspaces.push(workspace("to", json!({})).into());
    for name in ["child", "grandchild"] {
        let mut cursor = object("demo", "demo", Some("demo")).unwrap();
        cursor.metadata.name = Some(name.into());
        cursor.metadata.namespace = Some("team".into());
        cursor.status.as_mut().unwrap().parent = Some("old".into());
        observed.cursors.push(cursor.into());
    }
    let permit = Permit {
        from: "demo".into(),
        cursor: "team.child".into(),
        expires_at: NOW + Duration::from_secs(1),
    };
    let request = Request::Transfer {
        to: "to".into(),
        adoption: Adoption {
            cursors: vec!["team.child".into(), "team.grandchild".into()],
            ..adoption()
        },
        tree: None,
        permit: Some(observed.keys.workspace("to").sign(&permit)),
    };
    (observed, request)
}

#[test]
fn a_transfer_wakes_its_destination_once() {
    let (mut observed, request) = permitted_transfer();
    assert!(matches!(answer(&observed, "1", &request), Answer::Wake(_)));
    Arc::make_mut(&mut observed.workspaces[1])
        .annotations_mut()
        .insert(annotation::WAKE.into(), "now".into());
    assert!(matches!(answer(&observed, "1", &request), Answer::Wait));
}

#[test]
fn a_transfer_that_was_cut_off_after_its_root_moved_does_not_hand_the_records_over_again() {
    let (mut observed, request) = permitted_transfer();
    Arc::make_mut(&mut observed.workspaces[1]).status =
        from_value(json!({"phase": "Active"})).unwrap();
    observed.linked.insert("to".into());

    let Answer::Move(whole) = answer(&observed, "1", &request) else {
        panic!("no move was planned")
    };
    assert!(whole.adoption.is_some());
    let places: Vec<_> = whole
        .objects
        .iter()
        .map(|it| (it.status.workspace.as_deref(), it.status.parent.as_deref()))
        .collect();
    assert_eq!(places, [(Some("to"), None), (Some("to"), Some("old"))]);

    Arc::make_mut(&mut observed.cursors[0]).status = Some(whole.objects[0].status.clone());
    let Answer::Move(rest) = answer(&observed, "1", &request) else {
        panic!("no move was planned")
    };
    assert!(rest.adoption.is_none());
    assert_eq!(rest.objects.len(), 1);
}

#[test]
fn a_stray_is_dismissed_only_when_neither_pod_can_be_sending_it() {
    let quiet = Arc::new(Snapshot::default());
    let mut sending = Snapshot::default();
    sending
        .status
        .requests
        .insert("1".into(), permitted_transfer().1);
    let sending = Arc::new(sending);
    let is_dismissed = |own: &Snapshot, other_pod| {
        let planned = dismissal(
            own,
            &[Stray {
                id: "team.child".into(),
                other_pod,
            }],
        );
        assert_eq!(planned.recheck.is_some(), planned.cursors.is_empty());
        !planned.cursors.is_empty()
    };
    assert!(is_dismissed(&quiet, OtherPod::Absent));
    assert!(is_dismissed(&quiet, OtherPod::Reported(quiet.clone())));
    assert!(!is_dismissed(&quiet, OtherPod::Silent));
    assert!(!is_dismissed(&quiet, OtherPod::Reported(sending.clone())));
    assert!(!is_dismissed(&sending, OtherPod::Absent));
}
