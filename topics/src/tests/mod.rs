//! The whole engine on a simulated machine: two disks that can lose power, and a clock that skips.

mod crashes;
mod offload;
mod restore;
mod schemas;
mod stores;
mod subscriptions;
mod world;
