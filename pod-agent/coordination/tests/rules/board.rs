use agora_api::{Code, PostKind};

use super::*;

#[test]
fn a_topic_stays_done_after_it_has_left_the_board_and_after_a_restart() {
    let mut team = team("demo");
    let worker = team.spawn(recruit("worker", None), START).unwrap().id;
    for n in 0..10_010 {
        team.post(
            &worker,
            PostKind::Done,
            &format!("page {n}"),
            String::new(),
            START,
        )
        .unwrap();
    }
    assert_eq!(
        (team.claims().count(), team.topic("page 9")),
        (10_000, None)
    );

    let saved = Saved {
        cursors: team.records().cloned().collect(),
        archived_topics: team.take_changes().archived_topics,
        ..Saved::default()
    };
    for mut team in [Team::new("demo".into(), LIMITS, saved), team] {
        let refusal = team
            .post(&worker, PostKind::Claim, " page 9", String::new(), START)
            .unwrap_err();
        assert!(
            refusal.code == Code::Conflict && refusal.message.contains("already done"),
            "{refusal}"
        );
        team.post(
            &worker,
            PostKind::Claim,
            "another page",
            String::new(),
            START,
        )
        .unwrap();
    }
}
