//! Shadow memory: the accesses that later ones may race with.

mod footprint;
mod global;
mod lds;
mod page;
mod readers;
mod stores;

pub use footprint::{Footprint, LINE};
pub use global::{Cursor, GlobalShadow};
pub use lds::LdsShadow;
pub use page::{Meetings, Met};
pub use stores::Store;
