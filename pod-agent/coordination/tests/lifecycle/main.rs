mod examples;
mod invariants;
mod world;
