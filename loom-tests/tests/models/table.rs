//! A name gets one value and a value one name, however their claims overlap.

use harness::Model;
use leapstat::Table;

type Rows = Table<usize, 2, 2>;

fn claim(name: &'static str) -> impl Fn(&Rows) -> usize {
    move |table| *table.get_or_claim(name).unwrap()
}

#[test]
fn racing_claims_share_a_value_only_if_they_share_a_name() {
    for names in [["ab", "ab"], ["ab", "ac"], ["a", "ab"], ["a", "b"]] {
        Model::new(|| Rows::new([0, 1]))
            .caller(claim(names[0]))
            .caller(claim(names[1]))
            .caller(move |table| {
                assert!(table.iter().all(|(name, _)| names.contains(&&*name)));
                0
            })
            .check(move |table, values| {
                assert_eq!(values[0] == values[1], names[0] == names[1]);
                assert_eq!(names.map(|name| *table.get(name).unwrap()), values[..2]);
            });
    }
}
