//! Finding a ROCr, or installing one into the ignored `.rocm/` without root.

pub mod apt;
mod bundles;
pub mod conda;
mod wheel;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::probe;
use crate::shell::root;

const DEFAULT_VERSION: &str = "6.3";

/// Written last, so that an interrupted install is done again.
const RECEIPT: &str = "receipt.json";

#[derive(Clone)]
pub enum Rocr {
    /// The one that any program finds.
    Installed(PathBuf),
    Private(Install),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Install {
    version: String,
    source: String,
    /// The folder that has `include`.
    pub prefix: PathBuf,
    pub libraries: PathBuf,
    /// The dynamic loader to start programs with, where ROCr needs a newer C library than the
    /// system's.
    loader: Option<PathBuf>,
}

type Installer<'a> = &'a dyn Fn(&Path) -> Result<Install>;

/// The `include` folder that belongs to ROCr's `library`.
pub fn headers_near(library: &Path) -> Result<PathBuf> {
    (library.ancestors().map(|folder| folder.join("include")))
        .find(|include| include.join("hsa/hsa.h").exists())
        .with_context(|| format!("no headers were found near {library:?}; try --rocm 6.3"))
}

/// Installs note their own path, so checkouts that share the folder by a link must agree on it.
fn store() -> PathBuf {
    let folder = root().join(".rocm");
    folder.canonicalize().unwrap_or(folder)
}

/// The folder for installs, and a lock that keeps two tasks from installing over each other.
fn lock_store() -> Result<(PathBuf, fs::File)> {
    let store = store();
    fs::create_dir_all(&store)?;
    let lock = fs::File::create(store.join("lock"))?;
    lock.lock()?;
    Ok((store, lock))
}

/// A version becomes a folder's name, and that folder may be removed.
pub fn check_version(version: &str) -> Result<()> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    ensure!(version.split('.').all(is_number), "{version:?} is not a version such as 6.3");
    Ok(())
}

/// The folder `name` of the store. If it is missing, it is made from the folder `part` of what
/// `unpack` unpacks.
pub fn keep_part(name: &str, part: &str, unpack: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
    let (store, _lock) = lock_store()?;
    let folder = store.join(name);
    if !folder.exists() {
        // Moved into place last, so that an interrupted download is done again.
        let partial = store.join(format!("{name}-partial"));
        let outcome = unpack(&partial).and_then(|()| Ok(fs::rename(partial.join(part), &folder)?));
        let _ = fs::remove_dir_all(&partial);
        outcome?;
    }
    Ok(folder)
}

impl Rocr {
    pub fn choose(version: Option<&str>) -> Result<Self> {
        if let Some(version) = version {
            return Install::of_version(version).map(Self::Private);
        }
        if let Some(installed) = Self::installed()? {
            return Ok(installed);
        }
        let from_conda: Installer<'_> = &|folder| conda::install(folder, DEFAULT_VERSION, &[]);
        let from_apt: Installer<'_> = &|folder| apt::install_own(folder, None);
        Install::first_of(&[(DEFAULT_VERSION, from_conda), ("distribution", from_apt)])
            .map(Self::Private)
    }

    pub fn newest() -> Result<Self> {
        Self::choose(Some(wheel::NEWEST))
    }

    /// The one that any program finds, if it is new enough.
    pub fn installed() -> Result<Option<Self>> {
        let found = probe::ask(|xtask| Ok(Command::new(xtask)))?;
        Ok(found.library.filter(|_| found.is_6_or_newer).map(Self::Installed))
    }

    /// The words to put before a command, so that it finds this ROCr.
    pub fn wrapper(&self) -> Vec<OsString> {
        let Self::Private(Install { prefix, libraries, loader, .. }) = self else {
            return Vec::new();
        };
        let setting =
            |name: &str, value: &OsStr| OsString::from_iter([name.as_ref(), "=".as_ref(), value]);
        let mut search = OsString::from(libraries);
        if let Some(inherited) = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty()) {
            search.extend([":".into(), inherited]);
        }
        let mut words = vec!["env".into(), setting("ROCM_PATH", prefix.as_os_str())];
        match loader {
            // In the environment, the newer C library would break every other program.
            Some(loader) => words.extend([loader.into(), "--library-path".into(), search]),
            None => words.push(setting("LD_LIBRARY_PATH", &search)),
        }
        words
    }
}

impl Install {
    /// A ROCr whose version starts with `version`, from the first source that has one. The
    /// version may also be `newest`.
    pub fn of_version(version: &str) -> Result<Self> {
        if version == wheel::NEWEST {
            return Self::first_of(&[(wheel::FOLDER, &wheel::install)]);
        }
        check_version(version)?;
        Self::first_of(&[
            (version, &|folder| conda::install(folder, version, &[])),
            (version, &|folder| apt::install_own(folder, Some(version))),
            (version, &|folder| apt::install_unstable(folder, version, &Default::default())),
        ])
    }

    /// Reuses what is in any of the folders, or else tries each installer in turn.
    fn first_of(sources: &[(&str, Installer<'_>)]) -> Result<Self> {
        let (store, _lock) = lock_store()?;
        if let Some(install) = sources.iter().find_map(|(name, _)| Self::read(&store.join(name))) {
            return Ok(install);
        }
        let mut failures = String::new();
        for (name, installer) in sources {
            let folder = store.join(name);
            let _ = fs::remove_dir_all(&folder);
            match installer(&folder) {
                Ok(install) => {
                    fs::write(folder.join(RECEIPT), serde_json::to_vec(&install)?)?;
                    return Ok(install);
                }
                Err(error) => failures += &format!("\n  {error:#}"),
            }
            let _ = fs::remove_dir_all(&folder);
        }
        bail!("cannot install ROCr:{failures}")
    }

    /// An install from before the checkout moved does not count, since conda's cannot be moved.
    fn read(folder: &Path) -> Option<Self> {
        let install: Self = serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
        install.libraries.starts_with(folder).then_some(install)
    }
}

impl fmt::Display for Rocr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Installed(library) => write!(f, "the installed ROCr at {}", library.display()),
            Self::Private(install) => write!(f, "ROCr {} from {}", install.version, install.source),
        }
    }
}
