use std::ops::RangeInclusive;

use super::*;

const SMALL: Bounds = Bounds {
    part: 100,
    session: 1000,
    total: 1500,
};

fn write(transcripts: &mut Transcripts, session: &str, ids: RangeInclusive<u64>) {
    transcripts.record(Some(session));
    for id in ids {
        transcripts.append(id, &format!(r#"{{"id":{id},"type":"turn_ended"}}"#));
    }
}

/// The ids on all pages, with `None` for a gap.
fn read(root: &Path, session: &str) -> Vec<Option<u64>> {
    let transcripts = Transcripts::open(root.into(), SMALL);
    let mut events = Vec::new();
    let mut earlier = Some(u64::MAX);
    while let Some(before) = earlier {
        let page = transcripts.find_page(session, before).read().unwrap();
        events.splice(..0, page.events);
        earlier = page.earlier;
    }
    let ids = events
        .iter()
        .map(|event| event["id"].as_u64().filter(|_| event["type"] != "gap"));
    ids.collect()
}

#[test]
fn the_oldest_events_make_room_and_leave_a_gap() {
    let root = tempfile::tempdir().unwrap();
    let mut transcripts = Transcripts::open(root.path().into(), SMALL);
    write(&mut transcripts, "../a", 1..=20);
    let whole: Vec<_> = (1..=20).map(Some).collect();
    assert_eq!(read(root.path(), "../a"), whole);

    write(&mut transcripts, "b", 21..=200);
    for (session, last) in [("../a", 20), ("b", 200)] {
        let ids = read(root.path(), session);
        let rest: Vec<_> = (ids[1].unwrap()..=last).map(Some).collect();
        assert_eq!((ids[0], &ids[1..]), (None, &rest[..]));
    }
    let kept = Transcripts::open(root.path().into(), SMALL).kept;
    assert!(kept.values().all(|kept| kept.bytes() <= SMALL.session));
    assert!(kept.values().map(Kept::bytes).sum::<u64>() <= SMALL.total);

    transcripts.keep_only([].into_iter());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
fn a_torn_line_and_a_failed_write_are_each_a_gap() {
    let root = tempfile::tempdir().unwrap();
    let mut transcripts = Transcripts::open(root.path().into(), SMALL);
    write(&mut transcripts, "a", 1..=2);
    let folder = transcripts.folder_of("a");
    let part = File::options().write(true).open(part_path(&folder, 1));
    part.unwrap().set_len(35).unwrap();

    fs::create_dir(part_path(&folder, 5)).unwrap();
    write(&mut transcripts, "a", 4..=4);
    write(&mut transcripts, "a", 5..=5);
    fs::remove_dir(part_path(&folder, 5)).unwrap();
    write(&mut transcripts, "a", 6..=6);
    assert_eq!(
        read(root.path(), "a"),
        [Some(1), None, Some(4), None, Some(6)]
    );
}
