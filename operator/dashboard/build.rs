//! Runs Vite and writes `files.rs`, the table of built files that the library embeds.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=.");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let site = out.join("site");
    run_vite(&site)?;

    let mut table = String::from("&[\n");
    for file in files_under(&site)? {
        let name = file.strip_prefix(&site)?;
        let gzip = file.with_added_extension("gz");
        if gzip.exists() {
            writeln!(
                table,
                "File {{ name: {name:?}, plain: include_bytes!({file:?}), gzip: include_bytes!({gzip:?}) }},"
            )?;
        }
    }
    Ok(fs::write(out.join("files.rs"), table + "]")?)
}

fn run_vite(site: &Path) -> Result<(), Box<dyn Error>> {
    let status = Command::new("../../node_modules/.bin/vite")
        .args([
            "build",
            "--emptyOutDir",
            "--configLoader",
            "native",
            "--outDir",
        ])
        .arg(site)
        .status()
        .map_err(|error| format!("could not run Vite ({error}); `make install` provides it"))?;
    if !status.success() {
        return Err("Vite could not build the dashboard".into());
    }
    Ok(())
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
