mod entries;
mod rules;
