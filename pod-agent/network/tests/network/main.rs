mod entries;
mod proxy;
mod rules;
