//! Requests for a person, and the takeovers that answer them.

use agora_api::{Actor, Answer, Code, CursorStatus, Notice, Outcome, ReturnControl, TakeControl};
use agora_coordination::{TAKEOVER_TIME, Team};

use crate::{START, agent, recruit, team};

/// `one` and `two`, the children of `lead`, have both asked.
fn two_requests() -> Team {
    let mut team = team("demo");
    for (id, parent) in [("lead", None), ("one", Some("lead")), ("two", Some("lead"))] {
        team.spawn(recruit(id, parent), START).unwrap();
    }
    for id in ["one", "two"] {
        team.request_human(&id.into(), "log in".into(), None, START)
            .unwrap();
    }
    team
}

fn waiting(team: &Team) -> Vec<String> {
    let queue = team.needing_humans().into_iter();
    queue.filter_map(|request| request.name).collect()
}

fn person(name: &str) -> Actor {
    Actor::Human(name.into())
}

fn take(team: &mut Team, actor: &Actor) {
    team.take_control(actor, &TakeControl::default(), START)
        .unwrap();
}

fn answer(cursor: &str, outcome: Outcome) -> ReturnControl {
    ReturnControl {
        cursor: Some(cursor.into()),
        outcome: Some(outcome),
        note: None,
    }
}

fn in_browser(client: &str) -> TakeControl {
    TakeControl {
        client: Some(client.into()),
        ..TakeControl::default()
    }
}

fn last_notice(team: &mut Team) -> Notice {
    team.take_changes().events.pop().unwrap().1
}

#[test]
fn answering_one_request_leaves_the_other() {
    let mut team = two_requests();
    take(&mut team, &person("ana"));
    team.return_control(&person("ana"), answer("two", Outcome::Declined), START)
        .unwrap();
    assert_eq!(waiting(&team), ["one"]);
    let returned = Notice::ControlReturned {
        by: person("ana"),
        expired: false,
        cursor: Some("two".into()),
        outcome: Some(Answer::Declined),
        note: None,
    };
    assert_eq!(last_notice(&mut team), returned);
}

#[test]
fn a_person_who_names_no_cursor_answers_them_all_and_a_cursor_none() {
    let mut team = two_requests();
    take(&mut team, &agent("lead"));
    team.return_control(&agent("lead"), ReturnControl::default(), START)
        .unwrap();
    assert_eq!(waiting(&team), ["one", "two"]);
    team.return_control(&person("ana"), ReturnControl::default(), START)
        .unwrap();
    assert!(waiting(&team).is_empty());
}

#[test]
fn a_takeover_that_expires_or_is_put_off_answers_nothing() {
    let mut team = two_requests();
    take(&mut team, &person("ana"));
    team.return_control(&person("ana"), answer("one", Outcome::Later), START)
        .unwrap();
    assert!(team.control(START).is_none());
    take(&mut team, &person("ana"));
    team.expire_locks(START + TAKEOVER_TIME);
    let expired = Notice::ControlReturned {
        by: person("ana"),
        expired: true,
        cursor: None,
        outcome: None,
        note: None,
    };
    assert_eq!(last_notice(&mut team), expired);
    assert_eq!(waiting(&team), ["one", "two"]);
}

#[test]
fn a_status_leaves_a_request_open_and_a_withdrawal_closes_it() {
    let mut team = two_requests();
    let status = team.set_status(&"one".into(), CursorStatus::Waiting, START);
    assert_eq!(status.unwrap(), CursorStatus::NeedsHuman);
    team.withdraw_request(&"two".into(), START).unwrap();
    assert_eq!(waiting(&team), ["one"]);
}

#[test]
fn a_second_answer_changes_nothing() {
    let mut team = two_requests();
    team.return_control(&person("ana"), answer("one", Outcome::Done), START)
        .unwrap();
    team.take_changes();
    team.return_control(&person("bob"), answer("one", Outcome::Declined), START)
        .unwrap();
    assert!(team.take_changes().events.is_empty());
}

#[test]
fn another_person_or_browser_gets_control_only_by_taking_over() {
    for (actor, client) in [(person("bob"), "laptop"), (person("ana"), "phone")] {
        let mut team = two_requests();
        team.take_control(&person("ana"), &in_browser("laptop"), START)
            .unwrap();
        assert!(!team.takes_input_from(&actor, client, START));
        let refusal = team.take_control(&actor, &in_browser(client), START);
        assert_eq!(refusal.unwrap_err().code, Code::Locked);

        let insisting = TakeControl {
            take_over: true,
            ..in_browser(client)
        };
        let by_cursor = team.take_control(&agent("lead"), &insisting, START);
        assert_eq!(by_cursor.unwrap_err().code, Code::Locked);
        team.take_control(&actor, &insisting, START).unwrap();
        assert!(team.takes_input_from(&actor, client, START));
        assert!(!team.takes_input_from(&person("ana"), "laptop", START));
        assert_eq!(last_notice(&mut team), Notice::ControlTaken { by: actor });
    }
}

#[test]
fn a_cursor_cannot_return_a_persons_control() {
    let mut team = two_requests();
    take(&mut team, &person("ana"));
    let refusal = team.return_control(&agent("lead"), ReturnControl::default(), START);
    assert_eq!(refusal.unwrap_err().code, Code::Locked);
    let input = team.check_input(&agent("two"), &[], START);
    assert_eq!(input.unwrap_err().code, Code::Locked);
}
