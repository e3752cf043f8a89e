//! The checked-in tables are what the generator writes.

#[test]
fn tables_are_current() {
    rj_tablegen::check().unwrap();
}
