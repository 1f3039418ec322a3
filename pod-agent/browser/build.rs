//! Bundles the page scripts with esbuild.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=page");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let installed = Path::new("../../node_modules/.bin/esbuild");
    let status = Command::new(if installed.exists() {
        installed
    } else {
        Path::new("esbuild")
    })
    .args([
        "page/main.ts",
        "page/aimed.ts",
        "page/focus.ts",
        "page/value.ts",
        "page/keeper.ts",
        "page/refuse.ts",
        "page/upload.ts",
        "page/pdf.ts",
        "page/unreached.ts",
        "page/placeholder.ts",
        "page/storage.ts",
    ])
    .args(["--bundle", "--format=iife", "--global-name=agora"])
    .args(["--target=es2024", "--log-level=warning"])
    .arg(format!("--outdir={}", out.display()))
    .status()
    .expect("could not run esbuild: run `npm ci` at the top of the repository");
    assert!(
        status.success(),
        "esbuild could not bundle the page scripts"
    );
}
