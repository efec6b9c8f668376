extern crate std;

use std::{format, sync::Barrier, thread, vec::Vec};

use super::*;

#[test]
fn a_full_table_refuses_new_names_and_keeps_the_old() {
    let table = Table::<_, 2>::new([10, 20]);
    assert_eq!(table.get("gate"), None);
    assert_eq!(table.get_or_claim("gate"), Ok(&10));
    assert_eq!(table.get_or_claim("barn"), Ok(&20));
    assert_eq!(table.get_or_claim("well"), Err(TableError::Full));
    assert_eq!(table.get_or_claim("gate"), Ok(&10));
    assert_eq!(table.get("barn"), Some(&20));
}

#[test]
fn names_that_differ_at_all_are_kept_apart() {
    let names = ["ab", "a", "", "abcd", "a\0", "\0", "AB", "é", "\u{10FFFF}"];
    let table = Table::<_, 9, 4>::new(names);
    for name in names {
        assert_eq!(table.get_or_claim(name), Ok(&name));
    }
    assert!(table.iter().all(|(name, value)| *name == **value));
    assert_eq!(table.iter().count(), names.len());
}

#[test]
fn a_long_name_is_not_cut_short() {
    let table = Table::<_, 2, 4>::named(["abcd"], [1, 2]);
    assert_eq!(table.get("abcde"), None);
    assert_eq!(table.get_or_claim("abcde"), Err(TableError::NameTooLong));
    assert_eq!(table.iter().count(), 1);
}

#[test]
fn values_after_the_named_ones_can_be_claimed() {
    let table = Table::<_, 3>::named(["bus", "bus2"], [1, 2, 3]);
    assert_eq!(table.get_or_claim("bus2"), Ok(&2));
    assert_eq!(table.get_or_claim("bu"), Ok(&3));
    assert_eq!(format!("{table:?}"), r#"{"bus": 1, "bus2": 2, "bu": 3}"#);
}

#[test]
#[should_panic(expected = "a name is too long")]
fn a_constant_name_must_fit() {
    Table::<_, 1, 2>::named(["bus"], [()]);
}

#[test]
fn racing_threads_agree_on_every_name() {
    let names = ["sensor-1", "sensor-10", "sensor-2", "sensor"];
    let tables: Vec<_> = (0..20_000)
        .map(|_| Table::<_, 4>::new([0, 1, 2, 3]))
        .collect();
    let start = Barrier::new(2);
    let claim_in = |order: [usize; 4]| {
        start.wait();
        let claim_all = |table: &Table<i32, 4>| {
            let mut values = [0; 4];
            for index in order {
                values[index] = *table.get_or_claim(names[index]).unwrap();
            }
            values
        };
        tables.iter().map(claim_all).collect::<Vec<_>>()
    };

    let (ours, theirs) = thread::scope(|scope| {
        let other = scope.spawn(|| claim_in([3, 1, 0, 2]));
        (claim_in([0, 1, 2, 3]), other.join().unwrap())
    });
    assert_eq!(ours, theirs);
    for mut values in ours {
        values.sort_unstable();
        assert_eq!(values, [0, 1, 2, 3]);
    }
}
