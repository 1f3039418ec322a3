use serde_json::json;

use super::*;

async fn first_event(events: &Events, after: Option<u64>) -> AgentEvent {
    let closed = CancellationToken::new();
    closed.cancel();
    let text = events
        .follow(after, closed)
        .collect::<Vec<_>>()
        .await
        .concat();
    let data = str::from_utf8(&text)
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("data: "))
        .unwrap();
    serde_json::from_str(data).unwrap()
}

#[tokio::test]
async fn ids_rise_across_a_suspend_and_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Events::open(folder.path()).unwrap();
    let events = open();
    events.push_update("{\r}");
    events.close().unwrap();

    let events = open();
    events.push_update("2");
    assert!(matches!(
        first_event(&events, None).await,
        AgentEvent {
            id: 1,
            body: AgentEventBody::SessionUpdate { .. }
        }
    ));
    assert_eq!(first_event(&events, Some(1)).await.id, 2);

    let after_crash = first_event(&open(), Some(2)).await;
    assert!(matches!(
        after_crash,
        AgentEvent {
            id: 3..,
            body: AgentEventBody::Gap
        }
    ));
}

#[tokio::test]
async fn a_stream_that_was_saved_without_transcripts_gives_each_session_its_own() {
    let reset = || json!({ "type": "reset" });
    let state = |id, state| json!({ "type": "state", "session": { "id": id, "state": state } });
    let said = || json!({ "type": "session_update", "payload": {} });
    let mut sent = [
        said(),
        state("a", "ready"),
        reset(),
        state("b", "ready"),
        said(),
        reset(),
        state("a", "starting"),
        said(),
        state("a", "ready"),
        said(),
    ];
    let mut frames = Vec::new();
    for (id, event) in (11..).zip(&mut sent) {
        event["id"] = id.into();
        frames.push(frame(id, &event.to_string()));
    }
    let folder = tempfile::tempdir().unwrap();
    let ring = json!({ "frames": frames, "bytes": 0, "last": 20, "start": 15, "session": "a" });
    save(&folder.path().join("transcript.json"), &ring).unwrap();

    for _start in 0..2 {
        let events = Events::open(folder.path()).unwrap();
        for (session, ids) in [("a", &[10, 11, 20][..]), ("b", &[15])] {
            let page = events.page(session, None).await.unwrap();
            let found: Vec<_> = page.events.iter().map(|event| &event["id"]).collect();
            assert_eq!(json!(found), json!(ids));
        }
    }
}

#[tokio::test]
async fn a_transcript_survives_a_run_whose_ids_could_not_be_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let events = Events::open(folder.path()).unwrap();
    events.belongs_to("a");
    events.push_update("1");
    let written = events.page("a", None).await.unwrap().events;
    assert!(!written.is_empty());
    std::fs::remove_file(folder.path().join("transcript.json")).unwrap();

    let events = Events::open(folder.path()).unwrap();
    assert_eq!(events.page("a", None).await.unwrap().events, written);
}
