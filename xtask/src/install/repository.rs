//! A git repository of the working tree, so that changes count before they are committed.

use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, build_folder, root};

/// Returns its URL. That stays the same, so that Cargo keeps one copy and one build of it.
pub fn snapshot() -> Result<String> {
    let folder = build_folder("dev")?.with_file_name("snapshot.git");
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(root());
        command.env("GIT_DIR", &folder).env("GIT_WORK_TREE", root());
        // A hook of git's would have us write to the checkout's own index.
        command.env("GIT_INDEX_FILE", folder.join("index"));
        // With these fixed, the same files give the same commit.
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "xtask"), ("EMAIL", ""), ("DATE", "@0 +0000")] {
                command.env(format!("GIT_{role}_{field}"), value);
            }
        }
        command.text().map(|text| text.trim().to_owned())
    };
    git(&["init", "--quiet"])?;
    git(&["add", "--all"])?;
    let commit = git(&["commit-tree", "--no-gpg-sign", "-m", "Snapshot", &git(&["write-tree"])?])?;
    git(&["update-ref", "HEAD", &commit])?;
    let path = folder.to_string_lossy();
    let escapes = ['%', ' ', '#', '?'].into_iter();
    Ok(escapes.fold(format!("file://{path}"), |url, special| {
        url.replace(special, &format!("%{:02X}", u32::from(special)))
    }))
}
