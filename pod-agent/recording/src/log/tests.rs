use agora_api::GapReason;
use jiff::Timestamp;

use super::database::{Database, FILE};
use super::*;

const ALL: Selection = Selection {
    cursors: None,
    since: 0,
    before: u64::MAX,
    end: End::Oldest,
    most: 1000,
};

fn row(cursor: &str, summary: impl ToString) -> Row {
    let action = LoggedAction {
        time: Timestamp::now(),
        cursor: Some(cursor.into()),
        summary: summary.to_string(),
        ..LoggedAction::default()
    };
    let tree = cursor.into();
    Row { action, tree }
}

fn of(cursors: &[&str], made: Timestamp) -> Option<Cursors> {
    Some(Cursors {
        members: cursors.iter().map(|id| ((*id).into(), made)).collect(),
        tree: Some(cursors[0].into()),
    })
}

fn database_with(rows: impl IntoIterator<Item = Row>) -> (tempfile::TempDir, Database) {
    let folder = tempfile::tempdir().unwrap();
    let mut database = Database::open(folder.path()).unwrap();
    for row in rows {
        database
            .apply(&mut Change::Ended(None, row.into()))
            .unwrap();
    }
    database.commit().unwrap();
    (folder, database)
}

fn ids(page: &ActionPage) -> Vec<u64> {
    page.items.iter().map(|action| action.id).collect()
}

#[test]
fn paging_from_either_end_gives_each_action_and_each_gap_once() {
    let (_folder, mut database) = database_with([]);
    for number in 0..60 {
        let mut change = match number % 7 {
            0 => Change::gap(GapReason::Killed),
            turn => Change::Ended(None, row(["a", "b", "c"][turn % 3], "").into()),
        };
        database.apply(&mut change).unwrap();
    }
    for cursors in [None, of(&["a", "c"], Timestamp::UNIX_EPOCH)] {
        let whole = Selection { cursors, ..ALL };
        let expected = database.read(&whole).unwrap();
        assert_eq!(expected.gaps.len(), 9);
        for (end, most) in [(End::Oldest, 1), (End::Oldest, 6), (End::Newest, 5)] {
            let mut selection = Selection {
                end,
                most,
                ..whole.clone()
            };
            let (mut found, mut gaps) = (Vec::new(), Vec::new());
            loop {
                let page = database.read(&selection).unwrap();
                found.extend(ids(&page));
                gaps.extend(page.gaps);
                match end {
                    _ if !page.more => break,
                    End::Oldest => selection.since = page.next,
                    End::Newest => selection.before = page.items[0].id,
                }
            }
            found.sort();
            gaps.sort_by_key(|gap| gap.id);
            assert_eq!((found, &gaps), (ids(&expected), &expected.gaps));
        }
    }
}

#[test]
fn a_cursor_does_not_read_an_earlier_one_that_had_its_id() {
    let mut earlier = row("a", "");
    earlier.action.time -= Duration::from_secs(60);
    let made = Timestamp::now() - Duration::from_secs(30);
    let (_folder, database) = database_with([earlier, row("a", "")]);
    let cursors = of(&["a"], made);
    assert_eq!(
        ids(&database.read(&Selection { cursors, ..ALL }).unwrap()),
        [2]
    );
}

#[test]
fn a_flood_drops_its_own_actions_and_only_its_own_tree_has_the_gap() {
    let quiet = (0..20).map(|_| row("quiet", ""));
    let (folder, mut database) = database_with(quiet);
    for _ in 0..40 {
        for _ in 0..50 {
            let mut change = Change::Ended(None, row("flood", "x".repeat(900)).into());
            database.apply(&mut change).unwrap();
        }
        database.keep_within(1 << 20).unwrap();
        database.commit().unwrap();
    }
    database.sync().unwrap();
    assert!(folder.path().join(FILE).metadata().unwrap().len() < 1200 << 10);
    let read = |cursor| {
        let cursors = of(&[cursor], Timestamp::UNIX_EPOCH);
        database.read(&Selection { cursors, ..ALL }).unwrap()
    };
    assert_eq!(
        (read("quiet").items.len(), read("quiet").gaps.len()),
        (20, 0)
    );
    let flood = read("flood");
    assert_eq!(flood.gaps.len(), 1);
    assert_eq!(flood.gaps[0].reason, GapReason::Full);
    assert_eq!(flood.gaps[0].id + 1, flood.items[0].id);
}

#[test]
fn ids_go_on_rising_after_every_action_has_expired() {
    let (folder, database) = database_with([row("a", ""), row("a", "")]);
    database.drop_older_than(Timestamp::MAX).unwrap();
    database.commit().unwrap();
    drop(database);
    let page = Database::open(folder.path()).unwrap().read(&ALL).unwrap();
    assert_eq!((page.items.len(), page.next), (0, 2));
    assert_eq!(page.gaps[0].reason, GapReason::Expired);
}

#[tokio::test]
async fn a_damaged_file_is_set_aside_and_the_log_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(FILE), [7; 8192]).unwrap();
    let log = Log::start(folder.path(), || false).unwrap();
    log.add(row("a", "after"), None).await;
    let page = log.read(ALL).await.unwrap();
    assert_eq!(page.gaps[0].reason, GapReason::Damaged);
    assert_eq!(page.items[0].summary, "after");
    assert!(folder.path().join("actions.damaged").exists());
}

#[tokio::test]
async fn actions_wait_for_a_file_that_cannot_be_written_and_the_rest_are_a_gap() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("not yet");
    let log = Log::start(&folder, || false).unwrap();
    for number in 0..writer::MAX_UNSAVED + 100 {
        log.push(row("a", number), None);
    }
    assert!(log.read(ALL).await.is_err());
    std::fs::create_dir(&folder).unwrap();
    let newest = Selection {
        end: End::Newest,
        ..ALL
    };
    let page = log.read(newest).await.unwrap();
    assert!(page.more && page.gaps[0].id > page.items[999].id);
    assert_eq!(page.gaps[0].reason, GapReason::Unwritten);
}

#[test]
fn a_newer_format_is_refused() {
    let (folder, database) = database_with([]);
    database
        .connection
        .execute_batch("PRAGMA user_version = 2")
        .unwrap();
    drop(database);
    let refusal = Database::open(folder.path()).err().unwrap();
    assert!(refusal.to_string().contains("a newer Agora"));
}
